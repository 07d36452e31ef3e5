"""Adds to a filter's rows those that match by the status on screen, such as "to land".

Those words are not stored, so rows must be read. Most runs show only their stored status, and are
left to the source's own filter.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Protocol

from routedeck.core.views.filters.journal_filter import StoredRows
from routedeck.core.views.listing import InMemoryListing, LazyListing, Listing, index_of, merge
from routedeck.core.views.lookups import json_field, last_row_number
from routedeck.core.views.query import Query
from routedeck.core.views.rows import Kind, Row
from routedeck.core.views.source import Filter, Source

LabelsOf = Callable[[Row], Sequence[str]]
"""The parts of a row's status, as a list shows them."""
_Labelled = tuple[Row, Sequence[str]]
_AT_ONCE = 100
# Writers, and runs that are unfinished, forgotten or reviewed. `readonly` is not stored.
_SHOWS_MORE = f"""open OR excerpt = '' OR instr(facts, '"permission":') OR tag IN (
    SELECT tag FROM records WHERE kind = 'run' AND id IN (
        SELECT {json_field("subject")} FROM records WHERE kind = 'review'))"""
# The last column is the same for runs whose status is the same, and null for the others.
_ALL = {
    "runs": f"""
        SELECT id, place, CASE WHEN NOT ({_SHOWS_MORE})
            THEN json_extract(facts, '$.state', '$.reason') END
        FROM records WHERE +kind = 'run'
        AND (NOT instr(words, ' completed done ') OR {_SHOWS_MORE})""",
    "reviews": "SELECT id, place, NULL FROM records WHERE kind = 'review'",
}
_TOUCHED = f"""
    WITH touched AS (
        SELECT substr(subject, instr(subject, '/') + 1) AS id FROM events WHERE seq > ?
        UNION SELECT id FROM records WHERE open AND kind IN ('run', 'review')
    ), trees AS (
        SELECT id, place FROM records WHERE kind = 'run' AND tag IN (
            SELECT tag FROM records WHERE kind = 'run' AND id IN (
                SELECT id FROM touched UNION SELECT {json_field("subject")} FROM records
                WHERE kind = 'review' AND id IN touched))
    )"""
_CHANGED = {
    "runs": f"{_TOUCHED} SELECT id, place, NULL FROM trees",
    "reviews": f"""{_TOUCHED} SELECT id, place, NULL FROM records WHERE kind = 'review'
        AND (id IN touched OR {json_field("subject")} IN (SELECT id FROM trees))""",
}


class _StoredSource(Source, StoredRows, Protocol):
    pass


class Statuses:
    """The rows of one list with their labels. It is kept while a filter is being typed."""

    def __init__(self, source: Source, kind: Kind, labels_of: LabelsOf) -> None:
        self.source, self.kind, self._labels_of = source, kind, labels_of
        self.reading = False
        self._known: dict[str, _Labelled] = {}
        self._version: object = None

    def rows(self, query: Query, deadline: float) -> Iterable[_Labelled]:
        if (version := self.source.rows_version()) != self._version or self.kind == "routes":
            listing = self.source.listing(self.kind)
            self._known, self._version = {}, version
            self._take(listing.rows(0, len(listing)))
        return self._known.values()

    def listing_of(self, rows: Sequence[Row]) -> Listing[Row]:
        return InMemoryListing(rows)

    def _take(self, rows: Iterable[Row]) -> None:
        self._known |= {row.key: (row, self._labels_of(row)) for row in rows}


class StoredStatuses(Statuses):
    """For the journal's long lists. It reads what a query needs, and then only what changes."""

    source: _StoredSource

    def __init__(self, source: _StoredSource, kind: Kind, labels_of: LabelsOf) -> None:
        super().__init__(source, kind, labels_of)
        self._unread: dict[str | None, dict[str, str]] = defaultdict(dict)
        self._samples: dict[str | None, list[str]] = {}
        self._last_event: int | None = None

    def rows(self, query: Query, deadline: float) -> Iterable[_Labelled]:
        journal = self.source.journal
        with journal.consistent():
            since, self._last_event = self._last_event, last_row_number(journal, "events")
            asked = (_ALL[self.kind], []) if since is None else (_CHANGED[self.kind], [since])
            for name, place, group in journal.database.execute(*asked):
                self._unread[group][name] = place
            wanted = [group for group in self._unread if self._may_match(group, query)]
            for unread in map(self._unread.__getitem__, wanted):
                while unread:
                    # Newest first, and with them whatever has just changed.
                    places = [unread.pop(name) for name in list(islice(reversed(unread), _AT_ONCE))]
                    self._take(self.source.rows_at(self.kind, places))
                    if time.monotonic() > deadline:
                        break
        self.reading = any(self._unread[group] for group in wanted)
        return self._known.values()

    def listing_of(self, rows: Sequence[Row]) -> Listing[Row]:
        return LazyListing([row.place for row in rows], partial(self.source.rows_at, self.kind))

    def _may_match(self, group: str | None, query: Query) -> bool:
        if group is None:
            return True
        if group not in self._samples:
            (row,) = self.source.rows_at(self.kind, [next(iter(self._unread[group].values()))])
            stored = getattr(row, "status", None)
            self._samples[group] = [label for label in self._labels_of(row) if label != stored]
        return query.mentions(self._samples[group])


class StatusFilter:
    def __init__(self, statuses: Statuses, query: Query) -> None:
        self.query, self._statuses = query, statuses
        self._own = statuses.source.filter(statuses.kind, query)
        self._other_terms: Filter | None = None
        self.searching = False

    def listing(self, deadline: float) -> Listing[Row]:
        query, statuses = self.query, self._statuses
        own = self._own.listing(deadline)
        more = [
            row
            for row, labels in statuses.rows(query, deadline)
            if query.mentions(labels)
            and query.admits_row(row, labels)
            and index_of(own, row) is None
        ]
        self.searching = self._own.searching or statuses.reading
        if more and query.selects_runs:
            rest = query._replace(words=(), states=())
            self._other_terms = self._other_terms or statuses.source.filter(statuses.kind, rest)
            admitted = self._other_terms.listing(deadline)
            more = [row for row in more if index_of(admitted, row) is not None]
            self.searching |= self._other_terms.searching
        return merge([own, statuses.listing_of(sorted(more, key=lambda row: row.place))])

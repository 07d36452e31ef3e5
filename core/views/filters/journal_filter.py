"""Applies a query to one of the journal's lists."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Protocol

from routedeck.core.base.clock import now
from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.records.status import review_status
from routedeck.core.views.filters.file_access import runs_that_saw
from routedeck.core.views.filters.run_index import MatchingRuns, word_conditions
from routedeck.core.views.filters.search import JournalSearch
from routedeck.core.views.listing import InMemoryListing, LazyListing, Listing
from routedeck.core.views.lookups import json_field
from routedeck.core.views.query import Query
from routedeck.core.views.rows import Kind, RouteRow, Row

_STATUS_HOLDS_MS = 5000
# The column that ties a run to a row of each kind.
_TIES: dict[Kind, str] = {
    "routes": json_field("route.id"),
    "runs": "place",
    "reviews": json_field("review"),
    "workflows": json_field("workflow"),
}


class StoredRows(Protocol):
    """The part of `JournalSource` that a filter reads."""

    journal: JournalReader

    def rows_version(self) -> object: ...
    def engine_alive(self) -> bool: ...
    def routes(self) -> list[RouteRow]: ...
    def rows_at(self, kind: Kind, places: Sequence[str]) -> Sequence[Row]: ...


class JournalFilter:
    """Keeps its result until the journal changes."""

    def __init__(self, source: StoredRows, kind: Kind, query: Query) -> None:
        self.query, self._source, self._kind = query, source, kind
        self.search = JournalSearch(query.said, lambda: source.journal) if query.said else None
        # For another kind, the words and the states apply to its rows and not to their runs.
        of_runs = query if kind == "runs" else query._replace(words=(), states=())
        self._matching = MatchingRuns(of_runs, _TIES[kind])
        self.searching = False
        self._version: object = None
        self._kept: Sequence[str] = ()
        """Sorted places, or for routes the ids that matching runs used."""

    def listing(self, deadline: float) -> Listing[Row]:
        query, kind = self.query, self._kind
        self.searching = bool(self.search and self.search.advance(deadline))
        # A run falls quiet, or is lost, without any event.
        age = query.states and now() // _STATUS_HOLDS_MS
        version = self._source.rows_version(), self.search and self.search.found, age
        if version != self._version:
            find = {"runs": self._runs, "reviews": self._reviews, "workflows": self._workflows}
            self._kept, self._version = sorted(find.get(kind, self._routes_used)()), version
        if kind != "routes":
            return LazyListing(self._kept, partial(self._source.rows_at, kind))
        used = (
            row for row in self._source.routes() if row.id in self._kept or not query.selects_runs
        )
        return InMemoryListing(list(filter(query.admits_row, used)))

    def _routes_used(self) -> set[str]:
        return set(self._matching_runs().values())

    def _runs(self) -> Sequence[str]:
        places = self._matching_runs()
        if not self.query.states:
            return list(places.values())
        unfinished = "SELECT id FROM records WHERE kind = 'run' AND open"
        unsure = {
            places[name] for name in self._source.journal.column(unfinished) if name in places
        }
        finished = (place for place in places.values() if place not in unsure)
        return [*finished, *self._in_state("runs", list(unsure))]

    def _reviews(self) -> Iterator[str]:
        runs = self._matching_runs()
        reviews = set(runs.values())
        asking = self._source.journal.column(
            "SELECT tag FROM records WHERE kind = 'question' AND open"
        )
        alive = self._source.engine_alive()
        facts = ", ".join(map(json_field, ("subject", "stop", "reason")))
        for place, name, subject, stop, reason in self._records("review", f"place, id, {facts}"):
            status = review_status(stop, reason, asks=name in asking, engine_alive=alive)
            related = not self.query.selects_runs or subject in runs or name in reviews
            if related and self.query.admits_state(stop, status):
                yield place

    def _workflows(self) -> Sequence[str]:
        plans = set(self._matching_runs().values())
        found = self._records("workflow", "place, id")
        places = [place for place, name in found if name in plans or not self.query.selects_runs]
        return self._in_state("workflows", places) if self.query.states else places

    def _in_state(self, kind: Kind, places: Sequence[str]) -> list[str]:
        rows = self._source.rows_at(kind, places)
        return [row.place for row in rows if self.query.admits_state_of(row)]

    def _records(self, kind: str, columns: str) -> Iterator[Any]:
        where = " AND ".join(["kind = ?", *word_conditions(self.query)])
        query = f"SELECT {columns} FROM records WHERE {where}"
        return self._source.journal.database.execute(query, [kind, *self.query.words])

    def _matching_runs(self) -> dict[str, Any]:
        if self._kind != "runs" and not self.query.selects_runs:
            return {}
        journal, matching = self._source.journal, self._matching
        matching.catch_up(journal, self.search.found if self.search else None)
        if self.query.file is None:
            return matching.values
        saw = runs_that_saw(journal, self.query.file)
        return {name: value for name, value in matching.values.items() if name in saw}

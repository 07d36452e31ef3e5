"""The reading half of `Source` for any source that holds its rows in memory."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import takewhile
from typing import TYPE_CHECKING, cast

from routedeck.core.model.events import Event
from routedeck.core.model.sort_key import FINISHED
from routedeck.core.views.listing import InMemoryListing, Listing
from routedeck.core.views.query import Query
from routedeck.core.views.rows import BatchRow, Kind, RequestRow, ReviewRow, Row, RunRow
from routedeck.core.views.source import ExternalSource, Filter, Link, SourceSnapshot, Summary

if TYPE_CHECKING:
    from routedeck.core.views.by_kind.changes import ChangeView


class SnapshotSource:
    """A subclass replaces `snapshot` as things change, and adds the rest of `ExternalSource`."""

    def __init__(self, name: str) -> None:
        self.name, self.snapshot = name, SourceSnapshot()

    def rows_version(self) -> object:
        return self.snapshot

    def consistent(self) -> AbstractContextManager[None]:
        return nullcontext()  # A listing keeps the snapshot that it was made from.

    def listing(self, kind: Kind) -> Listing[Row]:
        return InMemoryListing(getattr(self.snapshot, kind))

    def filter(self, kind: Kind, query: Query) -> Filter:
        from routedeck.core.views.filters.snapshot_filter import SnapshotFilter

        return SnapshotFilter(cast(ExternalSource, self), kind, query)

    def named(self, name: str, owner: str | None = None) -> list[Row]:
        """Match by id or key. An owner matches by prefix, unless it is another's whole name."""
        rows = self.snapshot
        groups: list[Sequence[Row]] = [rows.runs, rows.reviews, rows.workflows, rows.routes]
        found = [row for group in groups for row in group if name in (row.id, row.key)]
        if owner is None:
            return found
        exact = [row for row in found if row.owner == owner]
        starts = owner, f"session-{owner}"  # Lists leave the prefix out.
        return exact or [row for row in found if (row.owner or "").startswith(starts)]

    def change(self, row: Row) -> "ChangeView | None":
        return None

    def links(self, row: Row) -> Iterable[Link]:
        from routedeck.core.views.links import snapshot_links

        return snapshot_links(self.snapshot, row)

    def export_rows(self, row: RunRow | ReviewRow) -> tuple[list[Row], list[Row]]:
        if isinstance(row, RunRow):
            found = self.named(row.id, row.owner)
            return [row], [review for review in found if isinstance(review, ReviewRow)]
        steps = (step for name in row.steps for step in self.named(name, row.owner))
        return [step for step in steps if isinstance(step, RunRow)], [row]

    def requests(self) -> list[RequestRow]:
        return []

    def batches(self) -> list[BatchRow]:
        return []

    def summary(self) -> Summary:
        # Unfinished trees sort first, so the rest need not be read.
        unfinished = takewhile(lambda row: row.place < FINISHED, self.snapshot.runs)
        return Summary(Counter(row.status for row in unfinished if row.kind != "batch"))

    def events(self, since: int) -> Sequence[Event]:
        from routedeck.core.views.events.decide import events_of
        from routedeck.core.views.events.recent_work import snapshot_work

        rows = snapshot_work(self.snapshot, since)
        return events_of([*rows], (), (), {work.name: row for work, row in rows.items()}.get)

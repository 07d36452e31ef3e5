"""Applies a query to one of an external source's lists."""

from collections.abc import Iterator, Sequence

from routedeck.core.base.clock import now
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.views.filters.file_access import named_to_a_tool
from routedeck.core.views.filters.search import SnapshotSearch
from routedeck.core.views.listing import InMemoryListing, Listing
from routedeck.core.views.query import Query
from routedeck.core.views.rows import Kind, ReviewRow, RouteRow, Row, RunRow
from routedeck.core.views.source import ExternalSource, SourceSnapshot


class SnapshotFilter:
    """Keeps its result until the snapshot changes."""

    def __init__(self, source: ExternalSource, kind: Kind, query: Query) -> None:
        self.query, self._source, self._kind = query, source, kind
        self.search = SnapshotSearch(query.said, source) if query.said else None
        self.searching = False
        self._version: object = None
        self._kept: list[Row] = []

    def listing(self, deadline: float) -> Listing[Row]:
        self.searching = bool(self.search and self.search.advance(deadline))
        snapshot = self._source.snapshot
        if (version := (snapshot, self.search and self.search.found)) != self._version:
            rows = (
                self._related(snapshot)
                if self.query.selects_runs
                else getattr(snapshot, self._kind)
            )
            self._kept, self._version = list(filter(self.query.admits_row, rows)), version
        return InMemoryListing(self._kept)

    def _related(self, snapshot: SourceSnapshot) -> Sequence[Row]:
        """Return the matching runs, or the rows of another kind that rest on them."""
        folders = snapshot.folders()
        runs = [run for run in snapshot.runs if self._admits_run(run, folders[run.key])]
        if self._kind == "runs":
            return runs
        names = {(run.owner or run.id, name) for run in runs for name in (run.id, run.route)}
        return [
            row
            for row in getattr(snapshot, self._kind)
            if not names.isdisjoint((row.owner, name) for name in _rests_on(row))
        ]

    def _admits_run(self, run: RunRow, folder: str) -> bool:
        query = self.query
        ended = now() if run.status in ACTIVE else run.finished_at or run.heard_at
        return (
            (not self.search or run.key in self.search.found)
            and query.admits_role(run.role)
            and query.admits_folder(folder)
            and query.admits_start(run.created_at or 0)
            and query.admits_end(ended or run.created_at or 0)
            and query.admits_class(None)  # Rows have no data class.
            and query.admits_route(self._route_names(run))
            and (query.file is None or named_to_a_tool(self._source, run, query.file, folder))
        )

    def _route_names(self, run: RunRow) -> Iterator[str | None]:
        yield from (run.route, run.model)
        # A failover begins a round, and only the detail has the rounds.
        for earlier in self._source.detail(run).facts.get("rounds", ()) if run.turns > 1 else ():
            tried, routes = (
                (earlier.get("provider"), earlier.get("model")),
                self._source.snapshot.routes,
            )
            yield tried[1]
            yield from (route.id for route in routes if (route.provider, route.model) == tried)


def _rests_on(row: Row) -> list[str | None]:
    """Return the ids of the work behind a route, a review or a plan."""
    if isinstance(row, ReviewRow):
        return list(row.steps)
    return [row.id if isinstance(row, RouteRow) else row.owner]

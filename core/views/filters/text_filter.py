"""Keeps the rows of both sources that a query asks for."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Refusal
from routedeck.core.model.status import review_status
from routedeck.core.views.filters.query import Query
from routedeck.core.views.filters.run_index import MatchingRuns, holding
from routedeck.core.views.filters.search import Search
from routedeck.core.views.journal_source import JournalSource, json_field
from routedeck.core.views.listing import InMemoryListing, LazyListing, Listing
from routedeck.core.views.rows import Kind, ReviewRow, RouteRow, Row
from routedeck.core.views.source import ExternalSource, SourceSnapshot

_T = TypeVar("_T")
_SEARCHED = ["id", "owner", "kind", "state", "status", "stop", "subject"]
_SEARCHED += ["route", "provider", "model", "cwd", "pattern"]
_MAX_TERMS = 100
_STATUS_HOLDS_MS = 5000
# What ties a run to a row of each kind.
_TIES: dict[Kind, str] = {
    "routes": json_field("route.id"),
    "runs": "place",
    "reviews": json_field("review"),
    "workflows": json_field("workflow"),
}


class TextFilter:
    """For one list and one query. It works again only when a source has changed."""

    def __init__(self, local: JournalSource, kind: Kind, query: Query, *, in_text: bool) -> None:
        if query.said and not in_text:
            raise Refusal("METADATA_ONLY", "This monitor does not search prompts and answers.")
        if len(query.words + query.states + query.projects) > _MAX_TERMS:
            raise Refusal("INVALID_INPUT", f"A filter takes up to {_MAX_TERMS} terms.")
        self.query = query
        self.search = Search(query.said) if query.said else None
        self._local, self._kind, self._in_text = local, kind, in_text
        # Of another kind's runs, only the project and the phrase are asked.
        of_runs = query if kind == "runs" else query._replace(words=(), states=())
        self._matching = MatchingRuns(of_runs, _TIES[kind], in_text=in_text)
        self._known: dict[str, tuple[object, Any]] = {}

    def search_on(self, foreign: ExternalSource | None, seconds: float = math.inf) -> None:
        if self.search:
            wanted = foreign if "harness" in self.query.sources else None
            self.search.advance(self._local.journal, wanted, seconds)

    def ours(self, routes: Callable[[], Sequence[RouteRow]]) -> Listing[Row]:
        # A run falls quiet, or is lost, without any event.
        age = self.query.states and now() // _STATUS_HOLDS_MS
        state = self._local.records_version(), self.search and self.search.ours, age
        if self._kind == "routes":
            used = self._kept("used", state, lambda: set(self._matching_runs().values()))
            return InMemoryListing([row for row in routes() if self._admits(row, used)])
        find = {"runs": self._runs, "reviews": self._reviews, "workflows": self._workflows}
        places = self._kept("ours", state, lambda: sorted(find[self._kind]()))
        return LazyListing(places, lambda window: self._local.rows_at(self._kind, window))

    def theirs(self, snapshot: SourceSnapshot) -> Sequence[Row]:
        state = snapshot, self.search and self.search.theirs
        return self._kept("theirs", state, lambda: self._theirs(snapshot))

    def _kept(self, name: str, state: object, work: Callable[[], _T]) -> _T:
        if name not in self._known or self._known[name][0] != state:
            self._known[name] = state, work()
        kept: _T = self._known[name][1]
        return kept

    def _runs(self) -> Sequence[str]:
        places = self._matching_runs()
        if not self.query.states:
            return list(places.values())
        unfinished = "SELECT id FROM records WHERE kind = 'run' AND open"
        unsure = {places[name] for name in self._local.journal.column(unfinished) if name in places}
        finished = (place for place in places.values() if place not in unsure)
        return [*finished, *self._in_state("runs", list(unsure))]

    def _reviews(self) -> Iterator[str]:
        runs = self._matching_runs()
        reviews = set(runs.values())
        asking = self._local.journal.column(
            "SELECT tag FROM records WHERE kind = 'question' AND open"
        )
        alive = self._local.engine_alive()
        facts = ", ".join(map(json_field, ("subject", "stop", "reason")))
        for place, name, subject, stop, reason in self._records("review", f"place, id, {facts}"):
            status = review_status(stop, reason, asks=name in asking, engine_alive=alive)
            related = not self.query.about_work or subject in runs or name in reviews
            if related and self.query.admits_state(stop, status):
                yield place

    def _workflows(self) -> Sequence[str]:
        plans = set(self._matching_runs().values())
        found = self._records("workflow", "place, id")
        places = [place for place, name in found if name in plans or not self.query.about_work]
        return self._in_state("workflows", places) if self.query.states else places

    def _in_state(self, kind: Kind, places: Sequence[str]) -> list[str]:
        rows = self._local.rows_at(kind, places)
        return [row.place for row in rows if self.query.admits_state(*_states(row))]

    def _records(self, kind: str, columns: str) -> Iterator[Any]:
        where = " AND ".join(["kind = ?", *holding(self.query, in_text=self._in_text)])
        query = f"SELECT {columns} FROM records WHERE {where}"
        return self._local.journal.database.execute(query, [kind, *self.query.words])

    def _matching_runs(self) -> dict[str, Any]:
        if self._kind != "runs" and not self.query.about_work:
            return {}
        self._matching.catch_up(self._local.journal, self.search.ours if self.search else None)
        return self._matching.values

    def _theirs(self, snapshot: SourceSnapshot) -> list[Row]:
        folders = snapshot.folders() if self.query.projects else {}
        work = [
            run
            for run in (snapshot.runs if self.query.about_work else ())
            if self.query.admits_folder(folders.get(run.key))
            and (not self.search or run.key in self.search.theirs)
        ]
        related = {run.key for run in work}
        if self._kind != "runs":
            names = {(run.owner or run.id, name) for run in work for name in (run.id, run.route)}
            related = {
                row.key
                for row in getattr(snapshot, self._kind)
                if not names.isdisjoint((row.owner, name) for name in _rests_on(row))
            }
        rows: Sequence[Row] = getattr(snapshot, self._kind)
        return [row for row in rows if self._admits(row, related)]

    def _admits(self, row: Row, related: set[str]) -> bool:
        name = row.id if row.source == "local" else row.key
        if (self.query.about_work and name not in related) or (
            not self.query.admits_state(*_states(row))
        ):
            return False
        fields = [*_SEARCHED, "intent", "excerpt"] if self._in_text else _SEARCHED
        held = " ".join(filter(None, (getattr(row, field, None) for field in fields))).casefold()
        return all(word in held for word in self.query.words)


def _states(row: Row) -> Iterator[str | None]:
    return (getattr(row, name, None) for name in ("state", "status", "stop", "outcome"))


def _rests_on(row: Row) -> list[str | None]:
    """The harness's names for the work behind a route, a review or a plan."""
    if isinstance(row, ReviewRow):
        return list(row.steps)
    return [row.id if isinstance(row, RouteRow) else row.owner]

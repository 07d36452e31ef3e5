"""Keeps the rows of both sources that a query asks for."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from routedeck.core.clock import now
from routedeck.core.problems import Refusal
from routedeck.core.views.listing import Listed, Listing, Picked
from routedeck.core.views.local import LocalSource, fact
from routedeck.core.views.query import Query
from routedeck.core.views.review_rows import review_status
from routedeck.core.views.rows import Kind, RouteRow, Row
from routedeck.core.views.search import Search
from routedeck.core.views.source import ForeignSource, Snapshot

_T = TypeVar("_T")
_SEARCHED = ["id", "owner", "kind", "state", "status", "stop", "subject"]
_SEARCHED += ["route", "provider", "model", "cwd", "pattern"]
_STATUS_HOLDS_MS = 5000


class Narrower:
    """For one list and one query. It works again only when a source has changed."""

    def __init__(self, local: LocalSource, kind: Kind, query: Query, *, in_text: bool) -> None:
        if query.said and not in_text:
            raise Refusal("METADATA_ONLY", "This monitor does not search prompts and answers.")
        self.query = query
        self.search = Search(query.said) if query.said else None
        self._local, self._kind, self._in_text = local, kind, in_text
        self._known: dict[str, tuple[object, Any]] = {}

    def search_on(self, foreign: ForeignSource | None, seconds: float = math.inf) -> None:
        if self.search:
            wanted = foreign if "harness" in self.query.sources else None
            self.search.advance(self._local.journal, wanted, seconds)

    def ours(self, routes: Callable[[], Sequence[RouteRow]]) -> Listing[Row]:
        # A run falls quiet, or is lost, without any event.
        age = self.query.states and now() // _STATUS_HOLDS_MS
        state = self._local.records_version(), self.search and self.search.ours, age
        if self._kind == "routes":
            used = self._kept("used", state, lambda: self._of_work("route.id"))
            return Listed([row for row in routes() if self._admits(row, used)])
        find = {"runs": self._runs, "reviews": self._reviews, "workflows": self._workflows}
        places = self._kept("ours", state, lambda: sorted(find[self._kind]()))
        return Picked(places, lambda window: self._local.rows_at(self._kind, window))

    def theirs(self, snapshot: Snapshot) -> Sequence[Row]:
        state = snapshot, self.search and self.search.theirs
        return self._kept("theirs", state, lambda: self._theirs(snapshot))

    def _kept(self, name: str, state: object, work: Callable[[], _T]) -> _T:
        if name not in self._known or self._known[name][0] != state:
            self._known[name] = state, work()
        kept: _T = self._known[name][1]
        return kept

    def _runs(self) -> Iterator[str]:
        holding, words = self._holding()
        unfinished = []
        for place, is_open, held in self._work("place, open, words", holding, words):
            if is_open and self.query.states:
                unfinished.append(place)
            # After the id and the kind come the state and the status on record.
            elif self.query.admits_state(*held.split(" ", 4)[2:4]):
                yield place
        yield from self._in_state("runs", unfinished)

    def _reviews(self) -> Iterator[str]:
        runs, reviews = self._of_work("id"), self._of_work("review")
        asking = self._local.journal.column(
            "SELECT tag FROM records WHERE kind = 'question' AND open"
        )
        alive = self._local.engine_alive()
        facts = ", ".join(map(fact, ("subject", "stop", "reason")))
        for place, name, subject, stop, reason in self._records("review", f"place, id, {facts}"):
            status = review_status(stop, reason, asks=name in asking, engine_alive=alive)
            related = not self.query.about_work or subject in runs or name in reviews
            if related and self.query.admits_state(stop, status):
                yield place

    def _workflows(self) -> Sequence[str]:
        plans = self._of_work("workflow")
        found = self._records("workflow", "place, id")
        places = [place for place, name in found if name in plans or not self.query.about_work]
        return self._in_state("workflows", places) if self.query.states else places

    def _in_state(self, kind: Kind, places: Sequence[str]) -> list[str]:
        rows = self._local.rows_at(kind, places)
        return [row.place for row in rows if self.query.admits_state(*_states(row))]

    def _holding(self) -> tuple[list[str], list[str]]:
        # Hidden text must not match either, or the filter would spell it out.
        held = "words || ' ' || excerpt" if self._in_text else "words"
        return [f"instr({held}, ?)"] * len(self.query.words), list(self.query.words)

    def _records(self, kind: str, columns: str) -> Iterator[Any]:
        return self._select(kind, columns, *self._holding())

    def _of_work(self, path: str) -> set[str]:
        """One fact of each run that is in the project and said the phrase."""
        if not self.query.about_work:
            return set()
        return {row[0] for row in self._work("id" if path == "id" else fact(path), [], [])}

    def _work(self, columns: str, clauses: list[str], values: list[str]) -> Iterator[Any]:
        if self.search:
            found = "id IN (SELECT value FROM json_each(?))"
            clauses = [*clauses, found, f"{fact('forgotten')} IS NOT 1"]
            values = [*values, json.dumps(list(self.search.ours))]
        if not self.query.projects:
            return self._select("run", columns, clauses, values)
        rows = self._select("run", f"{fact('scope.cwd')}, {columns}", clauses, values)
        return (row[1:] for row in rows if self.query.admits_folder(row[0]))

    def _select(
        self, kind: str, columns: str, clauses: list[str], values: list[str]
    ) -> Iterator[Any]:
        query = f"SELECT {columns} FROM records WHERE {' AND '.join(['kind = ?', *clauses])}"
        return self._local.journal.database.execute(query, [kind, *values])

    def _theirs(self, snapshot: Snapshot) -> list[Row]:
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
    if isinstance(row, RouteRow):
        return [row.id]
    cycles = getattr(row, "cycles", None)
    if cycles is None:
        return [row.owner]
    steps = (name for cycle in cycles for name in (cycle.review, cycle.revise) if name)
    return [getattr(row, "subject", None) or row.id, *steps]

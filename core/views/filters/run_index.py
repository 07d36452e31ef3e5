"""Tracks the journal's runs that match a query. After one pass, only changed runs are read."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import Any

from routedeck.core.base.clock import now
from routedeck.core.journal.reader import JournalReader
from routedeck.core.views.lookups import json_field
from routedeck.core.views.query import Query

_CHANGED = "SELECT DISTINCT substr(subject, 5) FROM events WHERE seq > ? AND +subject GLOB 'run/*'"
# A run's place depends on whether any of its tree is unfinished.
_TREES = """tag IN (
    SELECT tag FROM records WHERE kind = 'run' AND id IN (SELECT value FROM json_each(?))
)"""


def word_conditions(query: Query) -> list[str]:
    """Return SQL conditions that take the query's words as their values."""
    held = "words || ' ' || excerpt" if query.in_text else "words"
    return [f"instr({held}, ?)"] * len(query.words)


def _tests(query: Query) -> Iterator[tuple[str, Callable[[Any], bool]]]:
    """Yield a column and its test for each term that is given."""
    if query.states:
        # `words` starts with the id, kind, state and status. Only an open run's row knows its own.
        yield (
            "CASE WHEN NOT open THEN words END",
            lambda words: words is None or query.admits_state(*words.split(" ", 4)[2:4]),
        )
    if query.projects or query.folder is not None:
        yield json_field("scope.cwd"), cache(query.admits_folder)
    if query.roles:
        role = f"coalesce({json_field('role')}, {json_field('task.role')}, 'standard')"
        yield role, cache(query.admits_role)
    created = json_field("created_at")
    if query.since is not None:
        last = f"coalesce({json_field('finished_at')}, CASE WHEN open THEN {now()} END, {created})"
        yield last, query.admits_end
    if query.until is not None:
        yield created, query.admits_start
    if query.route is not None:
        names = "json_extract(facts, '$.route.id', '$.route.model', '$.failovers', '$.handovers')"
        yield names, cache(lambda found: query.admits_route(_route_names(*json.loads(found))))
    if query.data_class is not None:
        yield f"ifnull({json_field('task.data_class')}, 'public')", query.admits_class


def _route_names(route: str, model: str | None, failovers: Any, handovers: Any) -> list[str | None]:
    earlier = (one["route"].get(name) for one in handovers or () for name in ("id", "model"))
    return [route, model, *(failover["route"] for failover in failovers or ()), *earlier]


class MatchingRuns:
    def __init__(self, query: Query, column: str) -> None:
        self.values: dict[str, Any] = {}
        """Each matching run's `column`, by its id."""
        self._query, self._column = query, column
        self._last_event: int | None = None
        self._said: Collection[str] = ()

    def catch_up(self, journal: JournalReader, said: frozenset[str] | None) -> None:
        """Update `values`. `said` are the runs that a search has found so far, if there is one."""
        query = self._query
        clauses, values = word_conditions(query), list(query.words)
        # These two only spare most rows the exact tests of `_tests`.
        if query.states:
            clauses.append(f"(open OR {_any('instr(words, ?)', query.states)})")
            values += (f" {state}" for state in query.states)
        if query.projects:
            clauses.append(_any("instr(words || '/', ?)", query.projects))
            values += query.projects
        if said is not None:
            clauses.append(f"{json_field('forgotten')} IS NOT 1")
        with journal.consistent():
            if (changed := self._changed(journal, said)) is not None:
                trees = f"SELECT id FROM records WHERE kind = 'run' AND {_TREES}"
                for name in journal.column(trees, [changed]) if self.values else ():
                    self.values.pop(name, None)
                clauses.append(_TREES)
                values.append(changed)
            tests = dict(_tests(query))
            # A pass over all facts is faster in table order, so the plus disables the index.
            kind = "+kind" if query.audits and changed is None else "kind"
            columns = ", ".join(["id", self._column, *tests])
            where = " AND ".join([f"{kind} = 'run'", *clauses])
            rows: Iterable[Any] = journal.database.execute(
                f"SELECT {columns} FROM records WHERE {where}", values
            )
            for index, test in enumerate(tests.values(), 2):
                rows = _passing(rows, index, test)
            self.values |= {row[0]: row[1] for row in rows if said is None or row[0] in said}

    def _changed(self, journal: JournalReader, said: frozenset[str] | None) -> str | None:
        """Return the ids of the changed runs as JSON, or None for all runs."""
        since = self._last_event
        self._last_event = journal.value("SELECT ifnull(max(seq), 0) FROM events")
        if since is None and said is None:
            return None
        changed = [] if since is None else journal.column(_CHANGED, [since])
        if said is not None and said is not self._said:
            changed += said.difference(self._said)
            self._said = said
        return json.dumps(changed)


def _passing(rows: Iterable[Any], index: int, test: Callable[[Any], bool]) -> Iterator[Any]:
    return (row for row in rows if test(row[index]))


def _any(condition: str, values: Collection[str]) -> str:
    return f"({' OR '.join([condition] * len(values))})"

"""The runs of ours that a query selects. After one pass, only what has changed is looked at."""

import json
from collections.abc import Collection
from typing import Any

from routedeck.core.journal.reader import JournalReader
from routedeck.core.views.filters.query import Query
from routedeck.core.views.journal_source import json_field

_CHANGED = "SELECT DISTINCT substr(subject, 5) FROM events WHERE seq > ? AND +subject GLOB 'run/*'"
# A run's place depends on whether any of its tree is unfinished.
_TREES = """tag IN (
    SELECT tag FROM records WHERE kind = 'run' AND id IN (SELECT value FROM json_each(?))
)"""


def holding(query: Query, *, in_text: bool) -> list[str]:
    """SQL conditions that take the query's words as their values."""
    # Hidden text must not match either, or the filter would spell it out.
    held = "words || ' ' || excerpt" if in_text else "words"
    return [f"instr({held}, ?)"] * len(query.words)


class MatchingRuns:
    def __init__(self, query: Query, column: str, *, in_text: bool) -> None:
        """An unfinished run passes any state, since only its row knows what is true of it."""
        self.values: dict[str, Any] = {}
        """Each run's `column`, by its id."""
        self._query, self._column, self._in_text = query, column, in_text
        self._last_event: int | None = None
        self._said: Collection[str] = ()

    def catch_up(self, journal: JournalReader, said: frozenset[str] | None) -> None:
        """`said` are the runs that a search has found so far, if there is one."""
        query = self._query
        clauses, values = holding(query, in_text=self._in_text), list(query.words)
        # These two only spare most rows the exact tests below.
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
            folder = json_field("scope.cwd") if query.projects else "NULL"
            words = "CASE WHEN NOT open THEN words END" if query.states else "NULL"
            where = " AND ".join(["kind = 'run'", *clauses])
            select = f"SELECT id, {self._column}, {folder}, {words} FROM records WHERE {where}"
            self.values |= {
                name: value
                for name, value, cwd, held in journal.database.execute(select, values)
                if (said is None or name in said)
                and (cwd is None or query.admits_folder(cwd))
                # After the id and the kind come the state and the status on record.
                and (held is None or query.admits_state(*held.split(" ", 4)[2:4]))
            }

    def _changed(self, journal: JournalReader, said: frozenset[str] | None) -> str | None:
        """As a JSON list of ids, or None for all."""
        since = self._last_event
        self._last_event = journal.value("SELECT ifnull(max(seq), 0) FROM events")
        if since is None and said is None:
            return None
        changed = [] if since is None else journal.column(_CHANGED, [since])
        if said is not None and said is not self._said:
            changed += said.difference(self._said)
            self._said = said
        return json.dumps(changed)


def _any(condition: str, values: Collection[str]) -> str:
    return f"({' OR '.join([condition] * len(values))})"

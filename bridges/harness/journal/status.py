"""Infers the real status of unfinished work, whose record says running even after a crash."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from routedeck.bridges.harness.journal.work_item import WorkItem
from routedeck.core.model.sort_key import sort_key
from routedeck.core.model.status import ACTIVE
from routedeck.core.views.rows import RunRow

SessionLookup = Callable[[str], RunRow | None]
"""Looks up a session's row by its id."""

_CANCELLING_TAKES_MS = 5_000


class InferredStatus:
    """The statuses as of one moment. It records their inputs, to know when they expire."""

    def __init__(self, now: int, lookup: SessionLookup) -> None:
        self.now = now
        self._lookup = lookup
        self._until: float = math.inf
        self._sessions_seen: dict[str, RunRow | None] = {}

    def holds(self, now: int, *, sessions_changed: bool) -> bool:
        if not self.now <= now < self._until:
            return False
        return not sessions_changed or all(
            self._lookup(session) == row for session, row in self._sessions_seen.items()
        )

    def expires_at(self, moment: int) -> None:
        if moment > self.now:
            self._until = min(self._until, moment)

    def of_unfinished(self, row: RunRow, work: WorkItem) -> RunRow:
        child, owner = self._ask(work.child), self._ask(row.owner)
        if child and child.status in ACTIVE:
            return replace(
                row,
                status=child.status,
                known_by=f"By the log of its child. {child.known_by}",
                tool=child.tool,
                tool_target=child.tool_target,
                heard_at=child.heard_at,
            )
        settled = sort_key(row.created_at, row.key, active=False)
        for session, whose in ((child, "its child"), (owner, "the session that started it")):
            if session and session.status == "crashed":
                known_by = f"By the log of {whose}. {session.known_by}"
                return replace(row, status="crashed", known_by=known_by, place=settled)
        overdue_at = (work.deadline or row.created_at or 0) + _CANCELLING_TAKES_MS
        if self.now < overdue_at:
            self.expires_at(overdue_at)
            return row
        known_by = "Its deadline passed with no end on record. A live harness would have ended it."
        return replace(row, status="overdue", known_by=known_by, place=settled)

    def _ask(self, session: str | None) -> RunRow | None:
        if session is None:
            return None
        row = self._sessions_seen[session] = self._lookup(session)
        return row

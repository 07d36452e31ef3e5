"""Infers the real status of unfinished work, whose record says running even after a crash."""

import math
from collections.abc import Set

from msgspec.structs import replace

from routedeck.bridges.harness.journal.work_item import WorkItem
from routedeck.bridges.harness.sessions.log import SessionLog
from routedeck.bridges.harness.sessions.sessions import Sessions
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.model.sort_key import sort_key
from routedeck.core.views.rows import RunRow

_CANCELLING_TAKES_MS = 5_000


class InferredStatus:
    """The statuses as of one moment. It records their inputs, to know when they expire."""

    def __init__(self, now: int, sessions: Sessions) -> None:
        self.now = now
        self._sessions = sessions
        self._until: float = math.inf
        self._sessions_seen: set[str] = set()

    def holds(self, now: int, changed_sessions: Set[str]) -> bool:
        return self.now <= now < self._until and changed_sessions.isdisjoint(self._sessions_seen)

    def expires_at(self, moment: int) -> None:
        if moment > self.now:
            self._until = min(self._until, moment)

    def of_unfinished(self, row: RunRow, work: WorkItem) -> RunRow:
        child = self.row_of(work.children[-1] if work.children else None)
        owner = self.row_of(row.owner)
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

    def row_of(self, session: str | None) -> RunRow | None:
        self._sessions_seen.add(session or "")
        return self._sessions.row_of(session) if session else None

    def log_of(self, session: str | None) -> SessionLog | None:
        self._sessions_seen.add(session or "")
        return self._sessions.log_of(session) if session else None

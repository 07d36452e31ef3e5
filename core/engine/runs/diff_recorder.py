"""Records what a writer's turn changed, and retries if the disk is full."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.changes.diffs.builder import Change
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.errors import as_problem
from routedeck.core.engine.runs.full_diff import reviewed_snapshot, store_full_diff
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.runs import Run

_FIRST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.25, 4.0


def end_turn(workspace: ChangeTracker) -> Change:
    """Ends a writer's turn in its workspace, and returns the whole change. Blocks."""
    workspace.end()
    return workspace.change()


def with_change(run: Run, change: Change | None) -> Run:
    """The run with this change. None removes an earlier turn's diff, which is now incomplete."""
    if change is None:
        return replace(run, changed_files=None, diff=None, snapshot=None, ignored=())
    return replace(
        run,
        files=tuple(str(file) for file in change.files),
        changed_files=len(change.files),
        diff=change.diff,
        snapshot=change.snapshot_id,
        ignored=tuple(file for file in change.left_out if file.reason == "ignored"),
    )


@dataclass
class _PendingDiff:
    write: Callable[[], Coroutine[Any, Any, None]]
    retrying: asyncio.Task[None]
    attempt: asyncio.Task[None] | None = None


class DiffRecorder:
    def __init__(
        self,
        home: Home,
        journal: JournalWriter,
        store: Callable[[str, Change | None], None],
    ) -> None:
        """`store` records a change on the run with that id."""
        self.pending: dict[str, _PendingDiff] = {}
        """By thread."""
        self._home, self._journal, self._store = home, journal, store
        self._pending_writes = journal.pending_writes

    async def record(self, run: Run, workspace: ChangeTracker) -> str | None:
        """Records the turn's change while the folder is locked. Returns a note on failure."""

        async def write() -> None:
            change = await self._end_turn(run, workspace, after_turn=True)
            self._pending_writes.flush()  # The removal of the old diff may be among them.
            self._store(run.id, change)
            self.pending.pop(run.thread_id, None)

        try:
            await write()
        except Exception as error:
            note = f"Its changes were not recorded. {as_problem(error, self._home).message}"
            self._pending_writes.record(partial(self._store, run.id, None))
            # A failed commit frees the disk reserve, so try again before the turn ends.
            with contextlib.suppress(sqlite3.Error):
                self._pending_writes.flush()
            with contextlib.suppress(Problem, OSError, MemoryError):
                await asyncio.to_thread(workspace.buffer_turn_end)
                retrying = asyncio.create_task(self._retry(run.thread_id))
                self.pending[run.thread_id] = _PendingDiff(write, retrying)
                note += " The engine holds them, and tries again for as long as it runs."
            return note
        return None

    async def refresh(self, run: Run, caller: Caller) -> None:
        """Record what has changed outside any turn, such as edits by hand in its worktree."""
        await self.catch_up(run.thread_id)
        workspace = ChangeTracker(self._home.changes_folder(run.thread_id), caller.env)
        if run.cleaned or not (run.scope.writes and workspace.begun):
            return
        await asyncio.to_thread(workspace.record_manual_edits)
        if await asyncio.to_thread(lambda: workspace.snapshot_id) != run.snapshot:
            self._store(run.id, await self._end_turn(run, workspace, after_turn=False))

    async def catch_up(self, thread_id: str) -> None:
        """Records a pending diff, or raises. Call it before any other use of the workspace."""
        if pending := self.pending.get(thread_id):
            if pending.attempt is None or pending.attempt.done():
                pending.attempt = asyncio.create_task(pending.write())
                # Whoever waits for it may be cancelled, and asyncio would log the failure.
                pending.attempt.add_done_callback(lambda task: task.cancelled() or task.exception())
            await asyncio.shield(pending.attempt)

    async def shutdown(self) -> None:
        for pending in self.pending.values():
            pending.retrying.cancel()
        await asyncio.gather(*map(self.catch_up, self.pending), return_exceptions=True)

    async def _end_turn(self, run: Run, workspace: ChangeTracker, *, after_turn: bool) -> Change:
        reviewed, mask = reviewed_snapshot(self._journal, run), self._journal.masker.mask

        def end() -> Change:
            change = end_turn(workspace)
            store_full_diff(workspace, run, change, reviewed, mask, after_turn=after_turn)
            return change

        return await asyncio.to_thread(end)

    async def _retry(self, thread_id: str) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            await asyncio.sleep(pause)
            with contextlib.suppress(Exception):
                return await self.catch_up(thread_id)
            pause = min(2 * pause, _MAX_PAUSE_SECONDS)

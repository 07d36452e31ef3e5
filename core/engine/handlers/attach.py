"""Hands a run's session to the agent's own interface, and records the time that went unobserved.

A writer keeps its folder meanwhile, and what changes there counts as one more of its turns.
"""

import asyncio
import contextlib
import dataclasses
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix
from routedeck.core.base.home import TOKEN_VARIABLE
from routedeck.core.base.process_id import ProcessId
from routedeck.core.base.structs import replace
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.originals import with_instructions
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.sessions.process_tracker import EngineSessionHost
from routedeck.core.engine.sessions.run_session import spec_of
from routedeck.core.journal.reader import TranscriptChunk
from routedeck.core.model.backend import Attachable, ResumeSpec
from routedeck.core.model.records.runs import Run
from routedeck.core.rules.actions import check_allowed

_POLL_SECONDS = 0.25


@dataclass
class _Hold:
    person: ProcessId
    left: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] = field(init=False)


class AttachHandler:
    def __init__(self, services: JobServices) -> None:
        self.held: dict[str, _Hold] = {}
        self._journal, self._runs, self._home = services.journal, services.runs, services.home
        self._sessions, self._dispatcher = services.sessions, services.dispatcher
        self._inherited = self._journal.runtime_rows("attached")

    async def catch_up(self) -> None:
        """Takes over the last engine's attachments, and detaches those whose process ended."""
        while self._inherited:
            run_id, folder = self._inherited.pop()
            with contextlib.ExitStack() as stack:
                stack.enter_context(self._runs.scheduler.lock_now(run_id, folder and Path(folder)))
                self._hold(self._runs.find(run_id), stack.pop_all())
        for run_id in [name for name, hold in self.held.items() if not hold.person.find()]:
            await self.detach(run_id)

    async def attach(self, run_id: str, caller: Caller) -> dict[str, Any]:
        caller.check_operator("take over a session")
        if not caller.at_terminal:
            raise Refusal("TERMINAL_REQUIRED", "The agent's own interface needs a terminal.")
        sessions = self._sessions
        choice = await self._dispatcher.requalify(
            self._require_idle(run_id), caller, caller, probe=True
        )
        settings = choice.catalog.backends[choice.routes[0].backend]
        backend = await asyncio.to_thread(sessions.dependencies.backend_for, settings)

        run = self._require_idle(run_id)
        assert run.session_id is not None
        if not isinstance(backend, Attachable):
            message = f"{run.id} has no session in an agent with an interface of its own."
            raise Refusal("ATTACH_UNSUPPORTED", message, Fix("send", run.id, {"text": None}))
        # No session has this token, so whatever the agent asks of routedeck is held to read-only.
        env = {**caller.env, TOKEN_VARIABLE: "attached"}
        spec = spec_of(with_instructions(self._journal, run), env, choice.catalog)
        host = EngineSessionHost(sessions.tracker, self._home.child_folder(run.thread_id), run.id)
        handover = backend.hand_over(
            dataclasses.replace(spec, resume=ResumeSpec(run.session_id, ())), host
        )
        # A turn that is begun in the workspace must be ended, whatever becomes of the request.
        await asyncio.shield(self._begin(run.id, caller))
        argv, env = list(handover.argv), dict(handover.env)
        return {"argv": argv, "env": env, "cwd": run.folder, "id": run.id}

    async def detach(self, run_id: str) -> str:
        if hold := self.held.get(run_id):
            hold.left.set()
            await asyncio.wait([hold.task])
        return self._runs.find(run_id).id

    def _require_idle(self, run_id: str) -> Run:
        check_allowed(run := self._runs.get_available(run_id), "attach")
        return run

    async def _begin(self, run_id: str, caller: Caller) -> None:
        await self._runs.diffs.catch_up(self._require_idle(run_id).thread_id)
        run, runs, journal = self._require_idle(run_id), self._runs, self._journal
        with runs.reserved(run.id), contextlib.ExitStack() as stack:
            folder = None
            if run.scope.writes:
                workspace = ChangeTracker(self._home.changes_folder(run.thread_id), caller.env)
                root = await asyncio.to_thread(workspace.root_for, Path(run.folder))
                folder = root or Path(run.folder)
                stack.enter_context(runs.scheduler.lock_now(run.id, folder))
                if root:
                    await asyncio.to_thread(workspace.begin, Path(run.folder))
            await runs.release(run)
            with journal.transaction():
                self._note(run, "The operator took the session over. What was said is not kept.")
                journal.add_attached(run.id, folder)
                changed = replace(
                    run,
                    attached_to=caller.process,
                    unobserved=(*run.unobserved, (now(), None)),
                    fate=None,
                    seal=journal.seal_of(run),
                )
                run = journal.change("run.attached", run, changed)
            self._hold(run, stack.pop_all())

    def _hold(self, run: Run, folder: contextlib.ExitStack) -> None:
        assert run.attached_to
        hold = self.held[run.id] = _Hold(ProcessId(*run.attached_to))
        hold.task = asyncio.create_task(self._until_left(run, hold, folder))

    async def _until_left(self, run: Run, hold: _Hold, folder: contextlib.ExitStack) -> None:
        while hold.person.find() and not hold.left.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(hold.left.wait(), _POLL_SECONDS)
        with folder:
            try:
                failure = await self._record_changes(run)
                self._journal.pending_writes.record(partial(self._close, run.id, failure))
            finally:
                del self.held[run.id]

    async def _record_changes(self, run: Run) -> str | None:
        store = self._home.changes_folder(run.thread_id)
        if not (run.scope.writes and store.exists()):
            return None
        return await self._runs.diffs.record(run, ChangeTracker(store))

    def _close(self, run_id: str, failure: str | None) -> None:
        """Records the end of the unobserved time. After a crash that is late, never early."""
        run = self._runs.find(run_id)
        *earlier, (began, _) = run.unobserved
        unobserved = (*earlier, (began, now()))
        with self._journal.transaction():
            if failure:
                self._note(run, failure)
            seal = self._journal.seal_of(run)
            self._journal.set_runtime_flag("attached", run.id, present=False)
            changed = replace(run, attached_to=None, unobserved=unobserved, seal=seal)
            self._journal.change("run.detached", run, changed)

    def _note(self, run: Run, text: str) -> None:
        self._journal.append([TranscriptChunk(run.id, 0, now(), "note", text)])

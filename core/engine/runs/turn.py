"""Runs one turn: sends the prompt, records the reply and asks for approvals."""

import asyncio
import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from routedeck.core.base.errors import Problem
from routedeck.core.base.structs import replace
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.access.approvals import leaves_worktree, needs_own_answer
from routedeck.core.engine.common.originals import pending_prompts, with_originals
from routedeck.core.engine.common.schema_validation import conforming
from routedeck.core.engine.limits.deadline import Deadline
from routedeck.core.engine.limits.quotas import RouteGate
from routedeck.core.engine.runs.services import WorkerServices
from routedeck.core.engine.runs.steering import SEPARATOR, Steering, without
from routedeck.core.engine.runs.transcript import MAX_OUTPUT, TurnRecorder
from routedeck.core.engine.sessions.activity import SessionActivity, assume_commands_ran
from routedeck.core.engine.sessions.run_session import RunSession
from routedeck.core.engine.sessions.tool_history import ToolHistory
from routedeck.core.model.backend import (
    ALLOWED,
    REFUSED,
    SUPERSEDED,
    ApprovalRequest,
    Consent,
    LimitReached,
    Session,
    Steered,
    StructuredOutput,
    TextDelta,
    ToolCalled,
    ToolUse,
    Update,
    UsageReport,
)
from routedeck.core.model.providers import maker_of_model
from routedeck.core.model.records.runs import Run
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.rules.prompts import CONTINUE_PROMPT
from routedeck.core.rules.turn_outcome import NO_PROGRESS, TOKEN_LIMIT

_ANSWERS = {
    "allowed-for-run": "allowed, also for the rest of the run",
    "allowed-always": "allowed, and added to the project's `allow` list",
}


class TurnOwner(Protocol):
    """What a turn needs of the worker that runs it."""

    steering: Steering
    session: RunSession
    choice: RouteQuery

    @property
    def run(self) -> Run: ...
    def change(self, event: str, changed: Run) -> None: ...
    def stop(self, why: Problem) -> None: ...
    def overspent(self) -> Problem | None: ...
    def require_route(self) -> object: ...
    def gate_for(self, deadline: Deadline, note: Callable[[str], None]) -> RouteGate: ...
    async def session_for(
        self, prompt: str, note: Callable[[str], None]
    ) -> tuple[Session, SessionActivity, str]: ...


class Turn:
    def __init__(
        self,
        worker: TurnOwner,
        services: WorkerServices,
        workspace: ChangeTracker | None,
        seconds: float,
    ) -> None:
        run, self._services = worker.run, services
        overflow = Problem("OUTPUT_LIMIT", f"It sent more than {MAX_OUTPUT:,} characters.")
        self.recorder = TurnRecorder(
            self._services.chunk_batcher,
            run.id,
            run.turns,
            self._services.journal.masker.secrets,
            on_overflow=lambda: worker.stop(overflow),
        )
        self.sent = self._ended = self._stopped_for_steer = False
        self.left_session_unusable = False
        self._steers: list[str] = []
        self._worker, self._workspace = worker, workspace
        self._snapshot: asyncio.Future[None] | None = None
        self._activity: SessionActivity | None = None
        self._tool_history = ToolHistory(services.home, services.journal.masker)
        self._round: list[str] = []
        self._answering = False
        self._overspent: Problem | None = None
        late = Problem("DEADLINE", f"It passed its deadline of {seconds:g} s.")
        self._deadline = Deadline(seconds, lambda: worker.stop(late))
        self.gate = worker.gate_for(self._deadline, self.note)
        self._reports: SessionActivity | None = None
        """The session's activity, if the backend reports all its writes and commands."""

    @property
    def may_have_acted(self) -> bool:
        """Whether a writer has run a command or written a file, or that cannot be ruled out."""
        if not (self._worker.run.scope.writes and self.recorder.used_tools):
            return False
        return self._reports is None or self._reports.acted

    async def execute(self, prompt: str) -> None:
        """Runs the turn. It may be cancelled at any point, and `finalize` always follows."""
        try:
            await self._execute(prompt)
        except LimitReached as limit:
            raise self.gate.recorded(limit) from None

    async def _execute(self, prompt: str) -> None:
        worker = self._worker
        self._deadline.start()
        schema = with_originals(self._services.journal, worker.run, "schema").schema
        observable = bool(self._workspace and await self._begin_recording(self._workspace))
        session, activity, prompt = await worker.session_for(prompt, self.note)
        run, catalog = worker.run, worker.choice.catalog
        if run.scope.writes and run.untouched and await worker.session.is_observed(run, catalog):
            self._reports = activity
        if self._workspace:
            self._activity = activity
            await activity.begin_turn(self._workspace, observable=observable)
        self.sent = True
        try:
            await self._rounds(session, prompt)
        finally:
            # Some agents name a session only during its first turn.
            worker.change("run.connected", replace(worker.run, session_id=session.id))
        self.recorder.flush()
        if schema is not None and not self._stopped_for_steer:
            self.recorder.final = await conforming(self.recorder.answer, schema)

    def with_steers(self, prompt: str) -> str:
        """All that the model was asked in this turn."""
        return SEPARATOR.join([prompt, *self._steers])

    def stop_timers(self) -> None:
        self._ended = True
        self._deadline.stop()
        self._services.approvals.withdraw_all(self._worker.run.id)

    async def finalize(self) -> None:
        """Records the turn's diff. Call it once no process of the turn can write."""
        self.recorder.flush()
        for window in self.gate.nearly_used.values():
            self.note(f"{self.gate.route.id}: {window}.")
        if self._workspace and self._snapshot:
            await asyncio.wait([self._snapshot])
            if not self._snapshot.exception():
                if self._activity:
                    await self._activity.end_turn()
                else:
                    # The agent may have run hooks before it failed to start.
                    await assume_commands_ran(self._workspace)
                if note := await self._services.diffs.record(self._worker.run, self._workspace):
                    self.note(note)

    def note(self, text: str) -> None:
        self.recorder.add_entry("note", text)

    async def approve(self, proposal: ApprovalRequest) -> Consent:
        approvals, worker = self._services.approvals, self._worker
        if await asyncio.to_thread(needs_own_answer, worker.run, proposal, self._workspace):
            proposal = dataclasses.replace(proposal, always_ask=True)
        outside = await asyncio.to_thread(leaves_worktree, worker.run, proposal, self._workspace)
        if self._ended:
            return REFUSED
        if worker.steering.waiting:
            return self._superseded(proposal)
        if outside:
            self.note(f"{proposal.tool} was denied: it leaves the worktree.")
            return REFUSED
        if (consent := approvals.auto_decision(worker.run, proposal, self.note)) is not None:
            return consent
        self.recorder.flush()
        self._services.chunk_batcher.flush()
        with self._deadline.paused():
            state = await approvals.ask(worker.run, proposal)
        if self._ended:
            return REFUSED
        if state == "withdrawn" or (state != "denied" and worker.steering.waiting):
            return self._superseded(proposal)
        if state == "allowed-by-rule":
            return approvals.auto_decision(worker.run, proposal, self.note) or REFUSED
        self.note(f"{proposal.tool} was {_ANSWERS.get(state, state)}.")
        return REFUSED if state == "denied" else ALLOWED

    def _superseded(self, proposal: ApprovalRequest) -> Consent:
        self.note(f"{proposal.tool} was not run: a new message came first.")
        return SUPERSEDED

    def _deliver(self, steers: list[str]) -> None:
        """Moves steers from the run's pending prompts to its transcript, in one commit."""
        worker, journal = self._worker, self._services.journal
        if steers:
            with journal.transaction():
                pending = without(pending_prompts(journal, worker.run), steers)
                self.recorder.steered(
                    f"A new message arrived at {time.strftime('%H:%M:%S')}.", steers
                )
                worker.change("run.steered", replace(worker.run, pending=pending))
            self._steers += steers

    async def _begin_recording(self, workspace: ChangeTracker) -> bool:
        """Begin the turn in the workspace. Returns whether the backend reports its commands."""
        worker, run = self._worker, self._worker.run
        await self._services.diffs.catch_up(run.thread_id)
        observable, observed = await worker.session.observation(worker.run, worker.choice.catalog)
        begun = asyncio.to_thread(workspace.begin, Path(run.folder), observed=observed)
        self._snapshot = asyncio.ensure_future(begun)
        await asyncio.shield(self._snapshot)
        return observable

    async def _rounds(self, session: Session, prompt: str) -> None:
        """Sends the prompt. After a token limit, a reader continues while it makes progress."""
        run, said, before = self._worker.run, "", None
        steering = self._worker.steering
        for _ in range(1 if run.scope.writes else run.max_rounds):
            if self._overspent:
                raise self._overspent
            self._round = []
            await self.gate.wait()
            self._deliver(early := steering.take_all())
            stop = await steering.run(session, SEPARATOR.join([prompt, *early]), self._on_update)
            if stop is None:
                self._stopped_for_steer, self.left_session_unusable = True, not session.alive
                self.recorder.flush()
                self.note(f"The turn was stopped for a new message at {time.strftime('%H:%M:%S')}.")
                return
            text = "".join(self._round)
            if before is not None and text.strip() in said:
                self.recorder.final = before
                raise NO_PROGRESS.with_traceback(None)
            if stop == "completed":
                return
            if not text.strip() or not session.alive or not self._still_qualified():
                break
            self.recorder.cut_short()
            said, before, prompt = said + text, self.recorder.answer, CONTINUE_PROMPT
        raise TOKEN_LIMIT.with_traceback(None)

    def _still_qualified(self) -> bool:
        try:
            self._worker.require_route()
        except Problem as problem:
            self.note(problem.message)
            return False
        return True

    def _on_update(self, update: Update) -> None:
        if isinstance(update, UsageReport):
            self._count(update)
        elif isinstance(update, Steered):
            self._deliver(self._worker.steering.take_offered())
        elif isinstance(update, ToolUse):
            self._tool_history.add(self._worker.run, update)
        else:
            self.recorder.emit(update)
        if isinstance(update, TextDelta) and not update.thought:
            self._round.append(update.text)
        if isinstance(update, TextDelta | ToolCalled | StructuredOutput):
            self.gate.answered()
            # Do not stop for budget after the final answer, which is already paid for.
            self._answering = not isinstance(update, ToolCalled)
        continues = isinstance(update, TextDelta | ToolCalled) or not self._answering
        if self._overspent and continues:
            self._worker.stop(self._overspent)

    def _count(self, spent: UsageReport) -> None:
        worker, run = self._worker, self._worker.run
        usage = spent.usage.at(run.route.price)
        served = spent.served_model and self._services.journal.masker.mask(spent.served_model)[:200]
        makers = filter(None, [*run.served_makers, maker_of_model(served)])
        with self._services.journal.transaction(durable=False):
            changed = replace(
                worker.run,
                usage=run.usage + usage if run.usage else usage,
                served_model=served or run.served_model,
                served_makers=tuple(dict.fromkeys(makers)),
            )
            worker.change("run.spent", changed)
        self._overspent = self._overspent or worker.overspent()

"""One turn of a run: from getting a session to the last word of the answer."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from routedeck.core.base.errors import Problem
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.access.approvals import leaves_worktree, needs_own_answer
from routedeck.core.engine.common.originals import originals_of
from routedeck.core.engine.common.schema_validation import conforming
from routedeck.core.engine.limits.deadline import Deadline
from routedeck.core.engine.runs.transcript import MAX_OUTPUT, TurnRecorder
from routedeck.core.engine.sessions.activity import SessionActivity, assume_commands_ran
from routedeck.core.engine.sessions.run_session import spec_of
from routedeck.core.model.backend import (
    ApprovalRequest,
    Session,
    StructuredOutput,
    TextDelta,
    ToolCalled,
    Update,
    UsageReport,
)
from routedeck.core.model.providers import maker_of_model
from routedeck.core.model.records import Failover
from routedeck.core.routing.failover import ALLOWED, judge_failover
from routedeck.core.routing.route_query import routing_fields
from routedeck.core.rules.prompts import GO_ON
from routedeck.core.rules.turn_outcome import NO_PROGRESS, TOKEN_LIMIT

if TYPE_CHECKING:
    from routedeck.core.engine.runs.worker import Worker


class Turn:
    def __init__(self, worker: "Worker", workspace: ChangeTracker | None) -> None:
        run, self._services = worker.run, worker.services
        overflow = Problem("OUTPUT_LIMIT", f"It sent more than {MAX_OUTPUT:,} characters.")
        self.recorder = TurnRecorder(
            self._services.chunk_batcher,
            run.id,
            run.turns,
            self._services.journal.masker.secrets,
            on_overflow=lambda: worker.stop(overflow),
        )
        self.sent = False
        self._worker, self._workspace = worker, workspace
        self._snapshot: asyncio.Future[None] | None = None
        self._activity: SessionActivity | None = None
        self._round: list[str] = []
        self._answering = False
        self._overspent: Problem | None = None
        seconds = run.scope.deadline_seconds or worker.choice.catalog.limits.deadline_seconds
        late = Problem("DEADLINE", f"It passed its deadline of {seconds:g} s.")
        self._deadline = Deadline(seconds, lambda: worker.stop(late))

    async def execute(self, prompt: str) -> None:
        """May be cancelled at any point. `finalize` follows in every case."""
        worker = self._worker
        schema = originals_of(self._services.journal, worker.run, "schema")["schema"]
        observable = bool(self._workspace and await self._begin_recording(self._workspace))
        session, prompt = await self._session_for(prompt)
        if self._workspace:
            self._activity = self._current_activity()
            await self._activity.begin_turn(self._workspace, observable=observable)
        self.sent = True
        try:
            await self._rounds(session, prompt)
        finally:
            # Some agents name a session only during its first turn.
            worker.change("run.connected", session_id=session.id)
        self.recorder.flush()
        if schema is not None:
            self.recorder.final = await conforming(self.recorder.answer, schema)

    def stop_timers(self) -> None:
        self._deadline.cancel()
        self._services.approvals.withdraw_all(self._worker.run.id)

    async def finalize(self) -> None:
        """Once nothing of the turn can write any more."""
        self.recorder.flush()
        if self._workspace and self._snapshot:
            await asyncio.wait([self._snapshot])
            if not self._snapshot.exception():
                if self._activity:
                    await self._activity.end_turn()
                else:
                    # The agent may have run hooks before it failed to start.
                    await assume_commands_ran(self._workspace)
                if note := await self._services.diffs.record(self._worker.run, self._workspace):
                    self.recorder.add_entry("note", note)

    def fails_over(self, problem: Problem) -> bool:
        """Whether the run has moved to a standby route. A denied failover is recorded too."""
        worker, run = self._worker, self._worker.run
        if not run.routing.failover or run.turns != 1 + run.failed_over:
            return False
        if (standby := worker.choice.standby_for(run, self._services.journal)) is None:
            return False
        produced = bool(self.recorder.answer) or self.recorder.used_tools
        reason = judge_failover(problem.reason, produced_output=produced, writes=run.scope.writes)
        to = standby.route.id if reason == ALLOWED else None
        record = Failover(
            route=run.route.id,
            evidence_id=run.evidence_id,
            code=problem.reason,
            reason=reason,
            to=to,
        )
        moved = routing_fields(standby) | {"session_id": None, "served_model": None} if to else {}
        worker.change("run.failover", failovers=(*run.failovers, record), **moved)
        if to:
            self.recorder.add_entry("note", f"{problem.message} Failing over to {to}.")
        return bool(to)

    async def approve(self, proposal: ApprovalRequest) -> bool:
        approvals, worker = self._services.approvals, self._worker
        if await asyncio.to_thread(needs_own_answer, worker.run, proposal, self._workspace):
            proposal = replace(proposal, always_ask=True)
        outside = await asyncio.to_thread(leaves_worktree, worker.run, proposal, self._workspace)
        if worker.turn is not self:
            return False
        if outside:
            self.recorder.add_entry("note", f"{proposal.tool} was denied: it leaves the worktree.")
            return False
        if (decision := approvals.auto_decision(worker.run, proposal)) is not None:
            return decision
        self.recorder.flush()
        self._services.chunk_batcher.flush()
        with self._deadline.paused():
            allowed = await approvals.ask(worker.run, proposal)
        if worker.turn is self:
            self.recorder.add_entry(
                "note", f"{proposal.tool} was {'allowed' if allowed else 'denied'}."
            )
        return allowed

    async def _begin_recording(self, workspace: ChangeTracker) -> bool:
        """Begin the turn in the workspace. Returns whether the backend reports its commands."""
        worker, run = self._worker, self._worker.run
        await self._services.diffs.catch_up(run.thread_id)
        # In a worktree every change is in the diff, whoever made it.
        observable = not run.live_worktree and await asyncio.to_thread(
            self._services.sessions.is_observed,
            worker.choice.catalog.backends[run.route.backend],
            spec_of(run, worker.caller.env, worker.choice.catalog),
        )
        if worker.session.warm:
            observed = observable and await self._current_activity().is_idle()
        else:
            # What an earlier session left running ends with it.
            await worker.session.close(run)
            observed = observable
        begun = asyncio.to_thread(workspace.begin, Path(run.folder), observed=observed)
        self._snapshot = asyncio.ensure_future(begun)
        await asyncio.shield(self._snapshot)
        return observable

    def _current_activity(self) -> SessionActivity:
        assert self._worker.session.managed
        return self._worker.session.managed.host.activity

    async def _rounds(self, session: Session, prompt: str) -> None:
        """Read-only work that meets a token limit goes on, for as long as it gets further."""
        run, said, before = self._worker.run, "", None
        for _ in range(1 if run.scope.writes else run.max_rounds):
            if self._overspent:
                raise self._overspent
            self._round = []
            stop = await session.turn(prompt, self._on_update)
            text = "".join(self._round)
            if before is not None and text.strip() in said:
                self.recorder.final = before
                raise NO_PROGRESS.with_traceback(None)
            if stop == "completed":
                return
            if not text.strip() or not session.alive or not self._still_qualified():
                break
            self.recorder.cut_short = True
            said, before, prompt = said + text, self.recorder.answer, GO_ON
        raise TOKEN_LIMIT.with_traceback(None)

    def _still_qualified(self) -> bool:
        try:
            self._worker.choice.renewed(self._worker.run.route, self._services.journal)
        except Problem as lapse:
            self.recorder.add_entry("note", lapse.message)
            return False
        return True

    async def _session_for(self, prompt: str) -> tuple[Session, str]:
        worker, journal = self._worker, self._services.journal
        if worker.session.warm:
            return worker.session.current, prompt
        prompt = await worker.session.connect(
            worker.run,
            worker.choice.catalog,
            prompt,
            lambda note: self.recorder.add_entry("note", note),
        )
        with journal.transaction():
            reconnects = worker.run.reconnects + bool(worker.run.session_id)
            worker.change(
                "run.connected", session_id=worker.session.current.id, reconnects=reconnects
            )
            journal.set_runtime_flag("warm", worker.run.id, present=True)
        return worker.session.current, prompt

    def _on_update(self, update: Update) -> None:
        if isinstance(update, UsageReport):
            self._count(update)
        else:
            self.recorder.emit(update)
        if isinstance(update, TextDelta) and not update.thought:
            self._round.append(update.text)
        if isinstance(update, TextDelta | ToolCalled | StructuredOutput):
            # Usage that follows an answer is most likely the last word, and that is paid for.
            self._answering = not isinstance(update, ToolCalled)
        goes_on = isinstance(update, TextDelta | ToolCalled) or not self._answering
        if self._overspent and goes_on:
            self._worker.stop(self._overspent)

    def _count(self, spent: UsageReport) -> None:
        worker, run = self._worker, self._worker.run
        usage = spent.usage.at(run.route.price)
        served = spent.served_model and self._services.journal.masker.mask(spent.served_model)[:200]
        makers = filter(None, [*run.served_makers, maker_of_model(served)])
        with self._services.journal.transaction(durable=False):
            worker.change(
                "run.spent",
                usage=run.usage + usage if run.usage else usage,
                served_model=served or run.served_model,
                served_makers=tuple(dict.fromkeys(makers)),
            )
        self._overspent = self._overspent or worker.overspent()

"""Takes one run through the queue and its turns, and keeps its session warm between them."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem
from routedeck.core.base.structs import replace
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.config.backend_settings import ApiSettings
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.errors import as_problem
from routedeck.core.engine.common.originals import keep_turn, pending_prompts
from routedeck.core.engine.limits.deadline import Deadline
from routedeck.core.engine.limits.open_files import PIPES_OF_A_PROGRAM
from routedeck.core.engine.limits.quotas import Limited
from routedeck.core.engine.runs.checks import CheckResults, with_checks_due
from routedeck.core.engine.runs.handover import with_failover
from routedeck.core.engine.runs.limit_handler import LimitHandler, TurnGate
from routedeck.core.engine.runs.services import WorkerServices
from routedeck.core.engine.runs.steering import Steering
from routedeck.core.engine.runs.turn import Turn
from routedeck.core.engine.runs.turn_end import (
    close_aborted,
    close_checks,
    close_turn,
    hold_unstarted,
)
from routedeck.core.engine.runs.worktrees import unrecorded_warning
from routedeck.core.engine.sessions.activity import SessionActivity
from routedeck.core.engine.sessions.run_session import RunSession
from routedeck.core.journal.reader import TranscriptChunk
from routedeck.core.model.backend import REFUSED, ApprovalRequest, Consent, Session
from routedeck.core.model.records.runs import Run
from routedeck.core.routing.eligibility import RouteState
from routedeck.core.routing.route_query import RouteQuery, on_route
from routedeck.core.rules.turn_outcome import CANCELLED, SESSION_SURVIVES, SETTING_UP


class Worker:
    def __init__(
        self,
        services: WorkerServices,
        run: Run,
        caller: Caller,
        choice: RouteQuery,
        ancestors: tuple[str, ...],
    ) -> None:
        self.services, self._journal = services, services.journal
        self._run = run
        self.caller = caller
        self.choice = choice
        self.ancestors = ancestors
        self.task: asyncio.Task[None] | None = None
        self.turn: Turn | None = None
        self.steering = Steering()
        if run.limit:
            # Which of them were steers is not recorded, and none may come after the work is done.
            self.steering.waiting += pending_prompts(services.journal, run)[1:]
        self.session = RunSession(services.journal, services.sessions, caller.env, self._approve)
        self.limits = LimitHandler(self)
        self.is_step = False
        """A job waits for the end of the turns that are queued or under way."""
        self._idle: asyncio.TimerHandle | None = None
        self._step: asyncio.Future[Any] | None = None
        self._checking: asyncio.Task[CheckResults] | None = None
        self._stopped_by: Problem | None = None
        self._repository: Path | None = None

    @property
    def run(self) -> Run:
        return self._run

    @run.setter
    def run(self, changed: Run) -> None:
        self._journal.on_rollback(partial(setattr, self, "_run", self._run))
        self._run = changed

    @property
    def cancelled(self) -> bool:
        """Whether the run is cancelled, even if that is not recorded yet."""
        stop = self._stopped_by if self.task else self.run
        return bool(stop and stop.reason == CANCELLED.reason)

    @property
    def _has_checks(self) -> bool:
        return bool(self.run.scope.writes and self.run.check_commands)

    def change(self, event: str, changed: Run) -> None:
        self.run = self._journal.change(event, self.run, changed)

    def take_over(self, earlier: "Worker") -> None:
        """Takes the warm session of the run that this one continues."""
        self.session.adopt(earlier.session, self.run.id)
        earlier.shutdown()
        self._journal.set_runtime_flag("warm", self.run.id, present=self.session.warm)

    def use_environment_of(self, caller: Caller) -> None:
        self.caller = dataclasses.replace(self.caller, env=caller.env, catalog=caller.catalog)
        self.session.use_env(caller.env)

    def work(self) -> None:
        """Send the prompts that wait, unless that is already under way."""
        if self._idle:
            self._idle.cancel()
        if self._checking:
            self._checking.cancel()  # They run again after the follow-up.
        self.limits.wake()
        if self.task is None:
            self._stopped_by = None
            self.task = asyncio.create_task(self._work())

    def steer(self, text: str) -> None:
        """Takes one of the pending prompts to the turn under way, or else to the next."""
        self.steering.add(text)
        if self.turn:
            self.services.approvals.withdraw_all(self.run.id)

    def stop(self, why: Problem) -> None:
        if self._stopped_by is None:
            self._stopped_by = why
            if self._step:
                self._step.cancel()

    def shutdown(self) -> None:
        if self._idle:
            self._idle.cancel()
        self.session.release()
        self.services.on_shutdown(self.run.id)
        self.services.open_files.give_back(self)
        unmark = partial(self._journal.set_runtime_flag, "warm", self.run.id, present=False)
        self._journal.pending_writes.record(unmark)

    def abandon(self) -> None:
        """Shuts down, because the transaction that created this worker was rolled back."""
        if self.task:
            self.task.cancel()
        self.shutdown()

    def require_route(self) -> RouteState:
        return self.choice.renewed(self.run.route, self._journal)

    def gate_for(self, deadline: Deadline, note: Callable[[str], None]) -> TurnGate:
        return TurnGate(self.limits, deadline, note)

    async def session_for(
        self, prompt: str, note: Callable[[str], None]
    ) -> tuple[Session, SessionActivity, str]:
        if not self.session.warm:
            prompt = await self.session.connect(
                self.run, self.choice.catalog, prompt, note, after_stop=self.steering.follows_stop
            )
            run, session_id = self.run, self.session.current.id
            reconnects = run.reconnects + bool(run.session_id)
            with self._journal.transaction():
                changed = replace(run, session_id=session_id, reconnects=reconnects)
                self.change("run.connected", changed)
                self._journal.set_runtime_flag("warm", run.id, present=True)
        assert self.turn
        self.session.use_gate(self.turn.gate)
        return self.session.current, self.session.activity, prompt

    def overspent(self) -> Problem | None:
        try:
            self.services.budget_guard.check_run(self.run, self.choice.catalog)
        except Problem as problem:
            return problem
        return None

    async def _work(self) -> None:
        try:
            waited = False
            while self.run.state == "QUEUED":
                if self.limits.is_due:
                    if not await self._pass_limit(reread_config=waited):
                        break
                    waited = True
                await self._take_turn(waited=waited)
                waited = True
        except Exception as error:
            await self._abort(as_problem(error, self.services.home))
        finally:
            self.task, self.is_step = None, False
            # A batch's runs take no follow-up, and hundreds of idle agents would fill the memory.
            if self.session.warm and not self.run.batch:
                seconds = self.choice.catalog.limits.idle_seconds
                self._idle = asyncio.get_running_loop().call_later(seconds, self.shutdown)
                self.services.on_idle(self.choice.catalog.limits.max_concurrent)
            else:
                self.shutdown()

    async def _pass_limit(self, *, reread_config: bool) -> bool:
        """Gets past the limit on the run's route, without a slot. False if the run stops here."""
        match await self._stoppable(self.limits.clear(reread_config=reread_config)):
            case None:
                return True
            case Limited() as met:
                self.limits.hold(met)
            case Problem() as problem:
                self._hold(problem)
        return False

    async def _take_turn(self, *, waited: bool) -> None:
        run, folder = self.run, None
        if run.scope.writes:
            # A diff covers a whole repository, so a writer locks all of it.
            self._repository = self._repository or await asyncio.to_thread(
                self._workspace().root_for, Path(run.folder)
            )
            folder = self._repository or Path(run.folder)
        with self.services.scheduler.claim(
            run.id, run.route.backend, self.ancestors, folder
        ) as granted:
            if queued := not granted.is_set():
                self._record_queue_reason(folder)
            if stopped_by := await self._stoppable(self._wait_for_room(granted)):
                self._hold(stopped_by)
                return
            if self.limits.is_blocked:
                return
            needs_setup = bool(run.setup_commands and not run.turns)
            if needs_setup and not await self._set_up():
                return
            try:
                self._journal.reserve.secure()
                route = self._recheck(reread_config=waited or queued or needs_setup)
            except Problem as problem:
                if not self.limits.takes_on(problem):
                    self._hold(problem)
            else:
                await self._run_turn(route)
                if self.run.check_state == "running":
                    await self._check()

    async def _set_up(self) -> bool:
        """Run the project's setup in the new worktree. False if the run ends here."""

        def on_start(command: str) -> None:
            changed = replace(self.run, reason=SETTING_UP, message=f"Setting up: {command}")
            self.change("run.queued", changed)

        problem = await self._stoppable(
            self.services.checks.run_setup(self.run, self.caller, on_start)
        )
        if self._stopped_by:
            self._hold(self._stopped_by)
        elif problem:
            self.run = close_turn(
                self._journal, self.run, problem, "", sent=False, used_tools=False
            )
        return problem is None

    async def _check(self) -> None:
        """Run a writer's checks and then end its turn. A follow-up interrupts them."""
        checking = self._checking = asyncio.create_task(self._run_checks())
        problem = await self._stoppable(asyncio.wait([checking]))
        self._checking = None
        if not checking.cancelling():
            checking.cancel()
        await asyncio.wait([checking])
        if not checking.cancelled() and isinstance(error := checking.exception(), Exception):
            problem = problem or as_problem(error, self.services.home)
        problem = self._stopped_by or problem
        with self._journal.transaction():
            if not (problem or checking.cancelled()):
                self.change("run.checked", checking.result().added_to(self.run))
            self.run = close_checks(self._journal, self.run, problem)

    async def _run_checks(self) -> CheckResults:
        checks = self.services.checks
        commands = checks.commands_of(self.run, "check_commands", self.caller)

        def on_start(command: str) -> None:
            run, text = self.run, f"Checking: {command}"
            self._journal.append([TranscriptChunk(run.id, run.turns, now(), "note", text)])

        await checks.require_approval(self.run, "checks", commands, self.caller)
        return await checks.run_checks(self.run, commands, self.caller, on_start)

    async def _wait_for_room(self, granted: asyncio.Event) -> None:
        await granted.wait()
        settings = self.choice.catalog.backends[self.run.route.backend]
        # An API session has a connection, and a writer's may also run a shell.
        count = 1 + PIPES_OF_A_PROGRAM * (
            self.run.scope.writes or not isinstance(settings, ApiSettings)
        )
        # A child does not queue behind those that may be waiting for it.
        at_once = self.session.warm or bool(self.ancestors)
        await self.services.open_files.for_session(self, count, at_once=at_once)

    def _recheck(self, *, reread_config: bool) -> RouteState:
        """Checks the budget and the route again, since both may change while a run queues."""
        route = self.run.route
        if reread_config:
            route = self.choice.reread(self.caller.catalog(), self.run)
        self.services.budget_guard.check_run(self.run, self.choice.catalog)
        return self.choice.renewed(route, self._journal)

    def _hold(self, problem: Problem) -> None:
        self.run = hold_unstarted(self._journal, self.run, problem)

    async def _abort(self, problem: Problem) -> None:
        """Ends the run after a bug or a disk error, so that it does not stay active."""
        await self.session.close(self.run)
        journal, unwritten = self._journal, self.services.chunk_batcher.take(self.run.id)

        def record() -> None:
            self.services.approvals.withdraw_all(self.run.id)
            close_aborted(journal, self.run.id, problem, unwritten)

        journal.pending_writes.record(record)

    def _record_queue_reason(self, folder: Path | None) -> None:
        reason, message = "NO_FREE_SLOT", "It waits until fewer runs are working."
        if writer := folder and self.services.scheduler.writer_in(folder):
            reason, message = (
                "FOLDER_BUSY",
                f"It waits for {writer}, which is writing in the same folder.",
            )
        with self._journal.transaction(durable=False):
            self.change("run.queued", replace(self.run, reason=reason, message=message))

    async def _stoppable(self, step: Awaitable[Any]) -> Problem | None:
        """Awaits a step that `stop` can cancel, and returns its problem, if any."""
        self._step = asyncio.ensure_future(step)
        if self._stopped_by:
            self._step.cancel()
        try:
            await self._step
        except asyncio.CancelledError:
            if self._stopped_by is None:
                raise
        except Exception as error:
            return self._stopped_by or as_problem(error, self.services.home)
        finally:
            self._step = None
        return self._stopped_by

    async def _run_turn(self, route: RouteState) -> None:
        journal = self._journal
        prompt, *later = pending_prompts(journal, self.run)
        new_session = not self.run.session_id
        turn = self.turn = self._begin_turn(prompt, later, route)
        self.steering.begin_turn(prompt, later)
        problem = await self._stoppable(turn.execute(prompt))
        self.turn = None
        turn.stop_timers()
        prompt = turn.with_steers(prompt)
        if (problem and problem.reason not in SESSION_SURVIVES) or turn.left_session_unusable:
            await self.session.close(self.run)
        await turn.finalize()
        with journal.transaction():
            literal = keep_turn(journal, self.run, prompt, turn.recorder.said)
            run = self.run
            untouched = run.untouched and not (turn.may_have_acted or run.changed_files)
            self.change("run.changed", replace(run, literal_masks=literal, untouched=untouched))
            if problem and not self._stopped_by:
                if isinstance(problem, Limited) and not self.limits.gives_up(problem.limit):
                    self.limits.requeue(turn, problem, prompt, new_session=new_session)
                    return
                if failed_over := with_failover(journal, self.run, self.choice, turn, problem):
                    self.change("run.failover", failed_over)
                    if failed_over.failovers[-1].to:
                        self.requeue(turn, self.run, prompt)
                        return
            turn.recorder.close()
            answer, used_tools = turn.recorder.answer, turn.recorder.used_tools
            if self._has_checks and not (problem or self.run.pending):
                self.change("run.checking", replace(self.run, output=answer, check_state="running"))
                return
            self.run = close_turn(
                journal, self.run, problem, answer, sent=turn.sent, used_tools=used_tools
            )

    def requeue(self, turn: Turn, run: Run, prompt: str) -> None:
        """Ends a turn, and queues this changed run with the prompt before those that wait."""
        turn.recorder.close()
        pending = (prompt, *pending_prompts(self._journal, run))
        seal = self._journal.seal_of(run)
        self.change("run.ended", replace(run, state="QUEUED", pending=pending, seal=seal))

    def _begin_turn(self, prompt: str, later: list[str], route: RouteState) -> Turn:
        journal, run = self._journal, self.run
        started = replace(
            on_route(run, route),
            task=self.choice.requirements.task,
            state="RUNNING",
            turns=run.turns + 1,
            pending=tuple(later),
            started_at=now(),
            reason=None,
            message=None,
            limit=None,
        )
        if self._has_checks:
            started = with_checks_due(started)
        elif run.check_state:  # A review checked a reader's last answer.
            started = replace(with_checks_due(started), check_state=None)
        with journal.transaction():
            journal.append([TranscriptChunk(run.id, started.turns, now(), "prompt", prompt)])
            self.change("run.started", started)
        seconds = run.scope.deadline_seconds or self.choice.catalog.limits.deadline_seconds
        turn = Turn(self, self.services, self._workspace() if self._repository else None, seconds)
        if run.scope.writes and not self._repository:
            turn.note(unrecorded_warning(Path(run.folder)))
        return turn

    def _workspace(self) -> ChangeTracker:
        store = self.services.home.changes_folder(self.run.thread_id)
        return ChangeTracker(store, self.caller.env)

    async def _approve(self, proposal: ApprovalRequest) -> Consent:
        return await self.turn.approve(proposal) if self.turn else REFUSED

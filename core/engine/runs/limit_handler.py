"""Takes a run past a limit: to another route, to the reset, or to the operator."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import Protocol

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.questions import put_question
from routedeck.core.engine.limits.deadline import Deadline
from routedeck.core.engine.limits.quotas import Limited, RouteGate
from routedeck.core.engine.runs.handover import moved, voided
from routedeck.core.engine.runs.services import WorkerServices
from routedeck.core.engine.runs.turn import Turn
from routedeck.core.engine.runs.turn_end import close_turn, with_problem
from routedeck.core.engine.sessions.run_session import RunSession
from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.model.backend import LimitReached
from routedeck.core.model.records.runs import Run
from routedeck.core.model.usage import Limit
from routedeck.core.routing.eligibility import RouteState
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.rules.at_limit import may_move, waits_for
from routedeck.core.rules.prompts import AFTER_LIMIT

_PAUSE_IN_TURN_MS = 60_000
"""A longer pause ends the turn, so that its slot is free."""
_MAX_RENEWALS = 10
_MAX_REFUSALS = 30
"""In a row for one run. A request that is too large for a rate limit is always refused."""


class LimitOwner(Protocol):
    """What the handler needs of its worker."""

    services: WorkerServices
    caller: Caller
    choice: RouteQuery
    session: RunSession
    turn: Turn | None
    is_step: bool

    @property
    def run(self) -> Run: ...
    @run.setter
    def run(self, changed: Run) -> None: ...
    def change(self, event: str, changed: Run) -> None: ...
    def requeue(self, turn: Turn, run: Run, prompt: str) -> None: ...


class TurnGate(RouteGate):
    """The gate of one turn. A pause stops the deadline, and shows on the run's row."""

    def __init__(
        self, handler: "LimitHandler", deadline: Deadline, note: Callable[[str], None]
    ) -> None:
        self._handler, self._worker = handler, (worker := handler.worker)
        super().__init__(worker.services.quotas, worker.run.route, worker.choice.catalog.limits)
        self._deadline, self._note = deadline, note

    def recorded(self, met: LimitReached) -> Limited:
        self._handler.refusals += not isinstance(met, Limited)
        return super().recorded(met)

    def answered(self) -> None:
        self._handler.refusals = 0
        super().answered()

    def can_pause_for(self, limit: Limit) -> bool:
        ends_soon = limit.short and limit.until - now() <= _PAUSE_IN_TURN_MS
        return ends_soon and not (self._handler.gives_up(limit) or self._handler.may_leave(limit))

    @contextlib.contextmanager
    def pausing(self, limit: Limit) -> Iterator[None]:
        worker = self._worker
        self._note(message := f"{self.route.id} is {limit}.")
        worker.caller.notify(message)
        self._mark("run.paused", limit)
        try:
            with self._deadline.paused():
                yield
        finally:
            self._mark("run.unpaused", None)

    def _mark(self, event: str, limit: Limit | None) -> None:
        with self._worker.services.journal.transaction(durable=False):
            self._worker.change(event, replace(self._worker.run, limit=limit))


class LimitHandler:
    def __init__(self, worker: LimitOwner) -> None:
        self.worker = worker
        self.refusals = 0
        self._needs_probe = False
        self._expired: set[str] = set()
        self.waiting: asyncio.Task[None] | None = None
        """The wait for a reset, while the run is in one."""
        self._journal, self._quotas = worker.services.journal, worker.services.quotas

    @property
    def is_blocked(self) -> bool:
        return bool(self._quotas.limit_on(self.worker.run.route))

    @property
    def is_due(self) -> bool:
        """Whether `clear` must come before the run's next turn."""
        return bool(self.worker.run.limit or self._needs_probe or self.is_blocked)

    def takes_on(self, problem: Problem) -> bool:
        """Whether a run that may wait gets a probe, as its evidence ran out in the queue."""
        worker = self.worker
        if problem.reason != "EVIDENCE_EXPIRED" or len(self._expired) >= _MAX_RENEWALS:
            return False
        evidence = self._journal.latest_evidence(worker.run.route.fingerprint)
        name = evidence.id if evidence else ""
        may_wait = worker.run.limit or worker.choice.requirements.waits
        self._needs_probe = bool(may_wait) and name not in self._expired
        self._expired.add(name)
        return self._needs_probe

    def wake(self) -> None:
        """Ends the wait, since the operator has changed the run."""
        if self.waiting:
            self.waiting.cancel()

    def gives_up(self, limit: Limit) -> bool:
        return limit.short and self.refusals >= _MAX_REFUSALS

    def may_leave(self, limit: Limit) -> bool:
        """Whether another route may take the run, as far as can be told without a probe."""
        run = self.worker.run
        if turn := self.worker.turn:
            run = replace(run, untouched=run.untouched and not turn.may_have_acted)
        if not (others := self._others(run, limit)):
            return False
        selection = others.selection(self._journal)
        states = (*selection.usable, *selection.worth_probing() * others.may_probe)
        return any(not state.limit for state in states)

    def requeue(self, turn: Turn, met: Limited, prompt: str, *, new_session: bool) -> None:
        """Queues the run again after a turn that met a limit. One without a tool call is void."""
        run = with_problem(self.worker.run, Problem(met.reason, met.message))
        if not met.limit.short:
            self.refusals = 0
        turn.note(met.message)
        if turn.recorder.used_tools:
            self.worker.requeue(turn, run, AFTER_LIMIT)
        else:
            session_id = None if new_session else run.session_id
            self.worker.requeue(turn, replace(voided(run), session_id=session_id), prompt)

    async def clear(self, *, reread_config: bool) -> None:
        """Returns when the run's route is free. Raises `Limited` if the operator must choose."""
        if reread_config:
            self._reread_config()
        while self.is_due:
            self.waiting = waiting = asyncio.create_task(self._pass_limit())
            try:
                await asyncio.wait([waiting])
            finally:
                self.waiting = None
                waiting.cancel()
            if not waiting.cancelled():
                self._needs_probe = False
                waiting.result()
                if not self.is_blocked:
                    break

    def hold(self, met: Limited) -> None:
        """Leaves the choice to the operator. A step of a job fails, so that the job can end."""
        worker, run = self.worker, self.worker.run
        message = _message(run, met.limit)
        if worker.is_step:
            failure = Problem(met.reason, message, "Try again then, or use another route.")
            acted = not run.untouched
            worker.run = close_turn(self._journal, run, failure, "", sent=acted, used_tools=acted)
            return
        hint = Hint.of(
            Hint.of("To continue then: ", Fix("resume", run.id)),
            Hint.of("\nTo hand over: ", Fix("send", run.id, {"route": None})),
        )
        held = with_problem(run, Problem(met.reason, message, hint))
        with self._journal.transaction():
            worker.change("run.limited", replace(held, state="PLANNED", limit=met.limit))
            put_question(self._journal, run.id, "limit", f"{run.route.id} is {met.limit}.")

    async def _pass_limit(self) -> None:
        worker = self.worker
        while limit := self._quotas.limit_on(worker.run.route):
            others = self._others(worker.run, limit)
            routes = others.routes if others else []
            limited = [route for route in routes if self._quotas.limit_on(route)]
            if others and (state := await self._other_route(others, limit)):
                await self._move(state, limit)
                return
            default = worker.choice.catalog.limits.on_limit
            if not waits_for(limit, worker.run, default, unattended=self._is_unattended()):
                raise Limited(worker.run.route, limit)
            self._record_wait(limit)
            await worker.session.close(worker.run)
            limited += filter(self._quotas.limit_on, routes)
            await self._quotas.until_free(worker.run.route, *limited)
            self._reread_config()
        await self._renew_evidence()

    def _reread_config(self) -> None:
        self.worker.choice.reread(self.worker.caller.catalog(), self.worker.run)

    def _others(self, run: Run, limit: Limit) -> RouteQuery | None:
        choice = self.worker.choice
        if not may_move(limit, run, choice.catalog.limits.on_limit):
            return None
        return choice.elsewhere(run, self._journal)

    def _is_unattended(self) -> bool:
        """Whether a job waits for it, and not one that holds up a person's push or landing."""
        run = self.worker.run
        subject = self._journal.get(Run, run.subject or "", skip=BULKY_FIELDS)
        return self.worker.is_step and not (run.landing or (subject and subject.kind == "changes"))

    async def _other_route(self, others: RouteQuery, own: Limit) -> RouteState | None:
        """A route that is free, or only paused while the run's own quota is used up."""
        services = self.worker.services
        with contextlib.suppress(Refusal):
            services.budget_guard.check_run(self.worker.run, others.catalog)
            selection = await services.prober.choose(
                others, self.worker.caller, probe=others.may_probe, free_only=own.short
            )
            return next((one for one in selection.usable if not (one.limit and own.short)), None)
        return None

    async def _move(self, to: RouteState, limit: Limit) -> None:
        worker = self.worker
        await worker.session.close(worker.run)
        worker.caller.notify(f"{worker.run.route.id} is {limit}, so {to.route.id} takes over.")
        with self._journal.transaction():
            run = moved(self._journal, replace(worker.run, limit=limit), to)
            worker.change("run.moved", with_problem(run, None))

    async def _renew_evidence(self) -> None:
        """Probes if the evidence ran out meanwhile. If that meets a limit, the wait goes on."""
        worker = self.worker
        own = RouteQuery.of_run(catalog := worker.choice.catalog, worker.run)
        own.require_free()
        worker.services.budget_guard.check_run(worker.run, catalog)
        probe = worker.choice.may_probe or worker.choice.requirements.waits
        try:
            await worker.services.prober.choose(own, worker.caller, probe=probe)
        except Refusal:
            if not self.is_blocked:
                raise

    def _record_wait(self, limit: Limit) -> None:
        worker = self.worker
        if (waits := as_waiting(worker.run, limit)) != worker.run:
            worker.caller.notify(f"{worker.run.route.id} is {limit}. Work on it waits.")
            with self._journal.transaction(durable=worker.run.limit is None):
                worker.change("run.limited", waits)


def as_waiting(run: Run, limit: Limit) -> Run:
    then = "It tries again then." if limit.estimated else "It continues then."
    waits = Problem("RATE_LIMITED", f"{_message(run, limit)} {then}")
    return replace(with_problem(run, waits), state="QUEUED", limit=limit)


def _message(run: Run, limit: Limit) -> str:
    """What the backend said, if this run met the limit itself, and until when it holds."""
    ours = f"{run.route.id} is {limit}."
    said, found, _ = (run.message or "").partition(ours)
    return f"{said}{ours}" if found else ours

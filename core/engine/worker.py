"""Takes one run through its turns, and keeps its session warm between them."""

import asyncio
import importlib
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from routedeck.core.backend import Proposal, Spent
from routedeck.core.choosing import Choice
from routedeck.core.clock import now
from routedeck.core.engine.approvals import Approvals
from routedeck.core.engine.callers import Caller
from routedeck.core.engine.closing import close_turn, hold_unstarted
from routedeck.core.engine.continuity import Continuity
from routedeck.core.engine.conversation import Conversations, as_problem
from routedeck.core.engine.deadline import Deadline
from routedeck.core.engine.recorder import MOST_OUTPUT, Outbox, TurnRecorder
from routedeck.core.engine.slots import Slots
from routedeck.core.journal.reader import Piece
from routedeck.core.journal.writer import Journal
from routedeck.core.problems import Problem
from routedeck.core.records import Run
from routedeck.core.rules.endings import TOKEN_LIMIT
from routedeck.core.text.redaction import secrets_in


@dataclass(frozen=True)
class Workshop:
    """What all workers share."""

    journal: Journal
    outbox: Outbox
    slots: Slots
    approvals: Approvals
    conversations: Conversations
    on_retired: Callable[["Worker"], None]


@dataclass
class _Turn:
    recorder: TurnRecorder
    deadline: Deadline
    sent: bool = False


class Worker:
    def __init__(
        self, shop: Workshop, run: Run, caller: Caller, choice: Choice, ancestors: tuple[str, ...]
    ) -> None:
        self.run = run
        self.caller = caller
        self.choice = choice
        self.ancestors = ancestors
        self.prompts: deque[str] = deque()
        """As they were typed. The journal has them redacted."""
        self.task: asyncio.Task[None] | None = None
        self._shop = shop
        self._session = Continuity(shop.journal, shop.conversations, caller.env, self._approve)
        self._idle: asyncio.TimerHandle | None = None
        self._step: asyncio.Future[Any] | None = None
        self._turn: _Turn | None = None
        self._stopped_by: Problem | None = None

    @property
    def warm(self) -> bool:
        return self._session.warm

    def change(self, event: str, **changes: Any) -> None:
        self.run = self._shop.journal.change(event, self.run, **changes)

    def work(self) -> None:
        """Send the prompts that wait, unless that is already under way."""
        if self._idle:
            self._idle.cancel()
        if self.task is None:
            self._stopped_by = None
            self.task = asyncio.create_task(self._work())

    def stop(self, why: Problem) -> None:
        if self._stopped_by is None:
            self._stopped_by = why
            if self._step:
                self._step.cancel()

    def retire(self) -> None:
        if self._idle:
            self._idle.cancel()
        self._session.release()
        self._shop.on_retired(self)
        self._shop.journal.mark("warm", self.run.id, present=False)

    async def _work(self) -> None:
        try:
            while self.run.state == "QUEUED":
                await self._take_turn()
        finally:
            self.task = None
            if self.warm and self.run.state != "RUNNING":
                seconds = self.choice.catalog.limits.idle_seconds
                self._idle = asyncio.get_running_loop().call_later(seconds, self.retire)
            else:
                self.retire()

    async def _take_turn(self) -> None:
        run = self.run
        with self._shop.slots.claim(run.id, run.route.backend, self.ancestors) as granted:
            problem = await self._stoppable(granted.wait()) or self._lapse()
            if problem:
                self.prompts.clear()
                self.run = hold_unstarted(self._shop.journal, self.run, problem)
            else:
                await self._converse()

    async def _stoppable(self, step: Awaitable[Any]) -> Problem | None:
        """Only this step is ever cancelled, so the records around it are always written."""
        self._step = asyncio.ensure_future(step)
        if self._stopped_by:
            self._step.cancel()
        try:
            await self._step
        except asyncio.CancelledError:
            if self._stopped_by is None:
                raise
        except Exception as error:
            return self._stopped_by or as_problem(error)
        finally:
            self._step = None
        return self._stopped_by

    def _lapse(self) -> Problem | None:
        """Evidence can run out, or be overturned, while a run is in the queue."""
        rejection = self.choice.rejection_of(self.run.route, self._shop.journal)
        message = f"Its route lapsed while it was queued: {rejection and rejection.message}"
        return Problem("EVIDENCE_EXPIRED", message) if rejection else None

    async def _converse(self) -> None:
        turn = self._turn = self._begin_turn()
        problem = await self._stoppable(self._talk(self.prompts.popleft(), turn))
        self._turn = None
        turn.deadline.lift()
        self._shop.approvals.withdraw_all(self.run.id)
        if problem and problem.reason not in (TOKEN_LIMIT.reason, "SCHEMA_NOT_MET"):
            self._session.release()
            await self._shop.conversations.closed(self.run.id)
        turn.recorder.settle()
        if problem:
            self.prompts.clear()
        with self._shop.journal.transaction():
            self._shop.outbox.flush()
            self.run = close_turn(
                self._shop.journal,
                self.run,
                problem and self.caller.redacted(problem),
                turn.recorder.answer,
                sent=turn.sent,
                used_tools=turn.recorder.used_tools,
            )

    def _begin_turn(self) -> _Turn:
        journal, run = self._shop.journal, self.run
        with journal.transaction():
            journal.append([Piece(run.id, run.turns + 1, now(), "prompt", run.pending[0])])
            self.change(
                "run.started",
                state="RUNNING",
                turns=run.turns + 1,
                pending=run.pending[1:],
                started_at=now(),
            )
        overflow = Problem("OUTPUT_LIMIT", f"It sent more than {MOST_OUTPUT:,} characters.")
        recorder = TurnRecorder(
            self._shop.outbox,
            run.id,
            self.run.turns,
            secrets_in(self.caller.env),
            on_spent=self._count,
            on_overflow=lambda: self.stop(overflow),
        )
        seconds = run.scope.deadline_seconds or self.choice.catalog.limits.deadline_seconds
        late = Problem("DEADLINE", f"It passed its deadline of {seconds:g} s.")
        return _Turn(recorder, Deadline(seconds, lambda: self.stop(late)))

    async def _talk(self, prompt: str, turn: _Turn) -> None:
        if not self.warm:
            prompt = await self._connect(prompt, turn.recorder)
        assert self._session.conversation
        session = await self._session.conversation.open()
        turn.sent = True
        try:
            stop = await session.turn(prompt, turn.recorder.emit)
        finally:
            # Some agents name a session only during its first turn.
            if session.id != self.run.session_id:
                self.change("run.connected", session_id=session.id)
        if stop == "token-limit":
            raise TOKEN_LIMIT.with_traceback(None)
        if self.run.schema is not None:
            schemas = await asyncio.to_thread(importlib.import_module, "routedeck.core.schemas")
            turn.recorder.settle()
            turn.recorder.structured = schemas.conforming(turn.recorder.answer, self.run.schema)

    async def _connect(self, prompt: str, recorder: TurnRecorder) -> str:
        settings = self.choice.catalog.backends[self.run.route.backend]
        prompt = await self._session.connect(
            self.run, settings, prompt, lambda note: recorder.aside("note", note)
        )
        assert self._session.conversation
        session = await self._session.conversation.open()
        with self._shop.journal.transaction():
            reconnects = self.run.reconnects + bool(self.run.session_id)
            self.change("run.connected", session_id=session.id, reconnects=reconnects)
            self._shop.journal.mark("warm", self.run.id, present=True)
        return prompt

    async def _approve(self, proposal: Proposal) -> bool:
        approvals, turn = self._shop.approvals, self._turn
        if turn is None:
            return False
        if (settled := approvals.settled(self.run, proposal)) is not None:
            return settled
        turn.recorder.settle()
        self._shop.outbox.flush()
        with turn.deadline.paused():
            allowed = await approvals.ask(self.run, proposal, self.caller.redact)
        if turn is self._turn:
            turn.recorder.aside(
                "note", f"{proposal.tool} was {'allowed' if allowed else 'denied'}."
            )
        return allowed

    def _count(self, spent: Spent) -> None:
        usage = self.run.usage + spent.usage if self.run.usage else spent.usage
        served = spent.served_model and self.caller.redact(spent.served_model)[:200]
        with self._shop.journal.transaction(durable=False):
            self.change("run.spent", usage=usage, served_model=served or self.run.served_model)

"""Takes one run through its turns, and keeps its session warm between them."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from routedeck.core.backend import Exchange, Resume, SessionSpec, Spent
from routedeck.core.clock import now
from routedeck.core.config.catalog import Catalog
from routedeck.core.engine.callers import Caller
from routedeck.core.engine.closing import close_turn, hold_unstarted
from routedeck.core.engine.conversation import Conversation, Conversations, as_problem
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
    conversations: Conversations
    on_retired: Callable[["Worker"], None]


class Worker:
    def __init__(
        self, shop: Workshop, run: Run, caller: Caller, catalog: Catalog, ancestors: tuple[str, ...]
    ) -> None:
        self.run = run
        self.caller = caller
        self.ancestors = ancestors
        self.prompts: deque[str] = deque()
        """As they were typed. The journal has them redacted."""
        self.task: asyncio.Task[None] | None = None
        self._shop = shop
        self._catalog = catalog
        self._conversation: Conversation | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._step: asyncio.Task[Any] | None = None
        self._stopped_by: Problem | None = None

    @property
    def warm(self) -> bool:
        return bool(self._conversation and self._conversation.warm)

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
        if self._conversation:
            self._conversation.release()
        self._shop.on_retired(self)

    async def _work(self) -> None:
        try:
            while self.run.state == "QUEUED":
                await self._take_turn()
        finally:
            self.task = None
            if self.warm and self.run.state != "RUNNING":
                seconds = self._catalog.limits.idle_seconds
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

    async def _stoppable(self, step: Any) -> Problem | None:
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
        evidence = self._shop.journal.latest_evidence(self.run.route.fingerprint)
        needed = ("tools",) if self.run.scope.has_tools else ("tools", "text")
        if evidence and evidence.expires_at > now() and any(map(evidence.probes.get, needed)):
            return None
        return Problem("EVIDENCE_EXPIRED", "Its route's evidence lapsed while it was queued.")

    async def _converse(self) -> None:
        journal, run = self._shop.journal, self.run
        conversation = self._warm_or_new_conversation()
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
        seconds = run.scope.deadline_seconds or self._catalog.limits.deadline_seconds
        late = Problem("DEADLINE", f"It passed its deadline of {seconds:g} s.")
        deadline = asyncio.get_running_loop().call_later(seconds, self.stop, late)
        problem = await self._stoppable(self._talk(conversation, self.prompts.popleft(), recorder))
        deadline.cancel()
        if problem and problem is not TOKEN_LIMIT:
            await conversation.close()
        recorder.settle()
        if problem:
            self.prompts.clear()
            hint = problem.hint and self.caller.redact(problem.hint)
            problem = Problem(problem.reason, self.caller.redact(problem.message), hint)
        with journal.transaction():
            self._shop.outbox.flush()
            self.run = close_turn(
                journal,
                self.run,
                problem,
                recorder.answer,
                sent=conversation.session is not None,
                used_tools=recorder.used_tools,
            )

    async def _talk(self, conversation: Conversation, prompt: str, recorder: TurnRecorder) -> None:
        session = await conversation.open()
        if session.id != self.run.session_id:
            self.change("run.connected", session_id=session.id)
        if await session.turn(prompt, recorder.emit) == "token-limit":
            raise TOKEN_LIMIT.with_traceback(None)

    def _count(self, spent: Spent) -> None:
        usage = self.run.usage + spent.usage if self.run.usage else spent.usage
        served = spent.served_model and self.caller.redact(spent.served_model)[:200]
        with self._shop.journal.transaction(durable=False):
            self.change("run.spent", usage=usage, served_model=served or self.run.served_model)

    def _warm_or_new_conversation(self) -> Conversation:
        if self._conversation and self._conversation.warm:
            return self._conversation
        if self._conversation:
            self._conversation.release()
        run, scope = self.run, self.run.scope
        history = self._history()
        spec = SessionSpec(
            cwd=Path(scope.cwd),
            env=self.caller.env,
            permission=scope.permission,
            model=run.route.model,
            effort=run.route.effort,
            persona=run.persona,
            tools=scope.tools,
            read_key_files=scope.read_key_files,
            max_tokens=scope.max_tokens,
            resume=Resume(run.session_id, history) if run.session_id or history else None,
        )
        settings = self._catalog.backends[run.route.backend]
        self._conversation = self._shop.conversations.new(settings, spec, run.id)
        return self._conversation

    def _history(self) -> list[Exchange]:
        turns: dict[int, dict[str, list[str]]] = {}
        for _, piece in self._shop.journal.pieces(self.run.id):
            turns.setdefault(piece.turn, {}).setdefault(piece.kind, []).append(piece.text)
        return [
            Exchange("".join(turn["prompt"]), "".join(turn["text"]))
            for turn in turns.values()
            if "prompt" in turn and "text" in turn
        ]

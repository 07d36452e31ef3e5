"""One thread of a running app-server."""

import asyncio
import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from routedeck.bridges.codex.approvals import Approvals
from routedeck.bridges.codex.connection import MALFORMED, Connection, Rejected
from routedeck.bridges.codex.errors import ErrorMapper, kind_of
from routedeck.bridges.codex.events import EventTranslator
from routedeck.bridges.codex.handshake import Handshake
from routedeck.bridges.codex.launch import Launch
from routedeck.bridges.codex.quota import QuotaReader
from routedeck.bridges.codex.reporting import hides_activity, report
from routedeck.bridges.codex.schemas import strict_schema
from routedeck.bridges.codex.usage import UsageMeter
from routedeck.bridges.common.errors import clause
from routedeck.bridges.common.json_lines import Message
from routedeck.bridges.common.update_sink import UpdateSink
from routedeck.core.base.errors import Problem
from routedeck.core.base.processes import ChildProcess
from routedeck.core.model.backend import (
    Emit,
    LimitReached,
    Retrying,
    SessionHost,
    SessionSpec,
    Steered,
    StopReason,
    StructuredOutput,
)
from routedeck.core.text.json_in_text import json_in
from routedeck.core.text.terminal_safe import encodable

_GRACE_SECONDS = 1.0
# Our own settings cause these warnings, which would start every transcript.
_EXPECTED_WARNINGS = ("is marked as untrusted", "will use the bundled bubblewrap")
# For a model that it does not list, Codex repeats this warning at every turn.
_SHOWN_ONCE = "Defaulting to fallback metadata"
_ANSWER_STEER = "Act on my last message."


@dataclass
class _Turn:
    emit: Emit
    id: str | None = None
    translator: EventTranslator = field(default_factory=EventTranslator)
    unanswered: set[asyncio.Task[Any] | None] = field(default_factory=set)
    """The handlers of requests that still wait, or that Codex dropped and did not replace."""
    completed: asyncio.Future[Message] = field(default_factory=asyncio.Future)
    error: asyncio.Future[Exception] = field(default_factory=asyncio.Future)
    under_way: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the prompt is in the conversation."""
    owes_reply: bool = False
    """Codex took a steer, and the model has not begun a reply to it."""


class CodexSession:
    def __init__(
        self, child: ChildProcess, spec: SessionSpec, host: SessionHost, errors: ErrorMapper
    ) -> None:
        self.id: str | None = None
        self._child = child
        self._spec = spec
        self._activity_log = host.activity
        self._errors = errors
        self._images = spec.images
        self._meter = UsageMeter()
        self._host, self._quota = host, QuotaReader(errors)
        self._approvals = Approvals(spec, host)
        self._turn: _Turn | None = None
        self._steer_id: str | None = None
        """Of the steer that was sent and is not in the conversation yet."""
        self._sink = UpdateSink(self._fail, buffered=1000)
        self._ignored_warnings = [*_EXPECTED_WARNINGS]
        self._usable = True
        self._connection = Connection(
            child,
            errors,
            on_notification=self._notified,
            on_request=self._asked,
            on_noise=self._sink.note,
            on_error=self._fail,
        )

    @property
    def alive(self) -> bool:
        return self._usable and self._child.returncode is None

    async def begin(self, launch: Launch, timeout: float) -> None:
        handshake = Handshake(self._connection, self._spec, launch, self._errors)
        try:
            with self._as_problems():
                async with asyncio.timeout(timeout):
                    self.id = await handshake.run(self._meter)
                if self._spec.permission == "full" and hides_activity(handshake.config):
                    self._activity_log.mark_unobserved()
        except TimeoutError:
            raise self._errors.silent(self._child, timeout) from None

    async def turn(self, prompt: str, emit: Emit) -> StopReason:
        self._turn = turn = _Turn(emit)
        self._meter.served_model = None
        try:
            self._sink.begin(emit)
            with self._as_problems():
                stop = await self._exchange(turn, prompt)
                if turn.owes_reply:
                    # Codex stores a steer that comes as the turn ends, and asks the model nothing.
                    turn.completed, turn.owes_reply = asyncio.Future(), False
                    stop = await self._exchange(turn, _ANSWER_STEER)
                return stop
        finally:
            self._connection.withdraw()
            if not turn.completed.done():
                await self._interrupt(turn)
            self._sink.end(turn.translator.finish())
            self._turn = self._steer_id = None

    async def steer(self, text: str) -> bool:
        if (turn := self._turn) is None:
            return False
        await turn.under_way.wait()
        self._steer_id = str(uuid.uuid4())
        params = {
            "threadId": self.id,
            "expectedTurnId": turn.id,
            "clientUserMessageId": self._steer_id,
            "input": [{"type": "text", "text": encodable(text)}],
        }
        try:
            await self._connection.request("turn/steer", params)
        except Rejected:
            self._steer_id = None
            # The refusal of a turn that has just ended can come before the notice of that.
            await asyncio.wait([turn.completed], timeout=_GRACE_SECONDS)
            return turn.completed.done()
        turn.owes_reply |= self._steer_id is not None
        return True

    async def close(self) -> None:
        self._usable = False
        await self._connection.close()

    async def _exchange(self, turn: _Turn, prompt: str) -> StopReason:
        await self._connection.request("turn/start", self._start(prompt))
        self._images = ()
        outcomes: list[asyncio.Future[Any]] = [turn.completed, turn.error]
        await asyncio.wait(outcomes, return_when=asyncio.FIRST_COMPLETED)
        if turn.error.done():
            raise turn.error.result()
        await self._approvals.edits_applied()
        return self._stop(turn)

    def _start(self, prompt: str) -> Message:
        urls = (f"data:{image.media_type};base64,{image.base64}" for image in self._images)
        images = [{"type": "image", "url": url} for url in urls]
        return {
            "threadId": self.id,
            "input": [{"type": "text", "text": encodable(prompt)}, *images],
            "effort": self._spec.effort,
            # With no environment to work in, the tools that Codex still lists do nothing.
            "environments": None if self._spec.tools is None else [],
            "outputSchema": strict_schema(self._spec.schema),
        }

    def _stop(self, turn: _Turn) -> StopReason:
        ended = turn.completed.result()
        if error := ended.get("error"):
            if "max_output_tokens" in error["message"]:
                return "token-limit"
            raise self._quota.limit(error) or self._errors.reported(error)
        if ended["status"] != "completed":
            raise self._errors.failed(f"stopped the turn early: {clause(ended['status'])}")
        if turn.unanswered:
            raise self._errors.left_unanswered()
        # Only the last message follows the schema. Commentary may come before it.
        wants_json = self._spec.schema is not None
        if wants_json and (value := json_in(turn.translator.last_message)) is not None:
            turn.emit(StructuredOutput(value))
        return "completed"

    async def _interrupt(self, turn: _Turn) -> None:
        """Interrupt the turn, so that Codex records that and reports its usage."""
        self._usable = False
        if self._spec.permission == "full":
            # It may have started something that it will no longer report.
            self._activity_log.mark_unobserved()
        if turn.id is None:
            return
        thread = {"threadId": self.id}
        with contextlib.suppress(Problem, Rejected, TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS):
                await self._connection.request("turn/interrupt", thread | {"turnId": turn.id})
                # An interrupt leaves running commands as background terminals.
                await self._connection.request("thread/backgroundTerminals/clean", thread)
        self._sink.deliver([self._meter.uncounted()])

    @contextlib.contextmanager
    def _as_problems(self) -> Iterator[None]:
        try:
            yield
        except Rejected as error:
            raise self._errors.failed(f"refused a request: {clause(str(error))}") from error
        except MALFORMED as error:
            raise self._errors.failed("sent a reply that does not follow its protocol") from error

    async def _asked(self, method: str, params: Message) -> Message | None:
        # At full permission, sub-agents keep running between turns.
        if self._spec.permission == "full":
            return await self._approvals.answer(method, params)
        if (turn := self._turn) is None:
            return None  # Nobody can approve.
        turn.unanswered = {task for task in turn.unanswered if task and not task.done()}
        turn.unanswered.add(handler := asyncio.current_task())
        try:
            return await self._approvals.answer(method, params)
        finally:
            if not (handler and handler.cancelling()):
                turn.unanswered.discard(handler)

    def _notified(self, method: str, params: Message) -> None:
        turn, own = self._turn, params.get("threadId") == self.id
        self._approvals.observe(method, params)
        report(self._activity_log, self._spec, method, params)
        if method in ("warning", "configWarning"):
            self._warn(params.get("message") or params["summary"])
        elif method == "thread/tokenUsage/updated":
            self._count(params, own=own)
        elif method == "account/rateLimits/updated":
            self._quota.read(params.get("rateLimits"), self._host.quota)
        elif turn is None:
            return
        elif method.startswith("item/"):
            if own and method == "item/started":
                self._item_started(turn, params["item"])
            self._sink.deliver(turn.translator.translate(method, params, own=own))
        elif own:
            self._follow(turn, method, params)

    def _item_started(self, turn: _Turn, item: Message) -> None:
        turn.under_way.set()
        if self._steer_id is None:
            turn.owes_reply &= item["type"] == "userMessage"
        elif item.get("clientId") == self._steer_id:
            self._steer_id, turn.owes_reply = None, True
            # The steer may have cut off a request, whose usage Codex does not give.
            self._sink.deliver([*turn.translator.finish(), self._meter.uncounted(), Steered()])
            turn.translator.forget_reply()

    def _warn(self, text: str) -> None:
        if not any(part in text for part in self._ignored_warnings):
            self._sink.note(text)
            if _SHOWN_ONCE in text:
                self._ignored_warnings.append(_SHOWN_ONCE)

    def _follow(self, turn: _Turn, method: str, params: Message) -> None:
        if method == "turn/started":
            turn.id = params["turn"]["id"]
        elif method == "turn/completed" and not turn.completed.done():
            turn.completed.set_result(params.get("turn") or {})
        elif method == "model/rerouted":
            self._meter.served_model = encodable(params["toModel"])
        elif method == "error" and params["willRetry"]:
            problem = self._quota.limit(params["error"]) or self._errors.reported(params["error"])
            if isinstance(problem, LimitReached):
                try:
                    self._host.quota.met(problem)
                except LimitReached as limit:
                    self._fail(limit)
                    return
            # Codex has already tried to renew the login, so more retries cannot fix it.
            if problem.reason == "AUTH_FAILED":
                self._fail(problem)
            else:
                self._sink.deliver([*turn.translator.restart(), Retrying(problem.message)])
                if kind_of(params["error"]) == ("responseStreamDisconnected", None):
                    self._sink.deliver([self._meter.uncounted()])

    def _count(self, params: Message, *, own: bool) -> None:
        # A sub-agent may use another model, at another price.
        spent = self._meter.spent(params["threadId"], params["tokenUsage"], priced=own)
        # On a resume, Codex repeats the last report of an earlier turn.
        current = self._turn is not None and params["turnId"] == self._turn.id
        if spent and (current or (self.id and not own)):
            self._sink.deliver([spent])

    def _fail(self, error: Exception) -> None:
        if self._turn and not self._turn.error.done():
            self._turn.error.set_result(error)

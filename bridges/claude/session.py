"""One conversation with a running Claude Code."""

import asyncio
import contextlib
import re
import uuid
from typing import Any

from routedeck.bridges.agents import known_agents
from routedeck.bridges.claude.control import ControlChannel, ToolCall
from routedeck.bridges.claude.errors import ErrorMapper
from routedeck.bridges.claude.events import EventTranslator
from routedeck.bridges.claude.gate import BEFORE, Gate, hook_decision
from routedeck.bridges.claude.launch import Launch
from routedeck.bridges.claude.modes import obstacle
from routedeck.bridges.claude.quota import QuotaReader
from routedeck.bridges.claude.usage import UsageMeter
from routedeck.bridges.common.errors import clause
from routedeck.bridges.common.json_lines import JsonLines, Message
from routedeck.bridges.common.update_sink import UpdateSink
from routedeck.core.base.errors import Problem
from routedeck.core.base.processes import ChildProcess
from routedeck.core.model.backend import (
    REFUSED,
    Consent,
    Emit,
    LimitReached,
    SessionHost,
    SessionSpec,
    Steered,
    StopReason,
    StructuredOutput,
)
from routedeck.core.text.terminal_safe import encodable

_GRACE_SECONDS = 1.0


class ClaudeSession:
    def __init__(
        self,
        session_id: str,
        child: ChildProcess,
        spec: SessionSpec,
        host: SessionHost,
        errors: ErrorMapper,
    ) -> None:
        self.id = session_id
        self._child, self._spec, self._host, self._errors = child, spec, host, errors
        self._images = spec.images
        self._last_401: int | None = None
        self._takes_steers = False
        self._under_way = asyncio.Event()
        """Set once the last message is in the conversation. A steer would overtake it before."""
        self._steer_id: str | None = None
        """Of the steer that was sent and has not started."""
        self._meter = UsageMeter()
        self._quota = QuotaReader(errors)
        self._translator = EventTranslator(self._meter)
        self._sink = UpdateSink(on_error=self._fail)
        self._result: asyncio.Future[Message] = asyncio.Future()
        self._error: asyncio.Future[Exception] = asyncio.Future()
        self._lines = JsonLines(
            child,
            is_message=lambda message: isinstance(message.get("type"), str),
            on_noise=self._sink.note,
            on_oversize=lambda: self._fail(errors.oversize()),
        )
        self._gate = Gate(spec, host)
        self._control = ControlChannel(self._lines, self._decide, self._on_hook)
        self._reading = asyncio.create_task(self._read())

    @property
    def alive(self) -> bool:
        return not self._error.done() and self._child.returncode is None

    async def begin(self, launch: Launch) -> None:
        """Check the program's version and effective settings, before any prompt."""
        self._gate.env |= launch.env
        added = launch.instructions
        extra = {"appendSystemPrompt": encodable(added)} if added else {}
        greeting = await self._request("initialize", hooks=self._gate.hooks, **extra)
        oldest = known_agents()["claude"].oldest
        if _numbers(str(greeting.get("claude_code_version"))) < _numbers(oldest):
            raise self._errors.too_old(oldest)
        self._logged_in_as(greeting.get("account"))

        settings = await self._request("get_settings")
        self._gate.check_settings(greeting, settings)
        if why := obstacle(launch.mode, settings.get("effective")):
            raise self._errors.not_enforced(self._spec.permission, why)
        match self._spec.effort, settings:
            case None, _:
                pass
            case effort, {"applied": {"effort": applied}} if applied == effort:
                pass
            case effort, _:
                raise self._errors.unsupported(f"would not use the effort {effort} on this model")

    async def turn(self, prompt: str, emit: Emit) -> StopReason:
        self._result, self._translator = asyncio.Future(), EventTranslator(self._meter)
        self._under_way.clear()
        try:
            self._sink.begin(emit)
            if not self._error.done():
                await self._control.send(self._user_message(prompt))
            return self._stop(await self._outcome(self._result))
        finally:
            self._control.withdraw()
            if not self._result.done():
                await self._interrupt()
            self._sink.end(self._translator.finish())

    async def steer(self, text: str) -> bool:
        """Sends it with the priority `now`, which cuts off the reply or the tool under way."""
        await self._under_way.wait()
        if self._takes_steers and not self._result.done():
            self._under_way.clear()
            self._steer_id = str(uuid.uuid4())
            urgent = {"priority": "now", "uuid": self._steer_id}
            await self._control.send(self._user_message(text) | urgent)
        return self._takes_steers

    async def close(self) -> None:
        self._fail(self._errors.failed("was closed"))
        self._reading.cancel()
        self._control.withdraw()
        await self._lines.close()

    def _logged_in_as(self, account: Any) -> None:
        match account:
            case {"tokenSource": "claude.ai", "apiKeySource": str(key)} if key != "none":
                self._sink.note(f"The key from {key} is used, and not your subscription.")
            case {"apiKeySource": str(key)} if key != "none":
                pass
            case {"subscriptionType": str()} | {"tokenSource": "CLAUDE_CODE_OAUTH_TOKEN"}:
                self._meter.subscription = True

    def _user_message(self, prompt: str) -> Message:
        content: list[Message] = []
        for image in self._images:
            source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
            content.append({"type": "image", "source": source})
        self._images = ()
        content.append({"type": "text", "text": encodable(prompt)})
        message = {"role": "user", "content": content}
        # This flag keeps a prompt's /commands and @files as text.
        return {"type": "user", "message": message, "client_composed": True}

    def _stop(self, result: Message) -> StopReason:
        if self._translator.error == "max_output_tokens":
            return "token-limit"
        # A failed model call has the subtype "success" too.
        if result.get("is_error") or result.get("subtype") != "success":
            error = _error_text(result), self._translator.error, result.get("api_error_status")
            raise self._quota.limit(*error) or self._errors.reported(*error)
        if (reason := result.get("terminal_reason")) not in (None, "completed"):
            raise self._errors.failed(f"stopped the turn early: {clause(str(reason))}")
        return "completed"

    async def _request(self, subtype: str, **arguments: Any) -> Message:
        match await self._outcome(await self._control.ask(subtype, **arguments)):
            case {"subtype": "success", "response": dict(response)}:
                return response
            case other:
                raise self._errors.failed(f"refused {subtype}: {clause(str(other.get('error')))}")

    async def _outcome(self, awaited: asyncio.Future[Message]) -> Message:
        outcomes: list[asyncio.Future[Any]] = [awaited, self._error]
        await asyncio.wait(outcomes, return_when=asyncio.FIRST_COMPLETED)
        if self._error.done():
            raise self._error.result()
        return awaited.result()

    async def _interrupt(self) -> None:
        """Let it stop its tools and report its usage. The session cannot be used afterwards."""
        self._fail(self._errors.failed("was interrupted"))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS):
                await self._control.ask("interrupt")
                endings: list[asyncio.Future[Any]] = [self._result, self._reading]
                await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)

    async def _read(self) -> None:
        try:
            while message := await self._lines.receive():
                self._control.handle(message)
                self._received(message)
            self._fail(await self._errors.exited(self._child))
        except Exception as error:  # otherwise the turn would hang
            self._fail(error)

    def _received(self, message: Message) -> None:
        self._gate.check_message(message)
        if not self._sink.in_turn or self._result.done():
            # For example at the start, when it cannot find the session to resume.
            if message["type"] == "result" and message.get("is_error"):
                self._fail(self._not_started(_error_text(message)))
            return
        self._sink.publish(self._translator.translate(message))
        try:
            self._quota.read(message, self._host.quota)
        except LimitReached as limit:
            self._fail(limit)
        self._follow_steer(message)
        match message:
            case {"type": "result"} if self._steer_id and not self._error.done():
                pass  # It ends what the steer cut off. The steer gets a result of its own.
            case {"type": "result"}:
                if (value := message.get("structured_output")) is not None:
                    self._sink.publish([StructuredOutput(value)])
                self._result.set_result(message)
            # It would retry for three minutes. Allow one retry, which may use a renewed login.
            case {"subtype": "api_retry", "error_status": 401, "attempt": int(attempt)}:
                if attempt - 1 == self._last_401:
                    self._fail(self._errors.not_logged_in("the endpoint answered 401"))
                self._last_401 = attempt

    def _follow_steer(self, message: Message) -> None:
        match message:
            case {"type": "system", "subtype": "init"}:
                self._takes_steers = "msg_lifecycle_v1" in str(message.get("capabilities"))
                if not self._steer_id:
                    self._under_way.set()
            case {"type": "stream_event"} if not self._steer_id:
                self._under_way.set()
            case {"type": "command_lifecycle", "command_uuid": name, "state": state} if (
                name == self._steer_id and state != "queued"
            ):
                self._steer_id = None
                if state == "started":
                    self._sink.publish([*self._translator.finish(), Steered()])
                    self._translator = EventTranslator(self._meter)
                else:
                    self._fail(self._errors.failed(f"did not take a steer: {clause(str(state))}"))

    def _not_started(self, error_text: str) -> Problem:
        if self._spec.resume:
            return self._errors.session_lost(clause(error_text))
        return self._errors.reported(error_text, None, None)

    async def _decide(self, call: ToolCall) -> dict[str, Any] | Consent:
        if self._sink.in_turn and self.alive:
            try:
                return await self._gate.decide(call)
            except Exception as error:
                self._fail(error)
        return REFUSED

    async def _on_hook(self, event: str, call: ToolCall) -> Message:
        if self._sink.in_turn and self.alive:
            try:
                return await self._gate.on_hook(event, call)
            except Exception as error:
                self._fail(error)
        return hook_decision("deny", "The turn is over.") if event == BEFORE else {}

    def _fail(self, error: Exception) -> None:
        if not self._error.done():
            self._error.set_result(error)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]


def _error_text(result: Message) -> str:
    match result:
        case {"errors": [str(text), *_]} | {"result": str(text)} if text:
            return text
    return str(result.get("subtype"))

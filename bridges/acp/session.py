"""One conversation with a running ACP agent."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

from acp import RequestError, schema
from acp.connection import Connection
from pydantic import ValidationError

from routedeck.bridges.acp import approvals, opencode_api, prompts
from routedeck.bridges.acp.errors import ErrorMapper, is_token_limit
from routedeck.bridges.acp.events import EventTranslator, ToolCall
from routedeck.bridges.acp.handshake import Handshake
from routedeck.bridges.acp.instructions import missing_instructions
from routedeck.bridges.acp.launch import Launch
from routedeck.bridges.acp.retries import Retries
from routedeck.bridges.acp.transport import PipeTransport, is_rpc
from routedeck.bridges.acp.turn_tasks import TurnTasks
from routedeck.bridges.acp.usage import UsageMeter, is_subscribed
from routedeck.bridges.common.update_sink import UpdateSink
from routedeck.core.base.processes import ChildProcess
from routedeck.core.model.backend import (
    Emit,
    SessionHost,
    SessionSpec,
    StopReason,
    StructuredOutput,
)

_GRACE_SECONDS = 1.0
_STOPS: dict[str, StopReason] = {
    "end_turn": "completed",
    "max_tokens": "token-limit",
    "max_turn_requests": "token-limit",
}


class AcpSession:
    def __init__(
        self,
        child: ChildProcess,
        launch: Launch,
        spec: SessionSpec,
        host: SessionHost,
        work: TurnTasks,
        resources: contextlib.AsyncExitStack,
    ) -> None:
        """`resources` are released when the session closes."""
        self.id: str | None = None
        self._child = child
        self._launch = launch
        self._spec = spec
        self._host = host
        self._work = work
        self._resources = resources
        settings = launch.settings
        self._errors = errors = ErrorMapper(settings.agent_name, settings.login_hint)
        self._meter = UsageMeter(
            complete=settings.usage_is_complete,
            resumed=spec.resume is not None,
            subscription=is_subscribed(settings, launch.env),
        )
        self._translator = EventTranslator(self._meter, work.edits, self._call_ended)
        self._retries = Retries()
        self._instructions = ""
        self._first = True
        awaited = (settings.loaded_notice, settings.ready_notice)
        self._notices = {notice: asyncio.Event() for notice in awaited if notice}
        self._sink = UpdateSink(on_error=self._fail)
        self._prompting: asyncio.Task[Any] | None = None
        self._error: asyncio.Future[Exception] = asyncio.Future()
        self._closed = False
        transport = PipeTransport(
            child,
            is_message=is_rpc,
            on_noise=self._sink.note,
            on_oversize=lambda: self._fail(errors.oversize()),
        )
        self._connection = Connection(self._handle, transport)

    @property
    def alive(self) -> bool:
        busy = self._prompting is not None and not self._prompting.done()
        return not (self._closed or busy) and self._child.returncode is None

    async def begin(self, timeout: float) -> None:
        launch = self._launch
        handshake = Handshake(self._connection.send_request, self._spec, launch, self._errors)
        try:
            async with self._as_problems(), asyncio.timeout(timeout):
                self._instructions = await missing_instructions(launch, self._spec, self._host)
                await self._until(launch.settings.loaded_notice)
                self.id = await handshake.run()
                await self._until(launch.settings.ready_notice if launch.servers else None)
        except TimeoutError:
            raise self._errors.silent(self._child, timeout) from None

    async def turn(self, prompt: str, emit: Emit) -> StopReason:
        self._error, self._retries = asyncio.Future(), Retries()
        try:
            self._sink.begin(emit)
            async with self._as_problems():
                reason = await self._prompt(prompt)
        finally:
            self._sink.end(self._translator.finish())
        if reason not in _STOPS:
            raise self._errors.failed(f"stopped the turn early: {reason}")
        return _STOPS[reason]

    async def close(self) -> None:
        self._closed = True
        await self._child.end()
        await self._connection.close()
        await self._resources.aclose()

    async def _until(self, notice: str | None) -> None:
        if notice is None:
            return
        came = self._notices[notice]
        waits = [asyncio.create_task(wait) for wait in (came.wait(), self._child.exited())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        if not came.is_set():
            raise ConnectionError

    async def _prompt(self, prompt: str) -> str:
        self._work.begin(on_error=self._fail)
        self._prompting = prompting = asyncio.create_task(self._exchange(prompt))
        # Retrieve the exception: an interrupted turn never does, and asyncio would log that.
        prompting.add_done_callback(lambda task: task.cancelled() or task.exception())
        outcomes: list[asyncio.Future[Any]] = [prompting, self._error]
        try:
            await asyncio.wait(outcomes, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._work.end()
            if not prompting.done():
                await self._interrupt(prompting)
        if self._error.done():
            raise self._error.result()
        return prompting.result()

    async def _exchange(self, prompt: str) -> str:
        first, self._first = self._first, False
        if first and self._instructions:
            prompt = f"{self._instructions}\n\nThe task:\n\n{prompt}"
        content = prompts.blocks(prompt, self._spec, first=first, outside=self._launch.mode.outside)
        params: dict[str, Any] = {"sessionId": self.id, "prompt": content}
        keys = self._launch.settings.schema_meta if self._spec.schema is not None else None
        if keys:
            params["_meta"] = {keys[0]: self._spec.schema}
        try:
            result = await self._connection.send_request("session/prompt", params)
        except RequestError as error:
            if is_token_limit(error):
                return "max_tokens"
            raise
        reply = schema.PromptResponse.model_validate(result)
        with contextlib.suppress(ValidationError):  # `usage` here is not part of the protocol
            if spent := self._meter.closing(result.get("usage"), reply.field_meta):
                self._sink.publish([spent])
        if keys and (value := (reply.field_meta or {}).get(keys[1])) is not None:
            self._sink.publish([StructuredOutput(value)])
        if reply.stop_reason == "end_turn" and await self._hides_token_limit():
            return "max_tokens"
        return reply.stop_reason

    async def _hides_token_limit(self) -> bool:
        launch = self._launch
        if launch.settings.password_env != opencode_api.PASSWORD_VARIABLE or self.id is None:
            return False
        met = await asyncio.to_thread(
            opencode_api.met_token_limit, self._child, launch.env, self.id
        )
        if met is None:
            self._sink.note("opencode did not say whether its reply met the token limit.")
        return bool(met)

    async def _interrupt(self, prompting: asyncio.Task[str]) -> None:
        """Cancel the prompt, and give the agent time to stop its tools and report its usage."""
        with contextlib.suppress(ConnectionError, TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS):
                await self._connection.send_notification("session/cancel", {"sessionId": self.id})
                await asyncio.wait([prompting])

    @contextlib.asynccontextmanager
    async def _as_problems(self) -> AsyncIterator[None]:
        try:
            yield
        except RequestError as error:
            raise self._errors.reported(error) from error
        except ValidationError as error:
            raise self._errors.failed("sent a reply that is not valid ACP") from error
        except ConnectionError as error:
            raise await self._errors.exited(self._child) from error

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Any:
        if is_notification:
            if method in self._notices:
                self._notices[method].set()
            self._notified(method, params)
            return None
        if method == "session/request_permission":
            return await self._decide(schema.RequestPermissionRequest.model_validate(params))
        if method == approvals.GATE_METHOD:
            return approvals.gate(params)
        raise RequestError.method_not_found(method)

    def _notified(self, method: str, params: Any) -> None:
        match params:
            case {"sessionId": session, "update": dict(update)}:
                # Another session's updates are a sub-agent's: count their usage, but not their
                # text.
                ours = method == "session/update" and self.id in (None, session)
                if session == self.id:
                    self._sink.publish(self._retries.updates(update, params.get("_meta")))
                try:
                    self._sink.publish(self._meter.per_call(update))
                    self._sink.publish(self._translator.translate(update) if ours else ())
                except ValidationError:
                    self._sink.note(f"Skipped a malformed {update.get('sessionUpdate')}.")
                if not self._sink.in_turn:
                    self._sink.publish(self._translator.finish())

    def _call_ended(self, call: ToolCall) -> None:
        # A session that is being loaded repeats the calls of earlier turns.
        if self._sink.in_turn and (names := call.written):
            self._host.activity.ended(call.state.tool_call_id)
            if call.state.status == "completed":
                self._host.activity.saw_write([self._spec.cwd / name for name in names])

    async def _decide(self, request: schema.RequestPermissionRequest) -> dict[str, Any]:
        call = self._translator.call(request.tool_call)
        provided = self._launch.mode.lent_tools is not None
        allow = await self._work.do(
            lambda: approvals.is_allowed(call, self._spec, self._host, our_tools=provided)
        )
        if not allow:
            self._sink.note(f"Refused permission for {call.name} {call.target}".strip())
        return approvals.answer(() if allow is None else request.options, allow=bool(allow))

    def _fail(self, error: Exception) -> None:
        if not self._error.done():
            self._error.set_result(error)

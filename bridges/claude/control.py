"""The control requests that Claude Code and routedeck exchange alongside the message stream."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from routedeck.bridges.common.json_lines import JsonLines, Message
from routedeck.core.model.backend import Consent


class ToolCall(NamedTuple):
    id: str
    tool: str
    arguments: dict[str, Any]


Decide = Callable[[ToolCall], Awaitable[dict[str, Any] | Consent]]
"""Returns the arguments that the call may run with, or its refusal."""
OnHook = Callable[[str, ToolCall], Awaitable[Message]]


class ControlChannel:
    def __init__(self, lines: JsonLines, decide: Decide, on_hook: OnHook) -> None:
        self._lines = lines
        self._decide = decide
        self._on_hook = on_hook
        self._numbers = itertools.count()
        self._asked: dict[str, asyncio.Future[Message]] = {}
        self._answering: dict[str, asyncio.Task[None]] = {}

    async def send(self, message: Message) -> None:
        # The reader of its output reports that it has exited, and why.
        with contextlib.suppress(ConnectionError):
            await self._lines.send(message)

    async def ask(self, subtype: str, **arguments: Any) -> asyncio.Future[Message]:
        """Send a request. The future is its response, which may be an error."""
        key = f"routedeck-{next(self._numbers)}"
        self._asked[key] = response = asyncio.Future[Message]()
        request = {"subtype": subtype, **arguments}
        await self.send({"type": "control_request", "request_id": key, "request": request})
        return response

    def handle(self, message: Message) -> None:
        match message:
            case {"type": "control_response", "response": {"request_id": str(key)} as response}:
                if waiting := self._asked.pop(key, None):
                    waiting.set_result(response)
            case {"type": "control_request", "request_id": str(key)}:
                # Answer in a task, so that messages are still read while an approval is pending.
                task = asyncio.create_task(self._answer(key, message.get("request")))
                self._answering[key] = task
                task.add_done_callback(lambda _: self._answering.pop(key, None))
            case {"type": "control_cancel_request", "request_id": str(key)}:
                if key in self._answering:
                    self._answering[key].cancel()

    def withdraw(self) -> None:
        """Cancel the pending approval requests."""
        for task in self._answering.values():
            task.cancel()

    async def _answer(self, key: str, request: Any) -> None:
        response: Message
        match request:
            case {"subtype": "can_use_tool", "tool_name": str(tool), "input": dict(arguments)}:
                call = ToolCall(str(request.get("tool_use_id")), tool, arguments)
                if isinstance(allowed := await self._decide(call), Consent):
                    decision: Message = {"behavior": "deny", "message": allowed.refusal}
                else:
                    # Never with the rules that it suggests: it would save them in the settings.
                    decision = {"behavior": "allow", "updatedInput": allowed}
                response = {"subtype": "success", "response": decision}
            case {
                "subtype": "hook_callback",
                "callback_id": str(event),
                "input": {"tool_name": str(tool), "tool_input": dict(arguments)},
            }:
                call = ToolCall(str(request.get("tool_use_id")), tool, arguments)
                response = {"subtype": "success", "response": await self._on_hook(event, call)}
            case _:
                response = {"subtype": "error", "error": "routedeck does not know this request."}
        await self.send({"type": "control_response", "response": {"request_id": key, **response}})

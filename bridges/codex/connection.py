"""Codex's requests, replies and notifications: JSON-RPC without the version field."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable
from typing import Any

from routedeck.bridges.common.errors import ProgramErrors
from routedeck.bridges.common.json_lines import JsonLines, Message
from routedeck.core.base.processes import ChildProcess

METHOD_NOT_FOUND = -32601
MALFORMED = (LookupError, TypeError, AttributeError, ValueError)
"""The exceptions raised by reading a malformed message."""


class Rejected(Exception):
    """Codex answered a request with an error."""


class Connection:
    def __init__(
        self,
        child: ChildProcess,
        errors: ProgramErrors,
        *,
        on_notification: Callable[[str, Message], None],
        on_request: Callable[[str, Message], Awaitable[Message | None]],
        on_noise: Callable[[str], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self._child = child
        self._errors = errors
        self._on_notification = on_notification
        self._on_request = on_request
        self._on_noise = on_noise
        self._on_error = on_error
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._answering: dict[int | str, asyncio.Task[None]] = {}
        self._exit: Exception | None = None
        self._lines = JsonLines(
            child,
            is_message=_is_message,
            on_noise=on_noise,
            on_oversize=lambda: self._fail(errors.oversize()),
        )
        self._reading = asyncio.create_task(self._read())

    async def request(self, method: str, params: Message) -> Any:
        if self._exit:
            raise self._exit
        number = next(self._ids)
        reply = self._replies[number] = asyncio.Future[Any]()
        try:
            await self._send({"id": number, "method": method, "params": params})
            return await reply
        finally:
            del self._replies[number]

    async def notify(self, method: str) -> None:
        await self._send({"method": method})

    def withdraw(self) -> None:
        """Cancel the handling of every request from Codex, including pending approvals."""
        for task in self._answering.values():
            task.cancel()

    async def close(self) -> None:
        self.withdraw()
        await self._lines.close()
        await asyncio.wait([self._reading, *self._answering.values()])

    async def _send(self, message: Message) -> None:
        try:
            await self._lines.send(message)
        except ConnectionError:
            self._fail(await self._errors.exited(self._child))

    async def _read(self) -> None:
        while message := await self._lines.receive():
            try:
                self._dispatch(message)
            except MALFORMED:
                self._on_noise(f"Skipped a malformed {message.get('method', 'reply')}.")
        self._exit = await self._errors.exited(self._child)
        self._fail(self._exit)

    def _dispatch(self, message: Message) -> None:
        method, params, number = message.get("method"), message.get("params"), message.get("id")
        if method is None:
            reply = self._replies.get(message["id"])
            if reply is None or reply.done():
                return
            if (error := message.get("error")) is not None:
                reply.set_exception(
                    Rejected(error.get("message") if isinstance(error, dict) else error)
                )
            else:
                reply.set_result(message.get("result"))
        elif number is not None:
            task = asyncio.create_task(self._answer(number, method, params or {}))
            self._answering[number] = task
            task.add_done_callback(lambda _: self._answering.pop(number, None))
        elif method == "serverRequest/resolved":
            if abandoned := self._answering.get(message["params"]["requestId"]):
                abandoned.cancel()
        else:
            self._on_notification(method, params or {})

    async def _answer(self, number: int | str, method: str, params: Message) -> None:
        reply: Message = {"error": {"code": METHOD_NOT_FOUND, "message": f"No {method} here."}}
        try:
            if (result := await self._on_request(method, params)) is not None:
                reply = {"result": result}
        except MALFORMED:
            self._on_noise(f"Refused a malformed {method}.")
        except Exception as error:
            self._on_error(error)
        finally:
            # Reply even when cancelled, or Codex would hang. It treats an error as a refusal.
            with contextlib.suppress(ConnectionError):
                await self._lines.send({"id": number, **reply})

    def _fail(self, error: Exception) -> None:
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(error)
        self._on_error(error)


def _is_message(message: Message) -> bool:
    is_reply = "id" in message and ("result" in message or "error" in message)
    return is_reply or isinstance(message.get("method"), str)

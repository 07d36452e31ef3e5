"""JSON-RPC messages over an agent's pipes.

The library's own transport answers log text with parse errors and has no bound on a line.
"""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from routedeck.core.processes import Child

_NOISE_KEPT = 2000


class PipeTransport:
    def __init__(
        self, child: Child, *, on_noise: Callable[[str], None], on_oversize: Callable[[], None]
    ) -> None:
        self._child = child
        self._on_noise = on_noise
        self._on_oversize = on_oversize

    async def send(self, message: dict[str, Any]) -> None:
        self._child.stdin.write(json.dumps(message).encode() + b"\n")
        await self._child.stdin.drain()

    async def receive(self) -> dict[str, Any] | None:
        while True:
            # The library handles each message in a task. Letting it run first keeps the order,
            # and keeps a flood from starving other sessions.
            await asyncio.sleep(0)
            if not (line := await self._line()):
                return None
            text = line.decode(errors="replace").strip()
            if message := _message(text):
                return message
            if text:
                self._on_noise(text[:_NOISE_KEPT])

    async def close(self) -> None:
        """The pipes close when the process is ended."""

    async def _line(self) -> bytes:
        """The next line within the limit, or nothing at the end of the stream."""
        stream, skipping = self._child.stdout, False
        while True:
            try:
                line = await stream.readuntil()
            except asyncio.IncompleteReadError as end:
                return b"" if skipping else end.partial
            except asyncio.LimitOverrunError as overrun:
                await stream.readexactly(overrun.consumed)
                if not skipping:
                    self._on_oversize()
                skipping = True
                continue
            if not skipping:
                return line
            skipping = False


def _message(text: str) -> dict[str, Any] | None:
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        return None
    if not isinstance(error := message.get("error", {}), dict):
        message["error"] = {"message": str(error)}
    return message

"""Reads and writes one JSON object per line over an agent program's pipes."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from routedeck.core.base.processes import ChildProcess
from routedeck.core.model.backend import TextDelta
from routedeck.core.text.redaction import SECRET_CHARACTERS
from routedeck.core.text.terminal_safe import encodable

Message = dict[str, Any]
_NOISE_KEPT = 2000


class JsonLines:
    """Received strings may contain lone surrogates: see `SurrogateBuffer` and `encodable`."""

    def __init__(
        self,
        child: ChildProcess,
        *,
        is_message: Callable[[Message], bool],
        on_noise: Callable[[str], None],
        on_oversize: Callable[[], None],
    ) -> None:
        self._child = child
        self._is_message = is_message
        self._on_noise = on_noise
        self._on_oversize = on_oversize
        self._watching = asyncio.create_task(self._end_after_exit())

    async def send(self, message: Message) -> None:
        """Sends a message. Raises `ConnectionError` if the program has exited."""
        self._child.stdin.write(json.dumps(message).encode() + b"\n")
        await self._child.stdin.drain()

    async def receive(self) -> Message | None:
        """The next message, or None once the program has exited and all its output is read."""
        while True:
            # Yield, so that the last message's tasks run first and no other session is starved.
            await asyncio.sleep(0)
            if not (line := await self._line()):
                return None
            text = line.decode(errors="replace").strip()
            try:
                message = json.loads(text)
            except (ValueError, RecursionError):
                message = None
            if isinstance(message, dict) and self._is_message(message):
                return message
            if len(text) > _NOISE_KEPT:
                # Drop a cut-off word: part of a key would not be recognised and masked.
                text = f"{text[:_NOISE_KEPT].rstrip(SECRET_CHARACTERS)}…"
            if text:
                self._on_noise(text)

    async def close(self) -> None:
        """End the program and its descendants."""
        self._watching.cancel()
        await self._child.end()

    async def _end_after_exit(self) -> None:
        # Its descendants may hold the pipes open, so the exit would give no end of file.
        await self._child.exited()
        await self._child.end()

    async def _line(self) -> bytes:
        """The next line within the length limit. Empty at the end of the stream."""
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


class SurrogateBuffer:
    """Rejoins surrogate pairs in streamed text, which an agent may split between two pieces."""

    def __init__(self) -> None:
        self._half = {False: "", True: ""}

    def add(self, text: str, *, thought: bool = False) -> list[TextDelta]:
        text = self._half[thought] + text
        cut = len(text) - ("\ud800" <= text[-1:] <= "\udbff")
        self._half[thought] = text[cut:]
        return [TextDelta(encodable(text[:cut]), thought)] if cut else []

    def finish(self) -> list[TextDelta]:
        """Flushes the buffered text at the end of a turn."""
        held, self._half = self._half, dict.fromkeys(self._half, "")
        return [TextDelta(encodable(half), thought) for thought, half in held.items() if half]

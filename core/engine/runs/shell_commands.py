"""Runs one of the project's own shell commands, and keeps both ends of its output."""

import asyncio
import codecs
import contextlib
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from routedeck.core.base.home import TOKEN_VARIABLE
from routedeck.core.engine.sessions.process_tracker import EngineSessionHost
from routedeck.core.text.redaction import StreamRedactor
from routedeck.core.text.terminal_safe import terminal_safe

_SHELL = "/bin/sh"
_KEPT_START, _KEPT_END = 2000, 6000
# A name on PATH or an absolute path. A relative path may be a file that the work is to create.
_PROGRAM = re.compile(r"\s*(?:cd [./]+ && )?([\w.+-]+|/[\w./+-]+)(?:\s+(?![\s(])|\s*$)")


class Place(NamedTuple):
    folder: Path
    env: Mapping[str, str]


def why_cannot_start(command: str, place: Place) -> str | None:
    """A syntax error or a missing program, as far as that is known without running anything."""

    def shell(*arguments: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [_SHELL, *arguments],
            cwd=place.folder,
            env=place.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )

    if (parsed := shell("-n", "-c", "--", command)).returncode:
        return parsed.stderr.decode(errors="replace").strip()
    first = _PROGRAM.match(command)
    if first is None or "||" in command:
        return None
    if first[1].startswith("/"):
        return None if shutil.which(first[1]) else f"{first[1]} is missing or not executable."
    missing = shell("-c", 'command -v -- "$0"', first[1]).returncode
    return f"{first[1]} is not on PATH." if missing else None


async def run_command(
    command: str, place: Place, host: EngineSessionHost, secrets: Sequence[str], seconds: float
) -> tuple[int | None, str]:
    """Its exit status, which is None if it ran out of time, and its masked output."""
    # It runs code that a child wrote, so to routedeck it is a child too.
    env = {**place.env, TOKEN_VARIABLE: host.token}
    child = await host.start([_SHELL, "-c", f"exec 2>&1\n{command}"], cwd=place.folder, env=env)
    child.stdin.close()
    redactor, kept = StreamRedactor(secrets), _Ends()
    decoder = codecs.getincrementaldecoder("utf-8")("replace")

    async def read() -> None:
        while chunk := await child.stdout.read(65536):
            kept.add(redactor.feed(decoder.decode(chunk)))

    reading, status = asyncio.create_task(read()), None
    try:
        with contextlib.suppress(TimeoutError):
            status = await asyncio.wait_for(child.exited(), seconds)
    finally:
        await child.end()
        await asyncio.wait([reading], timeout=1)
        reading.cancel()
    kept.add(redactor.flush())
    return status, terminal_safe(kept.text)


class _Ends:
    """The start and the end of a long output. Test runners put their summary last."""

    def __init__(self) -> None:
        self._start = self._end = ""
        self._length = 0

    def add(self, text: str) -> None:
        room = _KEPT_START - len(self._start)
        self._start += text[:room]
        self._end = (self._end + text[room:])[-_KEPT_END:]
        self._length += len(text)

    @property
    def text(self) -> str:
        left_out = self._length - len(self._start) - len(self._end)
        gap = f"\n[… {left_out:,} characters left out …]\n" if left_out else ""
        return self._start + gap + self._end

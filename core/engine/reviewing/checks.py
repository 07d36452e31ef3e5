"""Runs the operator's own commands on the work, so that a review has facts to go on."""

import asyncio
import codecs
import contextlib
from pathlib import Path

from routedeck.core.engine.callers import TOKEN_VARIABLE, Caller
from routedeck.core.engine.tracker import SessionHost
from routedeck.core.rules.verdicts import Check
from routedeck.core.text.drawable import drawable
from routedeck.core.text.redaction import StreamRedactor, secrets_in

_KEPT_START, _KEPT_END = 2000, 6000


async def run_check(
    command: str, folder: Path, host: SessionHost, caller: Caller, seconds: float
) -> Check:
    # It runs code that a child wrote, so to routedeck it is a child too.
    env = {**caller.env, TOKEN_VARIABLE: host.token}
    child = await host.start(["/bin/sh", "-c", f"exec 2>&1\n{command}"], cwd=folder, env=env)
    child.stdin.close()
    redactor, kept = StreamRedactor(secrets_in(caller.env)), _Ends()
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
    return Check(status=status, command=caller.redact(command), output=drawable(kept.text))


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
        return (
            self._start + f"\n[… {left_out:,} characters left out …]\n" * bool(left_out) + self._end
        )

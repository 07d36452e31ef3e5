"""Keeps one SSH session to a host open. All links share one thread, which saves memory."""

import asyncio
import random
import subprocess
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import cache
from typing import Protocol

import msgspec

from routedeck.bridges.hosts import ssh
from routedeck.bridges.hosts.wire import GREETING, HEARTBEAT_SECONDS, MAX_LINE, Hello, Tell
from routedeck.core.base.errors import Problem
from routedeck.core.config.settings import HostSettings

SILENT_SECONDS = 2.5 * HEARTBEAT_SECONDS
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_PAUSE_FOR_A_PERSON = 600.0
_STEADY_SECONDS = 10
_READ_BYTES = 16 * 1024
_decode = msgspec.json.Decoder(Tell).decode

Send = Callable[[bytes], object]
"""Queues a line for the host. It never blocks."""
_Process = subprocess.Popen[bytes]


class Listener(Protocol):
    def connected(self, hello: Hello, send: Send) -> None: ...
    def told(self, tell: Tell) -> None: ...
    def down(self, why: Problem, silent_seconds: float) -> None: ...


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


class _ErrorOutput(asyncio.Protocol):
    latest = b""

    def data_received(self, data: bytes) -> None:
        self.latest = (self.latest + data)[-ssh.MAX_NOISE :]


class Link:
    def __init__(
        self, name: str, settings: HostSettings, start: Callable[[], _Process], listener: Listener
    ) -> None:
        self._name, self._settings, self._start, self._listener = name, settings, start, listener
        self._process: _Process | None = None
        self._retry = asyncio.Event()
        self._closed = False
        self._heard_at = 0.0

    def open(self) -> None:
        self._running = asyncio.run_coroutine_threadsafe(self._keep_open(), _loop())

    def retry_now(self) -> None:
        _loop().call_soon_threadsafe(self._retry.set)

    def close(self) -> None:
        self._closed = True
        self.retry_now()
        if process := self._process:
            process.terminate()

    async def _keep_open(self) -> None:
        pause = _FIRST_PAUSE
        while not self._closed:
            began = self._heard_at = time.monotonic()
            try:
                with ExitStack() as stack:
                    why = await self._session(stack)
            except Problem as problem:
                why = problem
            except Exception:  # Whatever it sent, its rows must not stay as if it were up.
                why = ssh.not_understood(self._name)
            self._retry.clear()
            self._listener.down(why, time.monotonic() - self._heard_at)
            if self._heard_at - began > _STEADY_SECONDS:
                pause = _FIRST_PAUSE
            seconds = _PAUSE_FOR_A_PERSON if why.reason in ssh.NEEDS_A_PERSON else pause
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    0 if self._closed else seconds * random.uniform(0.75, 1)
                ):
                    await self._retry.wait()
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _session(self, stack: ExitStack) -> Problem:
        """Run one session to its end, and return why it ended."""
        self._process = process = await _in_a_thread(self._start)
        stack.callback(process.wait)
        stack.callback(process.kill)
        loop, output, errors = _loop(), asyncio.StreamReader(_READ_BYTES), _ErrorOutput()
        reader = asyncio.StreamReaderProtocol(output)
        stack.callback((await loop.connect_read_pipe(lambda: reader, process.stdout))[0].close)
        stack.callback((await loop.connect_read_pipe(lambda: errors, process.stderr))[0].close)
        writer, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        stack.callback(writer.close)

        def write(line: bytes) -> None:
            if not writer.is_closing():
                writer.write(line)

        greeted, noise = False, b""
        async for line in self._lines(output):
            if greeted:
                if line:
                    self._listener.told(_decode(line))
            elif greeted := GREETING in line:
                hello = ssh.read_hello(self._name, line.partition(GREETING)[2])
                self._listener.connected(hello, lambda sent: loop.call_soon_threadsafe(write, sent))
            # A shell's start-up files may print first.
            elif len(noise := noise + line + b"\n") > ssh.MAX_NOISE:
                return ssh.not_understood(self._name)
        if not greeted:
            for _ in range(25):
                await asyncio.sleep(0.02)
                if process.poll() is not None:
                    break
            printed = noise + errors.latest
            return ssh.why_not_started(self._name, self._settings, process.returncode, printed)
        ended = f"The link to {self._name} ended."
        message = ended if output.at_eof() else f"{self._name} stopped answering."
        return Problem("HOST_LINK_LOST", message, "Its work goes on. routedeck keeps reconnecting.")

    async def _lines(self, output: asyncio.StreamReader) -> AsyncIterator[bytes]:
        """Yield the host's lines until it ends or falls silent."""
        unfinished = bytearray()
        while not self._closed:
            try:
                async with asyncio.timeout(SILENT_SECONDS):
                    data = await output.read(_READ_BYTES)
            except TimeoutError:
                return
            if not data:
                return
            self._heard_at = time.monotonic()
            unfinished += data
            if len(unfinished) > MAX_LINE + len(data):
                raise ssh.not_understood(self._name)
            if b"\n" in data:
                *whole, unfinished = unfinished.split(b"\n")
                while whole:
                    yield bytes(whole.pop(0))


async def _in_a_thread(start: Callable[[], _Process]) -> _Process:
    """Starting asks this home's engine who the caller is, and that engine may be frozen."""
    started: Future[_Process] = Future()

    def run() -> None:
        try:
            started.set_result(start())
        except Exception as error:
            started.set_exception(error)

    # A daemon, unlike an executor's threads, so that quitting does not wait for it.
    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(started)

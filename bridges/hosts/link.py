"""Keeps one SSH session to a host open, from threads of its own."""

import os
import random
import select
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Protocol

import msgspec

from routedeck.bridges.hosts import ssh
from routedeck.bridges.hosts.wire import GREETING, HEARTBEAT_SECONDS, MAX_LINE, Hello, Tell
from routedeck.core.base.errors import Problem
from routedeck.core.config.settings import HostSettings

SILENT_SECONDS = 2.5 * HEARTBEAT_SECONDS
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_PAUSE_FOR_A_PERSON = 600.0
_STEADY_SECONDS = 10
_decode = msgspec.json.Decoder(Tell).decode

Send = Callable[[bytes], None]
"""Queues a line for the host. It never blocks."""


class Listener(Protocol):
    def connected(self, hello: Hello, send: Send) -> None: ...
    def told(self, tell: Tell) -> None: ...
    def down(self, why: Problem, silent_seconds: float) -> None: ...


class Link:
    def __init__(
        self,
        name: str,
        settings: HostSettings,
        start: "Callable[[], subprocess.Popen[bytes]]",
        listener: Listener,
    ) -> None:
        self._name, self._settings, self._start, self._listener = name, settings, start, listener
        self._process: subprocess.Popen[bytes] | None = None
        self._retry = threading.Event()
        self._closed = False
        self._heard_at = 0.0
        self._printed = b""

    def open(self) -> None:
        threading.Thread(target=self._keep_open, daemon=True).start()

    def retry_now(self) -> None:
        self._retry.set()

    def close(self) -> None:
        self._closed = True
        self._retry.set()
        if process := self._process:
            process.terminate()

    def _keep_open(self) -> None:
        pause = _FIRST_PAUSE
        while not self._closed:
            began = self._heard_at = time.monotonic()
            why = self._session()
            self._retry.clear()
            self._listener.down(why, time.monotonic() - self._heard_at)
            if self._heard_at - began > _STEADY_SECONDS:
                pause = _FIRST_PAUSE
            seconds = _PAUSE_FOR_A_PERSON if why.reason in ssh.NEEDS_A_PERSON else pause
            if not self._closed:
                self._retry.wait(seconds * random.uniform(0.75, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _session(self) -> Problem:
        """Run one session to its end, and return why it ended."""
        try:
            self._process = process = self._start()
        except Problem as problem:
            return problem
        outbox: SimpleQueue[bytes] = SimpleQueue()
        with process:
            try:
                return self._converse(process, outbox)
            except Problem as problem:
                return problem
            except Exception:  # Whatever it sent, its rows must not stay as if it were up.
                return ssh.not_understood(self._name)
            finally:
                outbox.put(b"")
                process.kill()

    def _converse(self, process: "subprocess.Popen[bytes]", outbox: SimpleQueue[bytes]) -> Problem:
        self._printed, noise = b"", b""
        lines = self._lines(process)
        for line in lines:
            # A shell's start-up files may print first.
            if GREETING in line:
                hello = ssh.read_hello(self._name, line.partition(GREETING)[2])
                break
            if len(noise := noise + line + b"\n") > ssh.MAX_NOISE:
                raise ssh.not_understood(self._name)
        else:
            status = None
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(0.5)
            return ssh.why_not_started(self._name, self._settings, status, noise + self._printed)
        threading.Thread(target=_write, args=[process.stdin, outbox], daemon=True).start()
        self._listener.connected(hello, outbox.put)
        for line in filter(None, lines):
            self._listener.told(_decode(line))
        silent = time.monotonic() - self._heard_at >= SILENT_SECONDS
        message = (
            f"{self._name} stopped answering." if silent else f"The link to {self._name} ended."
        )
        return Problem("HOST_LINK_LOST", message, "Its work goes on. routedeck keeps reconnecting.")

    def _lines(self, process: "subprocess.Popen[bytes]") -> Iterator[bytes]:
        """Yield the host's lines until it ends or falls silent."""
        assert process.stdout and process.stderr
        out, err = process.stdout.fileno(), process.stderr.fileno()
        poller, partial = select.poll(), bytearray()
        poller.register(out, select.POLLIN)
        poller.register(err, select.POLLIN)
        while not self._closed and (left := self._heard_at + SILENT_SECONDS - time.monotonic()) > 0:
            # What ssh says of a failure is read before the end of its output.
            for descriptor, _ in sorted(poller.poll(left * 1000), key=lambda one: one[0] == out):
                data = os.read(descriptor, 1 << 16)
                if descriptor == err:
                    self._printed = (self._printed + data)[-ssh.MAX_NOISE :]
                    if not data:
                        poller.unregister(err)
                    continue
                if not data:
                    return
                self._heard_at = time.monotonic()
                partial += data
                if len(partial) > MAX_LINE + len(data):
                    raise ssh.not_understood(self._name)
                if b"\n" in data:
                    *whole, partial = partial.split(b"\n")
                    yield from map(bytes, whole)


def _write(stream: IO[bytes], outbox: SimpleQueue[bytes]) -> None:
    with suppress(OSError, ValueError):
        while line := memoryview(outbox.get()):
            while line:
                line = line[stream.write(line) :]

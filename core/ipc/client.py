"""Sends requests to a home's engine, and starts one when there is none."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

import msgspec

from routedeck.core import VERSION
from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.home import Home
from routedeck.core.base.umask import OWN_UMASK, UMASK_VARIABLE
from routedeck.core.ipc.protocol import (
    GREETING,
    MAX_REQUEST,
    Envelope,
    Reply,
    socket_address,
    too_long,
)
from routedeck.core.model.records.base import Origin
from routedeck.core.model.requests import Request, Stop

_START_SECONDS = 30
# The only variables that the engine inherits. Keys arrive with the request that needs them.
_ENGINE_VARIABLES = ("HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "PYTHONPATH", "TMPDIR")
# glibc would reserve 64 MiB for each thread, which soon exceeds a `ulimit -v`.
_FEW_ARENAS = {"MALLOC_ARENA_MAX": "2"}

Notify = Callable[[str], None]


class Client:
    def __init__(
        self,
        home: Home,
        env: Mapping[str, str],
        engine_command: Sequence[str],
        origin: Origin | None = None,
    ) -> None:
        self._origin = origin
        self._home = home
        self._env = env
        self._engine_command = engine_command
        self._starting = threading.Lock()
        self._may_start = True

    def on_behalf_of(self, origin: Origin) -> "Client":
        return Client(self._home, self._env, self._engine_command, origin)

    def request(
        self, request: Request, notify: Notify = lambda _notice: None, *, once: str | None = None
    ) -> dict[str, Any]:
        """Sends a request and returns its result. Raises the engine's `Problem`, if any.

        `once` is an id under which the request can safely be sent again.
        """
        line = self._line(request, VERSION, once)
        while True:
            with self._connect_or_start() as stream:
                reply = self._exchange(stream, line, notify)
            if not reply.ask_successor:
                return reply.result or {}
            # The next engine is the installed version. Send none, so that an older one stays too.
            line = self._line(request, "", once)

    def request_if_running(self, request: Request) -> dict[str, Any] | None:
        """Sends a request and waits for the connection to close. None if no engine runs."""
        if stream := self._connect():
            with stream:
                result = self._exchange(
                    stream, self._line(request, ""), lambda _notice: None
                ).result
                with contextlib.suppress(ConnectionError):
                    stream.read()
                return result
        return None

    def shut_down(self) -> None:
        """Stop the engine, and keep this client's other threads from starting a new one."""
        with self._starting:
            self._may_start = False
        self.request_if_running(Stop())

    def _line(self, request: Request, version: str, once: str | None = None) -> bytes:
        env = {name: os.fsencode(value) for name, value in self._env.items() if name.isascii()}
        env[UMASK_VARIABLE] = b"%03o" % OWN_UMASK
        try:
            body = msgspec.json.encode(request)
        except UnicodeEncodeError:
            raise BadInput("INVALID_INPUT", "An argument or a path is not UTF-8 text.") from None
        envelope = Envelope(version, env, msgspec.Raw(body), self._origin, once)
        line = msgspec.json.encode(envelope) + b"\n"
        if len(line) > MAX_REQUEST:
            raise too_long()
        return line

    def _exchange(self, stream: BinaryIO, line: bytes, notify: Notify) -> Reply:
        try:
            stream.write(line)
            stream.flush()
            for answer in stream:
                reply = msgspec.json.decode(answer, type=Reply)
                if reply.notice is None:
                    reply.raise_problem()
                    return reply
                notify(reply.notice)
        except KeyboardInterrupt:
            with contextlib.suppress(OSError):
                stream.write(b"withdrawn\n")
                stream.flush()
            raise
        except (ConnectionError, msgspec.DecodeError):
            # Close it here: closing retries the buffered write, which fails again.
            with contextlib.suppress(OSError):
                stream.close()
        raise Problem(
            "ENGINE_LOST",
            "The engine stopped before it answered. Nothing will be repeated.",
            Hint.of("`", Fix("runs"), "` shows what was recorded."),
        )

    def _connect(self) -> BinaryIO | None:
        with socket.socket(socket.AF_UNIX) as connection:
            try:
                with socket_address(self._home.socket) as address:
                    connection.connect(address)
                # An engine that is shutting down sends no greeting, so it never gets the request.
                if connection.recv(len(GREETING), socket.MSG_WAITALL) != GREETING:
                    return None
            except (FileNotFoundError, ConnectionError):
                return None
            except PermissionError as error:
                raise Problem(
                    "ENGINE_UNREACHABLE",
                    f"Cannot connect to {self._home.socket}: {error.strerror}.",
                    "It serves only its owner, and an agent's sandbox may forbid sockets.",
                ) from None
            stream: BinaryIO = connection.makefile("rwb")  # type: ignore[assignment]
            return stream

    def _connect_or_start(self) -> BinaryIO:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            with self._starting:
                if not self._may_start:
                    break
                if stream := self._connect():
                    return stream
                self._start_engine()
                # Try once more, since migrating a large journal may have used up the deadline.
                if stream := self._connect():
                    return stream
        raise Problem("ENGINE_NOT_STARTED", "The engine did not start.", f"See {self._home.log}.")

    def _start_engine(self) -> None:
        """Starts an engine and waits until it listens. Raises the problem that it prints."""
        import subprocess

        try:
            self._home.create()
            self._home.log.touch(mode=0o600)
            log = self._home.log.open("ab")
        except OSError as error:
            raise self._home.unwritable(error) from None
        with log:
            started = subprocess.run(
                [*self._engine_command, self._home.folder],
                cwd="/",
                env={name: self._env[name] for name in _ENGINE_VARIABLES if name in self._env}
                | _FEW_ARENAS,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
                check=False,
            )
        if not started.stdout:
            raise Problem("ENGINE_NOT_STARTED", "The engine crashed.", f"See {self._home.log}.")
        msgspec.json.decode(started.stdout, type=Reply).raise_problem()

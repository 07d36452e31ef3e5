"""The engine's process: one per home, with an owner-only socket. It exits when idle."""

import asyncio
import contextlib
import fcntl
import logging
import os
import re
import signal
import socket
import sqlite3
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from routedeck.core import VERSION
from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.base.home import Home
from routedeck.core.changes.git.environment import without_repository_variables
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.engine.access.caller import Caller, identify
from routedeck.core.engine.access.receipts import Receipts
from routedeck.core.engine.common.dependencies import EngineDependencies
from routedeck.core.engine.common.errors import MaskingFormatter, as_problem
from routedeck.core.engine.common.originals import originals_are_needed
from routedeck.core.engine.engine import Engine
from routedeck.core.engine.handlers.notifier import Notifier
from routedeck.core.engine.limits.open_files import raise_file_limit
from routedeck.core.ipc.protocol import (
    GREETING,
    MAX_REQUEST,
    Envelope,
    Reply,
    read_envelope,
    read_request,
    socket_address,
    too_long,
)
from routedeck.core.model import requests
from routedeck.core.rules.turn_outcome import ENGINE_STOPPED

# Long enough for the next command of a script to find the libraries still loaded.
_LINGER_SECONDS = 10.0
# Long enough for another host to reconnect and ask for an answer that it missed.
_RECEIPT_SECONDS = 70.0
_TICK_SECONDS = 0.25
_MAX_UNSENT = 64 * 1024


def serve(home: Home, dependencies: EngineDependencies, announce: Callable[[Reply], None]) -> None:
    """Runs the engine. Calls `announce` once: when an engine listens, or with the error."""
    raise_file_limit()
    try:
        lock = os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600)
        if not _become_the_engine(home, lock):
            announce(Reply())
            return
        server = Server(home, dependencies)
        server.listen()
    except OSError as error:
        announce(Reply.of(home.unwritable(error)))
    except Exception as error:
        announce(Reply.of(as_problem(error, home)))
    else:
        asyncio.run(server.run(partial(announce, Reply())))


def _become_the_engine(home: Home, lock: int) -> bool:
    """Takes the home's lock. Returns False if another engine holds it and is listening."""
    while True:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        with socket.socket(socket.AF_UNIX) as probe, socket_address(home.socket) as address:
            if probe.connect_ex(address) == 0:
                return False
        time.sleep(0.02)


class Server:
    def __init__(self, home: Home, dependencies: EngineDependencies) -> None:
        self._home, self._dependencies = home, dependencies
        self._engine = Engine(home, dependencies)
        for handler in logging.getLogger().handlers:
            handler.setFormatter(MaskingFormatter(self._engine.journal.masker.mask))
        self._clients: dict[asyncio.Task[Any], requests.Request | None] = {}
        self._unaccepted: set[asyncio.Task[Any]] = set()
        """Requests for new work that wait for a probe, a worktree or the like."""
        self._receipts = Receipts(home)
        self._notifier = Notifier(
            home, self._engine.journal, self._engine.tracker, dependencies.open_events
        )
        self._leaving = asyncio.Event()
        self._gone = asyncio.Event()
        self._until_closed = contextlib.ExitStack()
        self._superseded = False
        self._last_client = time.monotonic()
        self._listener = socket.socket(socket.AF_UNIX)

    def listen(self) -> None:
        """Recovers from the previous engine, and then opens the socket."""
        home = self._home
        self._engine.recover()
        home.socket.unlink(missing_ok=True)
        with socket_address(home.socket) as address:
            self._listener.bind(address)
        home.socket.chmod(0o600)
        self._listener.listen(512)
        self._listener.setblocking(False)

    async def run(self, on_listening: Callable[[], None]) -> None:
        accepting = asyncio.create_task(self._accept())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._leaving.set)
        looking = asyncio.create_task(self._engine.tracker.poll_descendants())
        on_listening()
        while not self._leaving.is_set() and not self._should_exit():
            self._engine.tick()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._leaving.wait(), _TICK_SECONDS)
            self._notifier.tick()
        self._leaving.set()
        self._home.socket.unlink(missing_ok=True)
        # Cancel these first, or they could start work after the shutdown.
        for task in (accepting, *self._unaccepted):
            task.cancel()
        await asyncio.wait([accepting])
        self._listener.close()
        await self._engine.shutdown()
        await asyncio.gather(*self._unaccepted, return_exceptions=True)
        await self._notifier.shutdown()
        looking.cancel()
        self._engine.tracker.record()
        self._gone.set()
        if self._clients:
            await asyncio.wait(self._clients, timeout=2)
        with self._until_closed:
            self._engine.journal.close()

    def _should_exit(self) -> bool:
        if not (self._home.socket.exists() and self._engine.journal.in_place):
            return True  # Nobody can reach us, or read what we record.
        if self._superseded:
            return not self._engine.working and not any(self._clients.values())
        if self._clients or self._notifier.busy or not self._engine.idle:
            self._last_client = time.monotonic()
        if time.monotonic() - self._last_client <= _LINGER_SECONDS:
            return False
        if self._receipts.awaited(_RECEIPT_SECONDS):
            return False
        self._last_client = time.monotonic()
        with contextlib.suppress(sqlite3.Error):
            return not originals_are_needed(self._engine.journal)
        return True

    async def _accept(self) -> None:
        """Accepts clients while there are spare files. The rest wait in the listen queue."""
        open_files = self._engine.open_files
        while True:
            await open_files.for_client()
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError:
                await asyncio.sleep(_TICK_SECONDS)
            else:
                open_files.clients += 1
                self._clients[asyncio.create_task(self._serve_client(connection))] = None

    async def _serve_client(self, connection: socket.socket) -> None:
        task = asyncio.current_task()
        assert task
        try:
            reader, writer = await asyncio.open_unix_connection(sock=connection, limit=MAX_REQUEST)
            with contextlib.closing(writer), contextlib.suppress(ConnectionError):
                if not self._leaving.is_set():
                    await self._serve_request(task, reader, writer)
        finally:
            del self._clients[task]
            self._engine.open_files.clients -= 1
            self._last_client = time.monotonic()

    async def _serve_request(
        self, task: asyncio.Task[Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        writer.write(GREETING)
        try:
            line = await reader.readline()
        except ValueError:
            writer.write(Reply.of(too_long()).line())
        else:
            if line:
                writer.write((await self._reply(line, task, reader, writer)).line())
        await writer.drain()

    async def _reply(
        self,
        line: bytes,
        task: asyncio.Task[Any],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> Reply:
        try:
            envelope = read_envelope(line)
            caller = self._caller(envelope, writer)
            newer = _release(envelope.version) > _release(VERSION)
            self._superseded |= newer and not caller.is_child
            try:
                request = read_request(envelope)
            except BadInput:
                if newer and not caller.is_child:
                    return await self._hand_over(caller)
                raise
            # A child is served to the end, since the work that we wait for may be waiting for it.
            held = self._leaving.is_set() or (self._superseded and not caller.is_child)
            if held and isinstance(request, requests.NewWork):
                return await self._hand_over(caller)
            self._clients[task] = request
            self._notifier.learn(caller, starts_work=isinstance(request, requests.NewWork))
            result = await self._handle(request, caller, reader, envelope.id)
            if isinstance(request, requests.Stop):
                # The client reads until EOF, so it continues only once the journal is closed.
                self._until_closed.enter_context(writer.get_extra_info("socket").dup())
                self._leaving.set()
                await self._gone.wait()
            return Reply(result=result)
        except Exception as error:
            problem = as_problem(error, self._home)
            return Reply.of(self._engine.journal.masker.mask_problem(problem))

    async def _handle(
        self,
        request: requests.AnyRequest,
        caller: Caller,
        reader: asyncio.StreamReader,
        once: str | None,
    ) -> dict[str, Any]:
        """Handles a request. It continues if the client leaves, unless withdrawn or a `Wait`."""
        handle = partial(self._engine.handle, request, caller)
        if once is None or isinstance(request, requests.Wait):
            handling = asyncio.create_task(handle())
        else:
            caller.check_operator("give a request an id")
            handling = self._receipts.once(once, handle)
        if isinstance(request, requests.NewWork):
            self._unaccepted.add(handling)
            handling.add_done_callback(self._unaccepted.discard)

        async def listen() -> None:
            withdrawn = b""
            with contextlib.suppress(ConnectionError):
                withdrawn = await reader.read(1)
            if withdrawn or isinstance(request, requests.Wait):
                handling.cancel()

        listening = asyncio.create_task(listen())
        await asyncio.wait([handling])
        listening.cancel()
        if handling.cancelled() and self._leaving.is_set():
            raise Problem(
                ENGINE_STOPPED.reason, "The engine was stopped before it took the request."
            )
        if handling.cancelled():
            raise Problem("WITHDRAWN", "The request was given up before it was accepted.")
        return handling.result()

    async def _hand_over(self, caller: Caller) -> Reply:
        if self._engine.working and self._superseded:
            caller.notify(f"The engine of version {VERSION} finishes its work, then hands over…")
        await self._gone.wait()
        return Reply(ask_successor=True)

    def _caller(self, envelope: Envelope, writer: asyncio.StreamWriter) -> Caller:
        sent = {name: os.fsdecode(value) for name, value in envelope.env.items()}
        env = without_repository_variables(sent)
        engine, peer, origin = self._engine, writer.get_extra_info("socket"), envelope.origin

        def notify(notice: str) -> None:
            # A client that has stopped reading must not make the engine grow.
            if not writer.is_closing() and writer.transport.get_write_buffer_size() < _MAX_UNSENT:
                writer.write(Reply(notice=engine.journal.masker.mask(notice)).line())

        catalog = partial(RouteCatalog, self._home, env, self._dependencies.agents)
        caller = Caller(env=env, catalog=catalog, notify=notify, origin=origin)
        return identify(peer, caller, engine.tracker, engine.journal)


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]

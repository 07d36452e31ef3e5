"""The engine as a process: one per home, behind an owner-only socket, gone when it is idle."""

import asyncio
import contextlib
import fcntl
import os
import re
import signal
import socket
import sqlite3
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from routedeck.core import VERSION, requests
from routedeck.core.config.catalog import Catalog
from routedeck.core.engine.callers import Caller, identify
from routedeck.core.engine.conversation import as_problem
from routedeck.core.engine.engine import Engine
from routedeck.core.engine.wiring import Wiring
from routedeck.core.home import Home
from routedeck.core.journal.reader import journal_problem
from routedeck.core.problems import BadInput, Problem
from routedeck.core.wire import GREETING, LONGEST_REQUEST, Envelope, Reply, socket_address

# Long enough for the next command of a script to find the libraries still loaded.
_LINGER_SECONDS = 10.0
_TICK_SECONDS = 0.25
_MOST_UNSENT = 64 * 1024
_requests = msgspec.json.Decoder(requests.AnyRequest)


def serve(home: Home, wiring: Wiring, announce: Callable[[Reply], None]) -> None:
    """`announce` is called once: when some engine listens, or with the reason why none can."""
    try:
        lock = os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600)
        if not _become_the_engine(home, lock):
            announce(Reply())
            return
        server = Server(home, wiring)
    except sqlite3.Error as error:
        announce(Reply.of(journal_problem(error, home.journal)))
    except OSError as error:
        announce(Reply.of(Problem("HOME_UNWRITABLE", f"Cannot use {home.folder}: {error}.")))
    except Problem as problem:
        announce(Reply.of(problem))
    else:
        asyncio.run(server.run(partial(announce, Reply())))


def _become_the_engine(home: Home, lock: int) -> bool:
    """Whoever holds the lock is starting, serving or leaving. Wait until it is clear which."""
    while True:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        with socket.socket(socket.AF_UNIX) as probe, socket_address(home.socket) as address:
            if probe.connect_ex(address) == 0:
                return False
        time.sleep(0.02)


class Server:
    def __init__(self, home: Home, wiring: Wiring) -> None:
        self._home, self._wiring = home, wiring
        self._engine = Engine(home, wiring)
        self._clients: dict[asyncio.Task[Any], requests.Request | None] = {}
        self._leaving = asyncio.Event()
        self._gone = asyncio.Event()
        self._superseded = False
        self._last_client = time.monotonic()
        self._listener = socket.socket(socket.AF_UNIX)
        home.socket.unlink(missing_ok=True)
        with socket_address(home.socket) as address:
            self._listener.bind(address)
        home.socket.chmod(0o600)

    async def run(self, on_listening: Callable[[], None]) -> None:
        server = await asyncio.start_unix_server(
            self._serve_client, sock=self._listener, limit=LONGEST_REQUEST, backlog=512
        )
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._leaving.set)
        looking = asyncio.create_task(self._engine.tracker.keep_looking())
        on_listening()
        while not self._leaving.is_set() and not self._nothing_to_stay_for():
            self._engine.notice_config()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._leaving.wait(), _TICK_SECONDS)
        self._leaving.set()
        self._home.socket.unlink(missing_ok=True)
        server.close()
        await self._engine.wind_down()
        looking.cancel()
        self._engine.tracker.record()
        self._gone.set()
        if self._clients:
            await asyncio.wait(self._clients, timeout=2)
        self._engine.journal.close()

    def _nothing_to_stay_for(self) -> bool:
        if not self._home.socket.exists():
            return True  # The home was deleted: nobody can reach us, or read what we record.
        if self._superseded:
            return not self._engine.working and not any(self._clients.values())
        if self._clients or not self._engine.idle:
            self._last_client = time.monotonic()
        return time.monotonic() - self._last_client > _LINGER_SECONDS

    async def _serve_client(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        task = asyncio.current_task()
        assert task
        self._clients[task] = None
        try:
            if not self._leaving.is_set():
                writer.write(GREETING)
                if line := await reader.readline():
                    writer.write((await self._reply(line, task, reader, writer)).line())
                    await writer.drain()
        except (ConnectionError, ValueError):
            pass  # The client left, or sent more than any request can hold.
        finally:
            del self._clients[task]
            self._last_client = time.monotonic()
            writer.close()

    async def _reply(
        self,
        line: bytes,
        task: asyncio.Task[Any],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> Reply:
        try:
            envelope = msgspec.json.decode(line, type=Envelope)
            caller = self._caller(envelope, writer)
            newer = _release(envelope.version) > _release(VERSION)
            self._superseded |= newer and not caller.is_child
            try:
                request = _requests.decode(envelope.request)
            except msgspec.ValidationError:
                if newer and not caller.is_child:
                    return await self._hand_over(caller)
                raise
            # A child is served to the end, since the work that we wait for may be waiting for it.
            held = self._leaving.is_set() or (self._superseded and not caller.is_child)
            if held and isinstance(request, requests.NewWork):
                return await self._hand_over(caller)
            self._clients[task] = request
            result = await self._handle(request, caller, reader)
            if isinstance(request, requests.Stop):
                self._leaving.set()
                await self._gone.wait()
            return Reply(result=result)
        except msgspec.DecodeError as error:
            return Reply.of(BadInput("INVALID_INPUT", f"The request is not valid: {error}."))
        except sqlite3.Error as error:
            return Reply.of(journal_problem(error, self._home.journal))
        except Exception as error:
            return Reply.of(as_problem(error))

    async def _handle(
        self, request: requests.AnyRequest, caller: Caller, reader: asyncio.StreamReader
    ) -> dict[str, Any]:
        """A request outlives its client, unless it is withdrawn or only waits."""
        handling = asyncio.create_task(self._engine.handle(request, caller))

        async def listen() -> None:
            withdrawn = b""
            with contextlib.suppress(ConnectionError):
                withdrawn = await reader.read(1)
            if withdrawn or isinstance(request, requests.Wait):
                handling.cancel()

        listening = asyncio.create_task(listen())
        await asyncio.wait([handling])
        listening.cancel()
        if handling.cancelled():
            raise Problem("WITHDRAWN", "The request was given up before it was accepted.")
        return handling.result()

    async def _hand_over(self, caller: Caller) -> Reply:
        if self._engine.working and self._superseded:
            caller.notify(f"The engine of version {VERSION} finishes its work, then hands over…")
        await self._gone.wait()
        return Reply(ask_successor=True)

    def _caller(self, envelope: Envelope, writer: asyncio.StreamWriter) -> Caller:
        env = {name: os.fsdecode(value) for name, value in envelope.env.items()}
        engine, peer, origin = self._engine, writer.get_extra_info("socket"), envelope.origin
        identity = identify(peer, env, engine.tracker, engine.journal, over_mcp=bool(origin))

        def notify(notice: str) -> None:
            # A client that has stopped reading must not make the engine grow.
            if not writer.is_closing() and writer.transport.get_write_buffer_size() < _MOST_UNSENT:
                writer.write(Reply(notice=notice).line())

        catalog = partial(Catalog, self._home, env, self._wiring.agents)
        return Caller(env=env, catalog=catalog, notify=notify, origin=origin, **vars(identity))


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]

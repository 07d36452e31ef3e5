"""Runs the config's `notify` command for each event, in order, and never makes work wait."""

import asyncio
import contextlib
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import msgspec

from routedeck.core.base.clock import now
from routedeck.core.base.digests import digest
from routedeck.core.base.errors import Problem
from routedeck.core.base.files import replace_file
from routedeck.core.base.home import Home
from routedeck.core.base.processes import ChildProcess
from routedeck.core.base.structs import replace
from routedeck.core.config.load import read_config
from routedeck.core.config.settings import NotifySettings
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.errors import as_problem
from routedeck.core.engine.sessions.process_tracker import ProcessTracker
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.events import Event, NotifyFailure, ReadEvents
from routedeck.core.rules.new_events import NewEvents
from routedeck.core.text.free_text import without_text
from routedeck.core.text.terminal_safe import terminal_safe

_MAX_QUEUED = 1000
_AT_SHUTDOWN_SECONDS = 2


class Notifier:
    def __init__(
        self,
        home: Home,
        journal: JournalWriter,
        tracker: ProcessTracker,
        open_events: Callable[[Home], ReadEvents] | None,
    ) -> None:
        self._home, self._journal, self._tracker = home, journal, tracker
        self._open_events = open_events
        self._read_events: ReadEvents | None = None
        self._thread = ThreadPoolExecutor(1)
        self._settings = NotifySettings()
        self._config_stamp: object = None
        self._env: Mapping[str, str] = {**os.environ, "PATH": os.defpath}
        self._env_rank = 0
        self._new = NewEvents(now())
        self._read_up_to: object = None
        self._queue: deque[Event] = deque()
        self._reading: asyncio.Task[None] | None = None
        self._sending: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return any(task and not task.done() for task in (self._reading, self._sending))

    def learn(self, caller: Caller, *, starts_work: bool) -> None:
        """Take the environment of whoever last started work. The operator's comes first."""
        rank = 1 + caller.is_operator + 2 * starts_work
        if not caller.is_child and rank >= self._env_rank:
            self._env, self._env_rank = caller.env, rank

    def tick(self) -> None:
        self._read_settings()
        if not self._settings.command:
            self._new = NewEvents(now())
        elif self._reading is None or self._reading.done():
            with contextlib.suppress(sqlite3.Error):
                last = self._journal.value("SELECT max(seq) FROM events")
                if last != self._read_up_to:
                    self._read_up_to, self._reading = last, asyncio.create_task(self._read())

    async def shutdown(self) -> None:
        """Give the last events a moment. Those that miss it count as a failure."""
        try:
            async with asyncio.timeout(_AT_SHUTDOWN_SECONDS):
                await self._until_idle()
                self.tick()
                await self._until_idle()
        except TimeoutError:
            if self._sending:
                self._sending.cancel()
                await asyncio.wait([self._sending])
            self._record("the engine stopped before every event was sent")

    async def _until_idle(self) -> None:
        while self.busy:
            await asyncio.wait([task for task in (self._reading, self._sending) if task])

    def _read_settings(self) -> None:
        try:
            status = self._home.config.stat()
            stamp, self._config_stamp = self._config_stamp, (status.st_ino, status.st_mtime_ns)
            if stamp != self._config_stamp:
                self._settings = read_config(self._home.config).notify
        except FileNotFoundError:
            self._settings = NotifySettings()
        except (OSError, Problem):
            pass  # The last good settings hold while the file has a mistake.

    async def _read(self) -> None:
        try:
            events = await asyncio.get_running_loop().run_in_executor(self._thread, self._events)
        except Exception as error:
            self._record(f"the events could not be read: {as_problem(error, self._home).message}")
            return
        self._queue += self._new.among(events)
        while len(self._queue) > _MAX_QUEUED:
            self._queue.popleft()
            self._record(f"over {_MAX_QUEUED} events waited for it, and some were dropped")
        if self._queue and (self._sending is None or self._sending.done()):
            self._sending = asyncio.create_task(self._send_all())

    def _events(self) -> Sequence[Event]:
        if self._read_events is None and self._open_events:
            self._read_events = self._open_events(self._home)
        return self._read_events(self._new.since) if self._read_events else ()

    async def _send_all(self) -> None:
        while self._queue:
            event, settings = self._queue.popleft(), self._settings
            if settings.command:
                try:
                    self._record(await self._send(event, settings.command, settings))
                except Problem as problem:
                    self._record(problem.message)

    async def _send(self, event: Event, command: str, settings: NotifySettings) -> str | None:
        """Run the command once. Returns why it failed, if it did."""
        argv = ["/bin/sh", "-c", f"exec >/dev/null\n{command}"]
        mark = self._tracker.new_mark()
        process = await ChildProcess.start(argv, cwd=self._home.folder, env=self._env, mark=mark)
        try:
            sent = event if settings.text else without_text(event)
            process.stdin.write(msgspec.json.encode(sent) + b"\n")
            process.stdin.close()
            status = await asyncio.wait_for(process.exited(), settings.timeout_seconds)
        except TimeoutError:
            return f"it was stopped after {settings.timeout_seconds:g} s"
        finally:
            await process.end()
        # Its errors may repeat the event's text, which `forget` could not delete from here.
        said = "" if settings.text else self._journal.masker.mask(process.stderr)[-300:]
        return f"it exited with status {status}{said and ': '}{said}" if status else None

    def _record(self, why: str | None) -> None:
        """Keep the last failure for `doctor`, or note that the command has worked since."""
        path, command = self._home.notify_failure, digest(self._settings.command)
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            if why:
                why = terminal_safe(why, one_line=True)
                failure = NotifyFailure(command=command, at=now(), why=why)
            else:
                failure = msgspec.json.decode(path.read_bytes(), type=NotifyFailure)
                failure = replace(failure, worked_since=True)
            replace_file(path, msgspec.json.encode(failure), durable=False, mode=0o600)

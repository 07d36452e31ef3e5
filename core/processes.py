"""Starts, tracks and ends child processes with all their descendants.

Agent programs run their commands in other process groups, so signalling a group misses them. A
descendant is found in two ways instead: by walking down from processes already known, and by a
mark in its environment, which it keeps after its parent has gone.
"""

import asyncio
import contextlib
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from routedeck.core.problems import Problem

MARK_VARIABLE = "ROUTEDECK_TREE"
LINE_LIMIT = 32 * 1024 * 1024
_GRACE_SECONDS = 1.0
_STDERR_KEPT = 4096


class ProcessId(NamedTuple):
    """A pid with its start time, so that a reused pid is never taken for the old process."""

    pid: int
    born: int

    @classmethod
    def of(cls, process: psutil.Process) -> "ProcessId":
        # Linux derives the start from the boot time, which moves when the clock is set.
        boot = psutil.boot_time() if sys.platform == "linux" else 0
        return cls(process.pid, round((process.create_time() - boot) * 100))

    def find(self) -> psutil.Process | None:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if ProcessId.of(process) == self and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def with_descendants(trees: Iterable[Iterable[ProcessId]]) -> list[set[ProcessId]]:
    """The living members of each tree and everything below them, from one pass over the system."""
    below: dict[int, list[int]] = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            below.setdefault(psutil.Process(pid).ppid(), []).append(pid)

    def grow(tree: Iterable[ProcessId]) -> set[ProcessId]:
        found = {member for member in tree if member.find()}
        pending = [pid for member in found for pid in below.get(member.pid, ())]
        while pending:
            pid = pending.pop()
            pending += below.pop(pid, ())
            with contextlib.suppress(psutil.Error):
                found.add(ProcessId.of(psutil.Process(pid)))
        return {member for member in found if member.find()}

    return [grow(tree) for tree in trees]


def _marked(prefix: str) -> set[ProcessId]:
    found = set()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(MARK_VARIABLE, "").startswith(prefix):
                found.add(ProcessId.of(process))
    return found


def end_tree(mark: str, known: Iterable[ProcessId]) -> None:
    """End the known processes, those whose mark starts with `mark`, and all their descendants."""
    members = set(known)
    polite = True
    # Looking again after each round catches what was forked while the signals went out.
    for _ in range(5):
        (members,) = with_descendants([members | _marked(mark)])
        if not members:
            return
        for process in filter(None, map(ProcessId.find, members)):
            with contextlib.suppress(psutil.Error):
                process.terminate() if polite else process.kill()
        polite = False
        deadline = time.monotonic() + _GRACE_SECONDS
        while any(map(ProcessId.find, members)) and time.monotonic() < deadline:
            time.sleep(0.01)


class Child:
    """A process with pipes, and no access to the operator's terminal."""

    def __init__(self, process: asyncio.subprocess.Process, mark: str) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.stdin = process.stdin
        self.stdout = process.stdout
        self.members: set[ProcessId] = set()
        with contextlib.suppress(psutil.Error):
            self.members.add(ProcessId.of(psutil.Process(process.pid)))
        self.ended = False
        self._process = process
        self._mark = mark
        self._stderr = b""
        self._draining = asyncio.create_task(self._drain(process.stderr))

    @classmethod
    async def start(
        cls, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], mark: str
    ) -> "Child":
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                cwd=cwd,
                env={**env, "PWD": str(cwd), MARK_VARIABLE: mark},
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                limit=LINE_LIMIT,
                start_new_session=True,
            )
        except OSError as error:
            raise Problem(
                "PROGRAM_NOT_STARTED",
                f"Cannot start {argv[0]} in {cwd}: {error.strerror}.",
                "Install it, or give its full path as `command` in config.toml.",
            ) from error
        return cls(process, mark)

    @property
    def returncode(self) -> int | None:
        return self._process.returncode

    @property
    def stderr(self) -> str:
        """The end of what it wrote there, for error messages."""
        return self._stderr.decode(errors="replace").strip()

    async def exited(self) -> int:
        """Wait for the process itself. `Process.wait` would also wait for heirs of its pipes."""
        pause = 0.002
        while self._process.returncode is None:
            await asyncio.sleep(pause)
            pause = min(pause * 2, 0.25)
        return self._process.returncode

    async def end(self) -> None:
        """End it and every descendant: SIGTERM, then SIGKILL after a second."""
        if not self.ended:
            await asyncio.to_thread(end_tree, self._mark, set(self.members))
            self.stdin.close()
            await asyncio.wait([self._draining], timeout=_GRACE_SECONDS)
            self.ended = True

    async def _drain(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(65536):
            self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]

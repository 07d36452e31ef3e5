"""Starts, tracks and ends child processes with all their descendants.

Agent programs run commands in other process groups, so signalling a group misses them. Descendants
are found by walking down from known processes instead. Orphans are found by their session id, or by
a marker variable in their environment.
"""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import psutil

from routedeck.core.base.errors import Problem
from routedeck.core.base.process_id import ProcessId, environment_of
from routedeck.core.base.umask import umask_in

MARK_VARIABLE = "ROUTEDECK_TREE"
LINE_LIMIT = 32 * 1024 * 1024
_GRACE_SECONDS = 1.0
_STDERR_KEPT = 4096


def not_started(program: str, why: object) -> Problem:
    hint = "Install it, or give its full path as `command` in config.toml."
    return Problem("PROGRAM_NOT_STARTED", f"Cannot start {program}: {why}.", hint)


def _by_session() -> dict[int, list[int]]:
    sessions: dict[int, list[int]] = {}
    for pid in psutil.pids():
        with contextlib.suppress(OSError):
            sessions.setdefault(os.getsid(pid), []).append(pid)
    return sessions


def _alive(pids: Iterable[int]) -> set[ProcessId]:
    found = set()
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                found.add(ProcessId.of(process))
    return found


def with_descendants(trees: Iterable[Iterable[ProcessId]]) -> list[set[ProcessId]]:
    """The living members of each tree and everything below them, from one pass over the system."""
    # A session's id is its leader's pid, and only the leader's descendants can be in it.
    below = _by_session()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            below.setdefault(psutil.Process(pid).ppid(), []).append(pid)

    def grow(tree: Iterable[ProcessId]) -> set[ProcessId]:
        pending = [member.pid for member in tree if member.find()]
        found: set[int] = set()
        while pending:
            if (pid := pending.pop()) not in found:
                found.add(pid)
                pending += below.get(pid, ())
        return _alive(found)

    return [grow(tree) for tree in trees]


def _with_marker(matches: Callable[[str], bool]) -> set[ProcessId]:
    # An engine that was started from inside a run has that run's marker itself.
    others = set(psutil.pids()) - {os.getpid()}
    return _alive(pid for pid in others if matches(environment_of(pid).get(MARK_VARIABLE, "")))


def end_tree(mark: str, known: Iterable[ProcessId]) -> None:
    """End the known processes, those whose mark starts with `mark`, and all their descendants."""
    if not mark:
        raise ValueError("an empty mark would match every run on this machine")
    _end(lambda found: found.startswith(mark), known)


def _end(matches: Callable[[str], bool], known: Iterable[ProcessId]) -> None:
    members = set(known)
    use_sigterm = True
    # Scan again after each round, to catch processes forked while the signals were sent.
    for _ in range(5):
        (members,) = with_descendants([members | _with_marker(matches)])
        if not members:
            return
        for process in filter(None, map(ProcessId.find, members)):
            with contextlib.suppress(psutil.Error):
                process.terminate() if use_sigterm else process.kill()
        use_sigterm = False
        deadline = time.monotonic() + _GRACE_SECONDS
        while any(map(ProcessId.find, members)) and time.monotonic() < deadline:
            time.sleep(0.01)


class _Pipes(asyncio.subprocess.SubprocessStreamProtocol):
    """Signals when the process exits. `Process.wait` also waits for holders of its pipes."""

    def __init__(self) -> None:
        super().__init__(LINE_LIMIT, asyncio.get_running_loop())
        self.exited = asyncio.Event()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()


class ChildProcess:
    """A process with pipes, and no access to the operator's terminal."""

    def __init__(self, process: asyncio.SubprocessTransport, pipes: _Pipes, mark: str) -> None:
        assert pipes.stdin and pipes.stdout and pipes.stderr
        self.stdin = pipes.stdin
        self.stdout = pipes.stdout
        self.members = _alive([process.get_pid()])
        self.ended = False
        self._orphans: set[ProcessId] = set()
        self._process = process
        self._mark = mark
        self._stderr = b""
        self._draining = asyncio.create_task(self._drain(pipes.stderr))
        self._exit = asyncio.create_task(self._adopt_orphans(pipes.exited))
        self._ending: asyncio.Task[None] | None = None

    @classmethod
    async def start(
        cls, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], mark: str
    ) -> "ChildProcess":
        # If cancelled while connecting the pipes, asyncio kills the process but not its
        # descendants, and then hangs.
        starting = asyncio.create_task(cls._start(argv, cwd, env, mark))
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:
            with contextlib.suppress(Problem):
                await (await asyncio.shield(starting)).end()
            raise

    @classmethod
    async def _start(
        cls, argv: Sequence[str], cwd: Path, env: Mapping[str, str], mark: str
    ) -> "ChildProcess":
        pipe = asyncio.subprocess.PIPE
        try:
            process, pipes = await asyncio.get_running_loop().subprocess_exec(
                _Pipes,
                *argv,
                cwd=cwd,
                env={**env, "PWD": str(cwd), MARK_VARIABLE: mark},
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
                umask=umask_in(env),
            )
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", error)
            raise not_started(f"{argv[0]} in {cwd}", why) from error
        return cls(process, pipes, mark)

    @property
    def returncode(self) -> int | None:
        return self._process.get_returncode()

    @property
    def stderr(self) -> str:
        """The end of its standard error, for error messages."""
        text = self._stderr.decode(errors="replace")
        # The first word may be the tail of a key, which masking would not recognise.
        return (re.sub(r"^\S*", "", text) if len(self._stderr) == _STDERR_KEPT else text).strip()

    def find_processes(self) -> set[ProcessId]:
        """Return the process and its living descendants, including orphans. Blocks."""
        marked = _with_marker(lambda found: found == self._mark)
        return with_descendants([self.members | self._orphans | marked])[0]

    async def exited(self) -> int:
        """Wait for the process itself, whatever its descendants do."""
        await asyncio.shield(self._exit)
        return self.returncode or 0

    async def end(self) -> None:
        """End it and every descendant: SIGTERM, then SIGKILL after a second."""
        self._ending = self._ending or asyncio.create_task(self._end())
        await asyncio.shield(self._ending)

    async def _end(self) -> None:
        if self.returncode is not None:
            await self.exited()
        await asyncio.to_thread(
            _end, lambda found: found == self._mark, self.members | self._orphans
        )
        await asyncio.wait([self._draining, self._exit], timeout=_GRACE_SECONDS)
        # A descendant that escaped may hold the pipes. Readers and writers must not wait for it.
        if self.stdin.transport.get_write_buffer_size():
            self.stdin.transport.abort()
        self._process.close()
        self.ended = True

    async def _adopt_orphans(self, exited: asyncio.Event) -> None:
        await exited.wait()
        # Do this at once: later the pid may be reused as another session's id.
        self._orphans = _alive(_by_session().get(self._process.get_pid(), ()))

    async def _drain(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(65536):
            self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]

"""Detects whether a harness still writes a log, without taking any lock."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from psutil import Process

Lock = tuple[int, int]
"""A lock file's device and inode."""

_SHARED_FILE_SYSTEMS = ("nfs", "cifs", "smb", "fuse", "9p", "virtiofs", "ceph", "lustre", "afs")
_START_TIME_ERROR_MS = 2_000
_HALF_A_PAGE, _MANY_PAGES = 2048, 65536


class Writer(NamedTuple):
    state: Literal["alive", "gone", "unknown"]
    how: str


LOCK_HELD = Writer("alive", "A harness holds the session's lock.")
LOCK_FREE = Writer("gone", "Nothing holds the session's lock.")
PROCESS_FOUND = Writer(
    "alive", "A harness process that is older than its last event uses this home."
)
NO_PROCESS = Writer("gone", "No harness process that could have written it uses this home.")
HIDDEN = Writer("unknown", "A harness runs here, but its home cannot be seen.")
REMOTE = Writer("unknown", "It lies on a shared file system, whose writers cannot be seen.")
UNSEEN = Writer("unknown", "It has grown, though no writer can be seen from here.")


class LivenessCheck:
    """Queries the system lazily, and at most once between two calls of `forget`."""

    def __init__(self) -> None:
        self._locks: set[Lock] | None = None
        self._processes: list[tuple[Process, str | None]] = []
        """Harness processes with their homes. Cached, as listing every process is slow."""
        self._listed = False
        self._shared: dict[str, bool] = {}
        self._sees_locks: bool | None = None

    def forget(self) -> None:
        self._locks, self._listed = None, False

    def holds(self, lock: Lock) -> bool:
        if self._locks is None:
            self._locks = self._read_locks()
        return _comparable(*lock) in self._locks

    def of(self, home: str, lock: Lock | None, heard_at: int) -> Writer:
        if lock and self.holds(lock):
            return LOCK_HELD
        writer = LOCK_FREE if lock and self._sees_locks else self._by_process(home, heard_at)
        return REMOTE if writer.state == "gone" and self._is_shared(home) else writer

    def _read_locks(self) -> set[Lock]:
        try:
            table = _lock_table()
        except OSError:
            self._sees_locks = False
            return set()
        self._sees_locks = True
        locks = set()
        for fields in map(str.split, table.splitlines()):
            # A process that only waits for a lock has an arrow in this column.
            if fields[1] == "FLOCK" and fields[5].count(":") == 2:
                major, minor, inode = fields[5].split(":")
                locks.add(_comparable(os.makedev(int(major, 16), int(minor, 16)), int(inode)))
        return locks

    def _by_process(self, home: str, heard_at: int) -> Writer:
        writer = self._among_known(home, heard_at)
        if writer is NO_PROCESS and not self._listed:
            self._processes, self._listed = _harnesses(), True
            writer = self._among_known(home, heard_at)
        return writer

    def _among_known(self, home: str, heard_at: int) -> Writer:
        import psutil

        writer = NO_PROCESS
        for process, its_home in self._processes:
            with suppress(psutil.Error):
                if (
                    its_home in (home, None)
                    and process.is_running()
                    and process.status() != psutil.STATUS_ZOMBIE
                    and process.create_time() * 1000 <= heard_at + _START_TIME_ERROR_MS
                ):
                    if its_home:
                        return PROCESS_FOUND
                    writer = HIDDEN
        return writer

    def _is_shared(self, home: str) -> bool:
        import psutil

        if home not in self._shared:
            mounts = psutil.disk_partitions(all=True)
            above = [mount for mount in mounts if Path(home).is_relative_to(mount.mountpoint)]
            nearest = max(reversed(above), key=lambda mount: len(mount.mountpoint), default=None)
            self._shared[home] = bool(nearest and nearest.fstype.startswith(_SHARED_FILE_SYSTEMS))
        return self._shared[home]


def _lock_table() -> str:
    """Reads /proc/locks. Linux can skip a line at a page break if a lock is released meanwhile."""
    table = _read_in_pages(first=_MANY_PAGES)
    # Read it again, with the page breaks in other places.
    return table + _read_in_pages(first=_HALF_A_PAGE) if len(table) > _HALF_A_PAGE else table


def _read_in_pages(first: int) -> str:
    with Path("/proc/locks").open("rb", buffering=0) as file:
        return b"".join([file.read(first), *iter(lambda: file.read(_MANY_PAGES), b"")]).decode()


def _comparable(device: int, inode: int) -> Lock:
    """Normalises a lock. On btrfs and overlays, stat and the lock table give different devices."""
    return device if os.major(device) else 0, inode


def _harnesses() -> list[tuple["Process", str | None]]:
    import psutil

    found: list[tuple[Process, str | None]] = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if _is_harness(process.cmdline()):
                found.append((process, _home_of(process)))
    return found


def _is_harness(command: list[str]) -> bool:
    """Whether the program, or the script given to an interpreter, is the harness."""
    if "dsh" not in (whole := " ".join(command)) and "deepseek-harness" not in whole:
        return False  # nearly every process, at a fraction of the cost
    words = command[:1] + [word for word in command[1:] if not word.startswith("-")][:1]
    return any(
        Path(word).name == "dsh"
        or Path(word).name.startswith("deepseek-harness")
        or "/@deepseek-ai/dsh/" in word
        for word in words
    )


def _home_of(process: "Process") -> str | None:
    import psutil

    from routedeck.core.base.process_id import environment_of

    with suppress(psutil.AccessDenied):
        env = environment_of(process.pid)
        home = env.get("DSH_HOME") or "~/.dsh"
        if home.startswith("~/"):
            home = env["HOME"] + home[1:] if "HOME" in env else ""
        if home:
            return os.path.realpath(home if home[0] == "/" else Path(process.cwd(), home))
    return None

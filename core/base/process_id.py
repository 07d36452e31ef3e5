"""Identifies a process. Apart from processes.py, so that commands need not load asyncio."""

import contextlib
from typing import NamedTuple

import psutil


class ProcessId(NamedTuple):
    """A pid with its start time, so that a reused pid is not mistaken for the old process."""

    pid: int
    born: int

    @classmethod
    def of(cls, process: psutil.Process) -> "ProcessId":
        # psutil's public start time moves when the clock is set.
        started = process._proc.create_time(monotonic=True)  # type: ignore[attr-defined]
        return cls(process.pid, round(started * 100))

    def find(self) -> psutil.Process | None:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if ProcessId.of(process) == self and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def environment_of(pid: int) -> dict[str, str]:
    """Empty if it cannot be read, as for other users' processes and macOS's own programs."""
    try:
        return psutil.Process(pid).environ()
    except (psutil.Error, OSError, SystemError):  # On macOS, psutil raises the last for some.
        return {}

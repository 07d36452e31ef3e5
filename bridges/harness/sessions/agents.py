"""Finds the CLI that a killed harness left running. The plugin records no process id."""

import os
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from routedeck.core.views.rows import RunRow

if TYPE_CHECKING:
    from psutil import Process

_STARTS_WITHIN_MS = 60_000


class Clues(NamedTuple):
    """What the plugin puts on a CLI's command line."""

    remote_id: str | None
    task: str | None


class RunningAgents:
    def __init__(self) -> None:
        self._found: dict[str, tuple[str, Process | None]] = {}
        """By the row's key: the folder of its log, and its agent."""
        self._commands: list[tuple[Process, list[str]]] | None = None

    def pid_of(self, folder: str, row: RunRow, clues: Clues) -> int | None:
        """Searches once for each crash, since a dead harness starts nothing more."""
        key = f"{row.key} {row.heard_at}"
        if key not in self._found:
            self._found[key] = folder, self._search(row, clues) if any(clues) else None
        process = self._found[key][1]
        return process.pid if process else None

    def ended(self) -> set[str]:
        """The folders of the logs whose agent has ended since the last call."""
        self._commands, folders = None, set()
        for key, (folder, process) in self._found.items():
            if process and not _is_running(process):
                self._found[key] = folder, None
                folders.add(folder)
        return folders

    def _search(self, row: RunRow, clues: Clues) -> "Process | None":
        import psutil

        if self._commands is None:
            self._commands = []
            for pid in psutil.pids():
                with suppress(psutil.Error, OSError):
                    self._commands.append((process := psutil.Process(pid), process.cmdline()))
        for process, words in self._commands:
            with suppress(psutil.Error, OSError):
                if _matches(process, words, row, clues):
                    return process
        return None


def _matches(process: "Process", words: list[str], row: RunRow, clues: Clues) -> bool:
    named = any(
        flag in ("--session-id", "--resume", "resume") and value == clues.remote_id
        for flag, value in pairwise(words)
    )
    # Codex has no id in its first turn. A role's instructions come before the task.
    tasked = (
        bool(clues.task and words[1:] and words[-1].endswith(clues.task))
        and (words[-2] == "--" or words[-1].startswith("--single="))
        and process.cwd() == os.path.realpath(row.cwd or "")
    )
    # A later process is somebody's new attempt at the same work.
    latest = (row.heard_at or 0) + _STARTS_WITHIN_MS
    return (named or tasked) and process.create_time() * 1000 <= latest


def _is_running(process: "Process") -> bool:
    import psutil

    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False

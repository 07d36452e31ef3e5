"""Tracks one session's folder: its log file, how far that has been read, and its writer."""

import os
import re

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.files import Stamp, key_for, names_in, stamp_at
from routedeck.bridges.harness.sessions.liveness import UNSEEN, LivenessCheck, Lock, Writer
from routedeck.bridges.harness.sessions.log_reader import LogLines, Position, Rewritten
from routedeck.bridges.harness.sessions.summary import SessionSummary

_LOG = re.compile(r"session(?:\.v([0-9]{1,6}))?\.jsonl(\.zstd)?")
_ESCAPED = re.compile(r"~([0-9A-F]{4})")


class SessionLog:
    def __init__(self, home: str, folder: str) -> None:
        self.home, self.folder = home, folder
        self.key = key_for(folder)
        self.path = ""
        self.stamp: Stamp | None = None
        self.lock: Lock | None = None
        self.writer: Writer | None = None
        """The result of the last liveness check while a turn was open."""
        self.lines = LogLines(self.path)
        self.digest = SessionSummary()
        self.fault: str | None = None
        self._written_off_at: int | None = None
        """The read offset when its writer was found to be gone."""

    @property
    def id(self) -> str:
        if self.digest.header:
            return self.digest.header.id
        return _ESCAPED.sub(lambda unit: chr(int(unit[1], 16)), self.folder.rpartition("/")[2])

    @property
    def heard_at(self) -> int:
        header = self.digest.header
        return max(self.digest.heard_at or 0, header.created_at if header else 0)

    @property
    def behind(self) -> bool:
        return self.fault is None and not self.lines.caught_up

    @property
    def open(self) -> bool:
        return self.fault is None and self.lines.caught_up and self.digest.tally.open

    def look(self) -> bool:
        """Checks the file, and returns whether it changed. Sets `stamp` to None if it is gone."""
        names = names_in(self.folder)
        # An upgrade leaves the older file beside the new one.
        logs = ((int(m[1] or 0), m[0]) for m in map(_LOG.fullmatch, names) if m)
        path = f"{self.folder}/{max(logs, default=(0, 'session.jsonl'))[1]}"
        self.lock = _lock_at(f"{self.folder}/session.lock") if "session.lock" in names else None
        stamp = stamp_at(path)
        if (path, stamp) == (self.path, self.stamp):
            return False
        start_over = path != self.path or self.fault is not None
        self.path, self.stamp = path, stamp
        if start_over:
            self._start_over()
        self.lines.caught_up = False
        if self.writer and self.writer.is_ == "gone":
            self.writer = None
        return True

    def resume(self, position: Position, digest: SessionSummary) -> None:
        self.lines, self.digest = LogLines.at(self.path, position), digest

    def unabridged(self) -> "SessionLog":
        if not self.digest.abridged:
            return self
        whole = SessionLog(self.home, self.folder)
        whole.look()
        while whole.behind:
            whole.read()
        return whole

    def read(self) -> int:
        """Reads the next piece, and returns its size in bytes."""
        try:
            lines = self.lines.read()
            self.digest.feed(lines)
        except Rewritten:
            self._start_over()
        except FileNotFoundError:
            self.stamp, self.lines.caught_up = None, True
        except Unreadable as error:
            self.fault, self.lines = error.fault, LogLines(self.path)
        else:
            if not self.digest.tally.open:
                self.writer = self._written_off_at = None
            return len(lines)
        return 0

    def judge(self, writers: LivenessCheck) -> bool:
        """Checks whether an open turn still has a writer. True if the answer has changed."""
        if self.writer is UNSEEN and not (self.lock and writers.holds(self.lock)):
            return False
        before, writer = self.writer, writers.of(self.home, self.lock, self.heard_at)
        if writer.is_ == "gone" and self._written_off_at not in (None, self.lines.offset):
            # The log grew, so its writer may be in a container that hides locks and processes.
            writer = UNSEEN
        elif writer.is_ == "gone" and stamp_at(self.path) != self.stamp:
            # The writer may have closed the turn and exited since the log was read.
            self.look()
            self.writer = None
            return False
        self.writer = writer
        self._written_off_at = self.lines.offset if writer.is_ == "gone" else None
        return writer != before

    def _start_over(self) -> None:
        self.lines, self.digest = LogLines(self.path), SessionSummary()
        self.fault = self.writer = self._written_off_at = None


def _lock_at(path: str) -> Lock | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino

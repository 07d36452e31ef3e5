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
        self.summary = SessionSummary()
        self.error_code: str | None = None
        self._gone_at_offset: int | None = None
        """The read offset when its writer was found to be gone."""

    @property
    def id(self) -> str:
        if self.summary.header:
            return self.summary.header.id
        return _ESCAPED.sub(lambda unit: chr(int(unit[1], 16)), self.folder.rpartition("/")[2])

    @property
    def heard_at(self) -> int:
        header = self.summary.header
        return max(self.summary.heard_at or 0, header.created_at if header else 0)

    @property
    def behind(self) -> bool:
        return self.error_code is None and not self.lines.caught_up

    @property
    def open(self) -> bool:
        return self.error_code is None and self.lines.caught_up and self.summary.totals.open

    def reload(self) -> bool:
        """Checks the file, and returns whether it changed. Sets `stamp` to None if it is gone."""
        names = names_in(self.folder)
        # An upgrade leaves the older file beside the new one.
        logs = ((int(m[1] or 0), m[0]) for m in map(_LOG.fullmatch, names) if m)
        path = f"{self.folder}/{max(logs, default=(0, 'session.jsonl'))[1]}"
        self.lock = _lock_at(f"{self.folder}/session.lock") if "session.lock" in names else None
        stamp = stamp_at(path)
        if (path, stamp) == (self.path, self.stamp):
            return False
        start_over = path != self.path or self.error_code is not None
        self.path, self.stamp = path, stamp
        if start_over:
            self._start_over()
        self.lines.caught_up = False
        if self.writer and self.writer.state == "gone":
            self.writer = None
        return True

    def resume(self, position: Position, summary: SessionSummary) -> None:
        self.lines, self.summary = LogLines.at(self.path, position), summary

    @classmethod
    def whole(cls, home: str, folder: str) -> "SessionLog":
        """A log that has been read to its end, for one thread's own use."""
        log = cls(home, folder)
        log.reload()
        while log.behind:
            log.read()
        return log

    def unabridged(self) -> "SessionLog":
        return self.whole(self.home, self.folder) if self.summary.abridged else self

    def read(self) -> int:
        """Reads the next piece, and returns its size in bytes."""
        try:
            lines = self.lines.read()
            self.summary.feed(lines)
        except Rewritten:
            self._start_over()
        except FileNotFoundError:
            self.stamp, self.lines.caught_up = None, True
        except Unreadable as error:
            self.error_code, self.lines = error.error_code, LogLines(self.path)
        else:
            if not self.summary.totals.open:
                self.writer = self._gone_at_offset = None
            return len(lines)
        return 0

    def check_writer(self, writers: LivenessCheck) -> bool:
        """Checks whether an open turn still has a writer. True if the answer has changed."""
        if self.writer is UNSEEN and not (self.lock and writers.holds(self.lock)):
            return False
        before, writer = self.writer, writers.of(self.home, self.lock, self.heard_at)
        if writer.state == "gone" and self._gone_at_offset not in (None, self.lines.offset):
            # The log grew, so its writer may be in a container that hides locks and processes.
            writer = UNSEEN
        elif writer.state == "gone" and stamp_at(self.path) != self.stamp:
            # The writer may have closed the turn and exited since the log was read.
            self.reload()
            self.writer = None
            return False
        self.writer = writer
        self._gone_at_offset = self.lines.offset if writer.state == "gone" else None
        return writer != before

    def _start_over(self) -> None:
        self.lines, self.summary = LogLines(self.path), SessionSummary()
        self.error_code = self.writer = self._gone_at_offset = None


def _lock_at(path: str) -> Lock | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino

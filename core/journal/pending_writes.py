"""Lets the engine record how work ended, even when the disk is full."""

import contextlib
import errno
import sqlite3
import tempfile
from collections.abc import Callable
from typing import IO

from routedeck.core.base.home import Home

RESERVE_BYTES = 2 * 1024 * 1024


class DiskReserve:
    """Space that is set aside while work runs. The file has no name, so it ends with the engine."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._file: IO[bytes] | None = None

    def secure(self) -> None:
        """Reserves the space, or raises. Call it before any work starts."""
        if self._file:
            return
        try:
            self._file = tempfile.TemporaryFile(buffering=0, dir=self._home.folder)  # noqa: SIM115
            if self._file.write(bytes(RESERVE_BYTES)) < RESERVE_BYTES:
                raise OSError(errno.ENOSPC, "short write")
        except OSError as error:
            self.release()
            raise self._home.unwritable(error) from None

    def release(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


class PendingWrites:
    """Writes that failed, as on a full disk, and are retried."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._writes: list[Callable[[], object]] = []

    def __bool__(self) -> bool:
        return bool(self._writes)

    def record(self, write: Callable[[], object]) -> None:
        """Writes now, or retries later. `write` is one transaction, and may be called again."""
        if self._database.in_transaction:
            write()  # It is part of the caller's transaction.
            return
        self._writes.append(write)
        if len(self._writes) == 1:
            with contextlib.suppress(sqlite3.Error):
                self.flush()

    def flush(self) -> None:
        """Retries all writes, and raises the first error."""
        obstacles = []
        for write in list(self._writes):
            self._writes.remove(write)
            try:
                write()
            except sqlite3.Error as error:
                self._writes.append(write)
                obstacles.append(error)
        if obstacles:
            raise obstacles[0]

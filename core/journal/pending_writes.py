"""What lets the engine say how work ended, even when the disk is full."""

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
        """No work begins without it."""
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
    """Endings that have happened, and that the journal has yet to take."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._writes: list[Callable[[], object]] = []

    def __bool__(self) -> bool:
        return bool(self._writes)

    def record(self, write: Callable[[], object]) -> None:
        """Now, or as soon as it can be. `write` is one transaction, and may be called again."""
        if self._database.in_transaction:
            write()  # It stands or falls with the rest.
            return
        self._writes.append(write)
        if len(self._writes) == 1:
            with contextlib.suppress(sqlite3.Error):
                self.flush()

    def flush(self) -> None:
        """Raises what still stands in the way."""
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

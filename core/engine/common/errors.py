"""Turns any exception into a `Problem`, and masks the log."""

import errno
import logging
import sqlite3
from collections.abc import Callable

from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.home import NO_SPACE, Home, disk_full
from routedeck.core.journal.reader import journal_problem

SHORTAGES = ("DISK_FULL", "TOO_MANY_OPEN_FILES", "OUT_OF_MEMORY")
"""The errors that come from this machine, not from a route."""
_log = logging.getLogger(__name__)


class MaskingFormatter(logging.Formatter):
    """Keeps secrets out of the log: a traceback may quote what the engine was working on."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        super().__init__("%(asctime)s %(name)s: %(message)s")
        self._mask = mask

    def format(self, record: logging.LogRecord) -> str:
        return self._mask(super().format(record))


def as_problem(error: Exception, home: Home) -> Problem:
    match error:
        case Problem():
            return error
        case sqlite3.Error():
            return journal_problem(error, home.journal)
        case OSError() if error.errno in NO_SPACE:
            return disk_full(error.filename or home.folder)
        case OSError(errno=errno.EMFILE | errno.ENFILE):
            hint = Hint.of("Raise `ulimit -n`, and then `", Fix("engine_stop"), "`.")
            return Problem("TOO_MANY_OPEN_FILES", "The engine has too many open files.", hint)
        case OSError() if error.filename:
            return Problem("SYSTEM_ERROR", f"Cannot use {error.filename!s:.500}: {error.strerror}.")
        case MemoryError():
            return Problem("OUT_OF_MEMORY", "The engine ran out of memory.")
    _log.error("Unexpected error", exc_info=error)
    message = f"Unexpected {type(error).__name__}: {error}"
    return Problem(
        "INTERNAL_ERROR", message, "engine.log in routedeck's home folder has the details."
    )

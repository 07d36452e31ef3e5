"""Remembers the ids of requests, so that one that is sent again is not carried out again.

A receipt is an empty file, made before the request starts. It holds no text, so `forget` has
nothing to delete. The answer itself is kept only in memory.
"""

import asyncio
import os
import re
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.home import Home

_KEPT_SECONDS = 7 * 24 * 3600
_KEPT_ANSWERS = 200
_Result = dict[str, Any]


class Receipts:
    def __init__(self, home: Home) -> None:
        self._home, self._folder = home, home.folder / "receipts"
        self._tasks: dict[str, asyncio.Task[_Result]] = {}
        self._asked_at = -float("inf")

    def awaited(self, seconds: float) -> bool:
        """Whether a request with an id ended so lately that its sender may still ask again."""
        return time.monotonic() - self._asked_at < seconds

    def once(
        self, name: str, start: Callable[[], Coroutine[Any, Any, _Result]]
    ) -> asyncio.Task[_Result]:
        """Start a request, or return the task of the earlier one with this id."""
        if name not in self._tasks:
            self._write(name)
            for old in [old for old, task in self._tasks.items() if task.done()][:-_KEPT_ANSWERS]:
                del self._tasks[old]
            self._tasks[name] = asyncio.create_task(start())
            self._tasks[name].add_done_callback(self._note_end)
        return self._tasks[name]

    def _note_end(self, _task: object) -> None:
        self._asked_at = time.monotonic()

    def _write(self, name: str) -> None:
        if not re.fullmatch("[0-9a-f]{16,64}", name):
            raise BadInput("INVALID_INPUT", "A request's id is 16 to 64 hex digits.")
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            if not self._tasks:
                self._remove_old()
            (self._folder / name).touch(mode=0o600, exist_ok=False)
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        except FileExistsError:
            message = "An earlier engine took this request, and its answer was lost on the way."
            hint = Hint.of("It was not repeated. `", Fix("runs"), "` shows what was recorded.")
            raise Problem("ALREADY_RECEIVED", message, hint) from None
        except OSError as error:
            raise self._home.unwritable(error) from None

    def _remove_old(self) -> None:
        for receipt in self._folder.iterdir():
            with suppress(OSError):
                if time.time() - receipt.stat().st_mtime > _KEPT_SECONDS:
                    receipt.unlink()

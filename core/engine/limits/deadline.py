"""A time limit that stands still while a person is being waited for."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Deadline:
    def __init__(self, seconds: float, on_passed: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_passed = on_passed
        self._timer = self._loop.call_later(seconds, on_passed)
        self._left = seconds
        self._pauses = 0

    @contextmanager
    def paused(self) -> Iterator[None]:
        if not self._pauses:
            self._left = self._timer.when() - self._loop.time()
        self._hold()
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._timer = self._loop.call_later(self._left, self._on_passed)

    def cancel(self) -> None:
        """A pause that never ends."""
        self._hold()

    def _hold(self) -> None:
        self._pauses += 1
        self._timer.cancel()

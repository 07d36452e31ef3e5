"""A time limit that can be paused while a person is asked."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Deadline:
    def __init__(self, seconds: float, on_passed: Callable[[], None]) -> None:
        self._left, self._on_passed = seconds, on_passed
        self._timer: asyncio.TimerHandle | None = None
        self._pauses = 1

    def start(self) -> None:
        """Starts the clock, or ends one pause."""
        self._pauses -= 1
        if not self._pauses:
            self._timer = asyncio.get_running_loop().call_later(self._left, self._on_passed)

    def stop(self) -> None:
        """Stops the clock until a matching `start`."""
        self._pauses += 1
        if self._timer:
            self._left = self._timer.when() - asyncio.get_running_loop().time()
            self._timer.cancel()
            self._timer = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

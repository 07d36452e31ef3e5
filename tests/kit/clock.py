"""A wall clock that a test moves, for an engine in the test's own process."""

import time
import types

import pytest

from routedeck.core.base import clock as real


class Clock:
    def __init__(self):
        self.skipped = 0

    def skip(self, seconds):
        """As if the computer had slept: timers notice nothing."""
        self.skipped += int(seconds * 1e9)

    def time_ns(self):
        return time.time_ns() + self.skipped

    def in_seconds(self, seconds):
        return real.now() + int(seconds * 1000)


@pytest.fixture
def clock(monkeypatch):
    made = Clock()
    moved = types.SimpleNamespace(**vars(time) | {"time_ns": made.time_ns})
    monkeypatch.setattr(real, "time", moved)
    monkeypatch.setattr("routedeck.core.engine.limits.quotas.POLL_MS", 5)
    return made

"""Decides whether a failed model request is sent again, and after how long."""

import random

from routedeck.core.model.backend import Backoff

_MAX_FACTOR = 120
"""The longest pause, as a multiple of the first."""
_MAX_BROKEN_REPLIES = 5
"""A reply that had begun is paid for, and a proxy may cut every long one."""


class Retries:
    """The retries of one request."""

    def __init__(self, backoff: Backoff) -> None:
        self.count = 0
        self._waited = 0.0
        self._backoff = backoff
        self._broken = 0

    def next_pause(self, asked_for: float | None, *, had_content: bool) -> float | None:
        """Seconds to wait before the next try, or None to give up."""
        longest = self._backoff.first_pause * min(2**self.count, _MAX_FACTOR)
        # The jitter keeps runs that failed together from returning together.
        pause = max(asked_for or 0, longest * random.uniform(0.75, 1))
        self._broken += had_content
        if self._waited + pause > self._backoff.seconds or self._broken > _MAX_BROKEN_REPLIES:
            return None
        self.count += 1
        self._waited += pause
        return pause

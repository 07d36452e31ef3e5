"""Picks out the events that have not been told yet."""

from collections.abc import Sequence

from routedeck.core.base.clock import now
from routedeck.core.model.events import Event

_STEP_MS = 60_000
# For a host whose clock is behind, and for files that are read late.
_OVERLAP_MS = 180_000


class NewEvents:
    """Follows one source. What happened before `began` is never new."""

    def __init__(self, began: int) -> None:
        self.since = self._began = began
        """The time to read from."""
        self._told: set[str] = set()

    def among(self, events: Sequence[Event]) -> list[Event]:
        new = [one for one in events if one.at >= self._began and one.key not in self._told]
        self._told.update(one.key for one in new)
        # One step for each reading, so that an old answer after a sleep skips nothing.
        if now() - self.since > _OVERLAP_MS + _STEP_MS:
            self.since += _STEP_MS
        return new

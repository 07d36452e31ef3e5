"""What the journal keeps of races. The rules of `records.py` apply."""

from typing import Literal

from routedeck.core.model.records import Origin, Record
from routedeck.core.model.usage import Budget
from routedeck.core.text.free_text import Free

RaceState = Literal["RUNNING", "COMPLETED", "CANCELLED", "INTERRUPTED_UNKNOWN"]


class Race(Record, frozen=True, kw_only=True):
    """One task given to several routes. An attempt is named by the id of its first run."""

    created_at: int
    state: RaceState
    attempts: tuple[str, ...]
    """In the order of their routes."""
    reviewed: bool = False
    first: bool = False
    """The first attempt to pass stops the others."""
    budget: Budget = Budget()
    """For all attempts and their reviews together."""
    best: str | None = None
    """The first in rank when it ended. None if no attempt had passed."""
    tied: tuple[str, ...] = ()
    """If others ranked as high as `best`: all of them, `best` included. Then none has won."""
    chosen: str | None = None
    """The attempt that the operator applied or landed, whatever its rank."""
    parent: str | None = None
    origin: Origin | None = None
    reason: str | None = None
    message: Free[str | None] = None
    """Why it was cut off."""
    finished_at: int | None = None

    @property
    def active(self) -> bool:
        return self.state == "RUNNING"

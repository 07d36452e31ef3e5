"""What the journal keeps of races."""

from typing import Literal

from msgspec import Struct

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.model.check_states import CheckState
from routedeck.core.model.records.base import Origin, Record
from routedeck.core.model.records.status import Status
from routedeck.core.model.usage import Budget
from routedeck.core.text.free_text import Free

RaceState = Literal["RUNNING", "COMPLETED", "CANCELLED", "INTERRUPTED_UNKNOWN"]
AttemptVerdict = Literal["verified", "partial", "missing", "failed"]


class AttemptResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an attempt is ranked by. A field is None where it does not apply, or is unknown."""

    id: str
    route: str = ""
    status: Status
    changed_files: int | None = None
    checks: CheckState | None = None
    verdict: AttemptVerdict | None = None
    cost_usd: float | None = None
    reason: str | None = None
    """Why its author ended early."""

    @property
    def cut_off(self) -> bool:
        """Whether its work, its checks or its review did not come to an end."""
        unchecked = self.checks in ("running", "unfinished")
        return self.status != "done" or unchecked or self.verdict == "missing"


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
    results: tuple[AttemptResult, ...] = ()
    """As they stood when it ended."""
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

    def winner(self) -> str:
        """The attempt that its id stands for: the chosen one, or else the one best."""
        if winner := self.chosen or (None if self.tied else self.best):
            return winner
        if self.active:
            raise Refusal("RUN_IS_ACTIVE", f"{self.id} is under way.", Fix("wait", self.id))
        why = f"{' and '.join(self.tied)} tie" if self.tied else "no attempt passed"
        hint = Hint.of("Name an attempt. To see them: ", Fix("show", self.id))
        raise Refusal("NO_BEST_ATTEMPT", f"{self.id} has no winner: {why}.", hint)

"""A review and its cycles."""

from msgspec import Struct

from routedeck.core.base.fixes import Fix
from routedeck.core.model.records.base import Origin, Record
from routedeck.core.model.records.runs import RouteOverride
from routedeck.core.model.usage import Budget
from routedeck.core.text.free_text import Free


class PanelMember(Struct, frozen=True, kw_only=True):
    route: str
    run: str | None = None
    """Its last run. None if it could not start."""
    declared: str | None = None


class Cycle(Struct, frozen=True, kw_only=True, omit_defaults=True):
    review: str
    independent: bool
    earlier: tuple[str, ...] = ()
    """Its reviewers' runs before the last: for other parts, or with a reply that was restated."""
    declared: str | None = None
    decision: str | None = None
    revise: str | None = None
    checks: tuple[int | None, ...] = ()
    """The exit status of each. None ran out of time."""
    compaction: str | None = None
    panel: tuple[PanelMember, ...] = ()
    """With several reviewers. The run in `review` then holds their joint verdict."""


class Review(Record, frozen=True, kw_only=True):
    subject: str
    final_subject: str
    created_at: int
    max_cycles: int
    require_independent: bool = False
    parent: str | None = None
    origin: Origin | None = None
    to_reviewer: Free[str | None] = None
    to_reviser: Free[str | None] = None
    objective: Free[str | None] = None
    acceptance: Free[tuple[str, ...]] = ()
    checks: Free[tuple[str, ...]] = ()
    pin: RouteOverride = RouteOverride()
    panel: tuple[str, ...] = ()
    """The routes of its reviewers, if there are several."""
    follows: str | None = None
    """The earlier review whose findings it takes over."""
    probe: bool = True
    compact: bool = False
    max_rounds: int = 1
    max_tokens: int | None = None
    budget: Budget = Budget()
    fingerprint: str | None = None
    """Of a review of commits: the same for the same commits and terms."""
    cycles: tuple[Cycle, ...] = ()
    stop: str | None = None
    reason: str | None = None
    message: Free[str | None] = None
    hint: Free[str | None] = None
    fix: Free[tuple[Fix, ...]] = ()
    finished_at: int | None = None

    @property
    def active(self) -> bool:
        return self.stop is None

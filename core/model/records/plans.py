"""What the journal keeps of plans."""

from typing import Any, Literal

from msgspec import Struct

from routedeck.core.model.permissions import Permission
from routedeck.core.model.records.base import Origin, Record
from routedeck.core.model.tasks import DataClass
from routedeck.core.model.usage import Budget
from routedeck.core.text.free_text import Free

StageDecision = Literal["approved", "denied", "retry", "accepted"]
Disposition = Literal["achieved", "partial", "abandoned"]


class CriterionOutcome(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    met: bool
    note: str = ""


class Execution(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One `plan run`: what the operator gave it, and the limits that hold for it now."""

    cwd: str
    permission: Permission
    started_at: int
    budget: Budget = Budget()
    max_subagents: int | None = None
    worktree: bool = False
    stop: str | None = None
    finished_at: int | None = None


class Workflow(Record, frozen=True, kw_only=True):
    state: Literal["active", "completed", "superseded"]
    created_at: int
    updated_at: int
    version: int
    pattern: str
    stages: int
    by_operator: bool
    excerpt: Free[str | None] = None
    made_from: Free[str | None] = None
    parent: str | None = None
    origin: Origin | None = None
    data_class: DataClass = "public"
    supersedes: str | None = None
    superseded_by: str | None = None
    disposition: Disposition | None = None
    outcome: Free[str | None] = None
    criteria: Free[tuple[CriterionOutcome, ...]] = ()
    execution: Execution | None = None
    """The latest `plan run`."""
    message: Free[str | None] = None
    """Why that was interrupted."""
    checks: Free[tuple[str, ...] | None] = None
    """Those that the operator last named. None leaves them to the project."""
    merged_works: tuple[str, ...] = ()
    """The runs of kind `merged` that it has had. The plan's id stands for the last."""

    @property
    def active(self) -> bool:
        """Whether the engine is running it. `state` says whether it is still open."""
        return bool(self.execution and self.execution.stop is None)

    @property
    def version_id(self) -> str:
        return f"{self.id}.v{self.version}"


class Version(Record, frozen=True, kw_only=True):
    workflow: str
    number: int
    created_at: int
    by_operator: bool
    reason: Free[str | None] = None
    spec: Free[dict[str, Any]] = {}


class Attempt(Record, frozen=True, kw_only=True):
    """One attempt at a stage. It names its run beforehand, so a crash leaves no stray work."""

    workflow: str
    version: int
    created_at: int
    run: str
    stage: Free[str] = ""
    fingerprint: Free[str] = ""
    """A digest of the stage, and of the attempts whose results it gets."""
    reviews: tuple[str, ...] = ()
    conforms: bool = False
    """Its answer was found to meet its schema."""
    branch: Free[str | None] = None
    decision: StageDecision | None = None
    reason: str | None = None
    message: Free[str | None] = None
    """Why its run or its review could not start, or what is wrong with its answer."""
    merging: bool = False
    """Its work passed its checks and review, and its merge has begun."""
    not_merged: Free[str | None] = None
    """Why its merge stopped."""
    repairs: int = 0
    """How often its merge sent it back to its author."""
    outdated_reviews: int = 0
    """How many of its reviews came before the last of those."""


DRAFTED_BY = "the answer of "
"""How a plan's `made_from` begins if the id of the run that wrote it follows."""


def drafter_in(made_from: str | None) -> str | None:
    before, _, run = (made_from or "").partition(DRAFTED_BY)
    return None if before else run or None

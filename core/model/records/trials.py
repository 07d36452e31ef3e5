"""What the journal keeps of trials."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from routedeck.core.base.fixes import Fix
from routedeck.core.model.permissions import Permission
from routedeck.core.model.records.base import Origin, Record
from routedeck.core.model.records.routes import Route
from routedeck.core.model.usage import Budget
from routedeck.core.model.verdicts import Declared
from routedeck.core.text.free_text import Free

TrialState = Literal["REQUESTED", "RUNNING", "COMPLETED", "STOPPED"]
Preparation = Literal["usable", "passes_before", "fails_after", "flaky", "setup_fails"]
"""What a commit's tests did on its parent and on the commit itself."""
SKIPPED_BECAUSE: dict[Preparation, str] = {
    "passes_before": "whose tests pass without the change",
    "fails_after": "whose tests fail even with the change",
    "flaky": "whose tests are flaky",
    "setup_fails": "on whose parent the setup fails",
}
Outcome = Literal["solved", "failed", "unavailable"]
"""`unavailable` is an outage, a limit or a cancellation. It says nothing about the model."""


class Trial(Record, frozen=True, kw_only=True):
    created_at: int
    state: TrialState
    cwd: str
    repository: str
    """The top folder of the user's checkout."""
    head: str
    """The commit whose history the tasks come from."""
    commits: int
    """How many tasks it is to have."""
    routes: tuple[str, ...]
    reviewers: tuple[str, ...] = ()
    permission: Permission = "edit"
    checks: Free[tuple[str, ...]] = ()
    conditions: str = ""
    """A digest of the folder, the commands and the dependencies that `prepared` is valid for."""
    prepared: dict[str, Preparation] = {}
    """By commit. Those that are `usable` are its tasks."""
    budget: Budget = Budget()
    parent: str | None = None
    origin: Origin | None = None
    """Like `parent`, who asked the operator for it."""
    reason: str | None = None
    message: Free[str | None] = None
    hint: Free[str | None] = None
    fix: Free[tuple[Fix, ...]] = ()
    finished_at: int | None = None

    @property
    def active(self) -> bool:
        return self.state == "RUNNING"

    @property
    def tasks(self) -> list[str]:
        return [commit for commit, found in self.prepared.items() if found == "usable"]


class TrialVerdict(Struct, frozen=True, kw_only=True):
    """What one reviewer declared of an attempt. The truth is the attempt's `outcome`."""

    route: Route
    run: str
    declared: Declared

    @property
    def approves(self) -> bool:
        return self.declared == "verified"


class TrialAttempt(Record, frozen=True, kw_only=True):
    """One route's attempt at one task. It is tagged with its trial."""

    trial: str
    commit: str
    subject: Free[str] = ""
    route: Route
    run: str | None = None
    """None if it could not start. The run has the cost and the time."""
    outcome: Outcome | None = None
    """None until it is judged. Only `solved` and `failed` count in a score."""
    why: Free[str | None] = None
    """The end of the failed check's output, or why it was unavailable."""
    verdicts: tuple[TrialVerdict, ...] = ()
    """Of the reviewers that declared one."""
    no_verdict: tuple[str, ...] = ()
    """The reviewers that had their chance and declared none. They are not asked again."""
    done: bool = False
    """It is judged and reviewed, and its copy is removed."""

    @property
    def finished(self) -> bool:
        """Whether nothing is left to run when its trial continues."""
        return self.done and self.counts

    def unheard(self, reviewers: Iterable[str]) -> list[str]:
        """Those that have yet to review it. No route reviews its own attempt."""
        heard = {self.route.id, *self.no_verdict, *(one.route.id for one in self.verdicts)}
        return [name for name in reviewers if name not in heard]

    @property
    def counts(self) -> bool:
        return self.outcome in ("solved", "failed")

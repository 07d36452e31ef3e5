"""A run: where it works, why it went to its route, and how it ended."""

from typing import Any, Literal, final

from msgspec import Struct

from routedeck.core.base.fixes import Fix
from routedeck.core.base.structs import replace
from routedeck.core.model.check_states import CheckState
from routedeck.core.model.file_diffs import LeftOut
from routedeck.core.model.findings import Finding
from routedeck.core.model.permissions import Permission
from routedeck.core.model.providers import independent
from routedeck.core.model.records.base import Origin, Record
from routedeck.core.model.records.routes import Route
from routedeck.core.model.tasks import Pool, Task
from routedeck.core.model.usage import Budget, Limit, OnLimit, Usage
from routedeck.core.model.verdicts import Check, Verdict
from routedeck.core.text.free_text import Free

RunKind = Literal["delegate", "ask", "review", "revise", "compact", "changes", "merged", "imported"]
Decision = Literal["kept", "undone"]
Fate = Literal["applied", "discarded", "undone", "landed", "merged"]
Seal = tuple[int, str]
"""The last piece of a transcript that is sealed, and a digest of all up to there."""
RunState = Literal[
    "QUEUED",
    "RUNNING",
    "PLANNED",  # accepted but not started; waits for `resume`
    "NOT_STARTED",
    "COMPLETED",
    "PARTIAL",
    "PARTIAL_NEEDS_RECONCILIATION",
    "PARTIAL_NO_PROGRESS",
    "FAILED",
    "INTERRUPTED_UNKNOWN",
]


class HeldBack(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Why a run's last landing left it out."""

    reason: str
    message: str
    hint: str | None = None
    fix: tuple[Fix, ...] = ()
    snapshot: str | None = None


class Scope(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Where a child works and what it may do there."""

    cwd: str
    permission: Permission = "readonly"
    tools: frozenset[str] | None = None
    """None is all that the permission allows; empty is none."""
    read_key_files: bool = False
    max_tokens: int | None = None
    deadline_seconds: float | None = None

    @property
    def has_tools(self) -> bool:
        return self.tools is None or bool(self.tools)

    @property
    def writes(self) -> bool:
        return self.permission != "readonly"


class RouteOverride(
    Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    """The caller's choice of route. Empty leaves it to the selector."""

    route: str | None = None
    backend: str | None = None
    model: str | None = None
    effort: str | None = None
    role_backend: str | None = None
    """The backend that the role calls for, which the rest must agree with."""

    def for_each(self, panel: tuple[str, ...]) -> list["RouteOverride"]:
        """The choice for each route of a panel. Without one, only itself."""
        return [replace(self, route=route) for route in panel] or [self]


class ReviewedState(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The work as a reviewer was shown it."""

    mark: str | None = None
    files: dict[str, str] = {}
    """A digest of each changed file."""
    whole: bool = True
    """False if it got a summary of the answer."""
    turns: int = 0
    changed_files: int | None = None
    left_out: tuple[LeftOut, ...] = ()
    parts: int = 1
    """How many requests the diff took."""
    guidelines: dict[str, bool] = {}
    """The project's guidelines that it was sent, and for each whether in full."""


class OwnChanges(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The range that the user's own changes were taken from. Empty for the working tree."""

    commit: str | None = None
    """The last commit of the range."""
    commits: int | None = None
    growing_range: str | None = None
    """The range that will hold these commits and those that follow them."""
    warning: str | None = None
    staged: bool = False
    """Whether they were taken from the index."""


class Failover(Struct, frozen=True, kw_only=True, omit_defaults=True):
    route: str
    evidence_id: str
    code: str
    reason: str
    to: str | None = None
    """None if it was denied."""


AT_A_LIMIT = "NO_WORK_DONE"
"""The reason of a failover that needs no opt-in."""


class Handover(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A route that did part of a run's work, and so is one of its authors."""

    route: Route
    evidence_id: str
    turn: int
    """Its last."""
    to: str
    served_model: str | None = None


class Routing(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Why a run went where it did."""

    routed_by: Literal["SELECTOR", "CALLER_SUPPLIED", "AUTHOR"]
    pool: Pool | None = None
    reason: str | None = None
    grounds: tuple[str, ...] = ()
    passed_over: dict[str, str] = {}
    """The routes that would have come first, and the reason against each."""
    standby: tuple[str, ...] = ()
    spread: bool = False
    failover: bool = False
    avoid: str | None = None
    """A provider that the caller wanted to keep away from."""
    why: str | None = None
    """With `route_by`, a sentence on what the scores said."""


@final
class Run(Record, frozen=True, kw_only=True):
    kind: RunKind
    state: RunState
    created_at: int
    task: Task
    scope: Scope
    route: Route
    routing: Routing
    evidence_id: str
    attestation_ids: tuple[str, ...] = ()
    intent: Free[str | None] = None
    excerpt: Free[str | None] = None
    prompt: Free[str] = ""
    objective: Free[str | None] = None
    acceptance: Free[tuple[str, ...]] = ()
    persona: Free[str | None] = None
    max_rounds: int = 1
    budget: Budget = Budget()
    repository: str | None = None
    """The user's repository that it is scored in."""
    worktree: str | None = None
    """Where it works in place of `scope.cwd`."""
    checkout: str | None = None
    """A reviewer's folder: a copy of its subject's snapshot, removed after the review."""
    role: str | None = None
    """As the caller named it."""
    schema: Free[dict[str, Any] | None] = None
    images: tuple[str, ...] = ()
    """The media type of each."""
    parent: str | None = None
    """The run that asked for this one."""
    origin: Origin | None = None
    levels: int = 0
    """How many levels of children it may have below it."""
    continues: str | None = None
    """The run whose session it took over: a revision its author's, a reviewer its own."""
    thread: str | None = None
    """The first run of that chain, if it is another."""
    batch: str | None = None
    race: str | None = None
    """The race of an attempt, of its revisions and of its reviewers."""
    trial: str | None = None
    """The trial of an attempt and of its reviewers. Such work is never applied or landed."""
    workflow: str | None = None
    merges_into: str | None = None
    """For a stage that writes in a worktree: the run that holds its plan's merged work."""
    forked_from: str | None = None
    forked_at: int = 0
    """How many of that run's turns it starts from."""
    review: str | None = None
    """The review that this run is a step of."""
    subject: str | None = None
    """The run that it reviews or revises."""
    fixes: str | None = None
    """The user's own changes that it was started to fix. Its reviews cover those too."""
    repairs: tuple[str, str] | None = None
    """The thread and the snapshot whose change it took over at a landing, and lands in place of.

    The snapshot is empty until its worktree holds that change.
    """
    under: str | None = None
    """The run that it is listed beneath."""

    pending: Free[tuple[str, ...]] = ()
    """Prompts accepted and not yet sent."""
    turns: int = 0
    session_id: str | None = None
    reconnects: int = 0
    attached_to: tuple[int, int] | None = None
    """The process in which a person has the session open."""
    unobserved: tuple[tuple[int, int | None], ...] = ()
    served_model: str | None = None
    served_makers: tuple[str, ...] = ()
    """Providers inferred from the served models' names."""
    usage: Usage | None = None
    started_at: int | None = None
    finished_at: int | None = None
    output: Free[str] = ""
    seal: Free[Seal | None] = None
    failovers: tuple[Failover, ...] = ()
    handovers: tuple[Handover, ...] = ()
    """Those of its whole thread."""
    void_turns: tuple[int, ...] = ()
    """Turns whose prompt was sent again. No model is told of them."""
    untouched: bool = False
    """It is known to have run no command that could write, and to have written no file."""
    on_limit: OnLimit | None = None
    """None leaves it to the config."""
    limit: Limit | None = None
    """What its next request waits for."""
    files: Free[tuple[str, ...]] = ()
    """The absolute paths of what its thread has changed, up to and with this run."""
    ignored: Free[tuple[LeftOut, ...]] = ()
    """What its commands did to ignored files, which are not in the diff."""
    own_changes: Free[OwnChanges | None] = None
    diff: Free[str | None] = None
    """The same change, masked, for reading. None outside a git repository."""
    changed_files: int | None = None
    snapshot: str | None = None
    """The id of the files' content. A check or a verdict is valid for this one only."""
    cleaned: bool = False
    """`clean` has removed its snapshots."""
    fate: Fate | None = None
    landing: bool = False
    """It is in the queue of a landing."""
    commit: str | None = None
    """Recorded before the branch moves. Until `fate` is set, only git knows whether it has."""
    branch: str | None = None
    pull_request: Free[str | None] = None
    held_back: Free[HeldBack | None] = None
    decision: Decision | None = None
    """How a person reconciled it."""
    decision_note: Free[str | None] = None
    verdict: Free[Verdict | None] = None
    other_findings: Free[tuple[Finding, ...]] = ()
    """What reviewers found in a cycle that ended without a verdict."""
    checks: Free[tuple[Check, ...]] = ()
    """The latest results of its checks. A reviewer's are those that it was shown."""
    check_commands: Free[tuple[str, ...] | None] = None
    """They run after each writing turn and before each review. None leaves it to the project."""
    check_state: CheckState | None = None
    checked_content: str | None = None
    """The snapshot that `checks` ran on."""
    setup_commands: Free[tuple[str, ...]] = ()
    """They run in its new worktree, before its first turn."""
    steered_by_agent: bool = False
    """A child or an MCP client sent it a follow-up, or wrote its plan."""
    masks_allowed: bool = False
    """Where an original is gone, models may be told its past in masked form."""
    last_review: str | None = None
    seen: Free[ReviewedState | None] = None
    reason: str | None = None
    message: Free[str | None] = None
    hint: Free[str | None] = None
    fix: Free[tuple[Fix, ...]] = ()

    @property
    def active(self) -> bool:
        return self.state in ("QUEUED", "RUNNING")

    @property
    def directed_by_agent(self) -> bool:
        """Whether a child or an MCP client started or steered it."""
        return bool(self.parent or self.origin or self.steered_by_agent)

    @property
    def thread_id(self) -> str:
        """The id that its session and its changes are stored under."""
        return self.thread or self.id

    @property
    def providers(self) -> list[str | None]:
        """The providers of its routes, and those that really served it."""
        earlier = (handover.route.provider for handover in self.handovers)
        return [self.route.provider, *earlier, *self.served_makers]

    @property
    def skipped_turns(self) -> tuple[int, ...]:
        """Its void turns. Before those were recorded, each failover voided one of the first."""
        count = sum(bool(one.to) and one.reason != AT_A_LIMIT for one in self.failovers)
        return self.void_turns or tuple(range(1, count + 1))

    @property
    def kept_turns(self) -> int:
        return self.turns - len(self.skipped_turns)

    @property
    def avoided_provider(self) -> bool | None:
        """Whether none of them is the provider to avoid. None if the caller named none."""
        return independent(self.routing.avoid, self.providers) if self.routing.avoid else None

    @property
    def live_worktree(self) -> str | None:
        return None if self.fate else self.worktree

    @property
    def folder(self) -> str:
        return self.checkout or self.live_worktree or self.scope.cwd

"""What a client may ask of the engine. The console, the commands and any other caller use these."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from routedeck.core.model.permissions import Permission
from routedeck.core.model.records.decisions import LandTerms
from routedeck.core.model.records.plans import CriterionOutcome, Disposition
from routedeck.core.model.records.runs import Decision, RouteOverride, Scope
from routedeck.core.model.tasks import DataClass, FurtherProbe, Task
from routedeck.core.model.usage import Budget, OnLimit

MAX_PROMPT = 4_000_000
DEFAULT_CYCLES = 3
MAX_CYCLES = 10
MAX_PANEL = 8
MAX_ATTEMPTS = 8
MAX_BATCH_ITEMS = 200
DEFAULT_TRIAL_TASKS = 10
MAX_TRIAL_TASKS = 200
KEPT_DAYS = 14
_ITEM_ID = "up to 20 of A-Z, a-z, 0-9, _ and -, in quotes"
_Objective = Annotated[str, Meta(max_length=20_000)]
_Criteria = Annotated[
    tuple[Annotated[str, Meta(pattern=r"\S", max_length=2000)], ...], Meta(max_length=50)
]


class Request(
    Struct, frozen=True, kw_only=True, tag=True, forbid_unknown_fields=True, omit_defaults=True
):
    """The base of requests. Tags are explicit and defaults omitted, for other versions."""


class Qualify(Request, frozen=True, kw_only=True, tag="Qualify"):
    routes: tuple[str, ...]
    model: str | None = None
    effort: str | None = None
    probes: tuple[FurtherProbe, ...] = ()


class Attest(Request, frozen=True, kw_only=True, tag="Attest"):
    route: str
    by: str
    basis: str
    model: str | None = None
    data_classes: tuple[DataClass, ...] = ()
    domain: bool = False
    confirmed: bool = False
    """A person said yes at a terminal. Otherwise it waits as a request."""


class TrustProject(Request, frozen=True, kw_only=True, tag="TrustProject"):
    """Trust a folder's .routedeck.toml. From a child or an MCP client it waits as a request."""

    cwd: str
    digest: str | None = None
    """Of the content that was shown, which must still be the file's."""


class Answer(Request, frozen=True, kw_only=True, tag="Answer"):
    """The operator's decision on something that waits for one."""

    id: str
    allow: bool
    for_run: bool = False
    always: bool = False
    """Add a command's patterns to the project's `allow` list."""
    patterns: tuple[Annotated[str, Meta(max_length=1000)], ...] | None = None
    """In place of the suggested ones."""
    all_commands: bool = False
    """With `for_run`, in place of patterns."""
    confirmed: bool = False


class ReviewTerms(Request, frozen=True, kw_only=True, tag="ReviewTerms"):
    """The options of a review."""

    id: str | None = None
    cycles: int = DEFAULT_CYCLES
    pin: RouteOverride = RouteOverride()
    panel: tuple[str, ...] = ()
    """The routes of several reviewers, in place of `pin.route`."""
    objective: _Objective | None = None
    acceptance: _Criteria = ()
    to_reviewer: _Objective | None = None
    to_reviser: _Objective | None = None
    """Further instructions for each."""
    checks: tuple[str, ...] = ()
    """Beside a run's own checks, or in place of the project's."""
    drop_checks: bool = False
    """Leave out the run's and the project's checks."""
    require_independent: bool = False
    compact: bool = False
    max_rounds: Annotated[int, Meta(ge=1, le=8)] = 1
    """How many replies a reviewer may take, if each meets its token limit."""
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    """For each reply of a reviewer or a reviser."""
    budget: Budget = Budget()
    probe: bool = True


class StartReview(ReviewTerms, frozen=True, kw_only=True, tag="StartReview"):
    subject: str
    allow_masked: bool = False
    """Where the original of earlier text is gone, a model may get its masked form."""


class ReviewExternal(ReviewTerms, frozen=True, kw_only=True, tag="ReviewExternal"):
    """Review the answer of a harness child. It gets one cycle, since no route can revise it."""

    subject: str
    """The key of its row."""
    data_class: DataClass = "public"


class NewRun(Request, frozen=True, kw_only=True):
    """For a writer, what is None here is taken from the project's settings."""

    worktree: bool | None = None
    checks: tuple[str, ...] | None = None
    review: ReviewTerms | None = None
    no_review: bool = False
    """Leave out the review that the project asks for."""
    project_review: ReviewTerms | None = None
    """Terms for the review that the project asks for. They are refused if it asks for none."""


class RaceTerms(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    routes: tuple[str, ...] = ()
    """One for each attempt. Without any, the selector chooses `size` different ones."""
    size: int | None = None
    first: bool = False
    """Stop the others once an attempt has passed."""


class Delegate(NewRun, frozen=True, kw_only=True, tag="Delegate"):
    prompt: str
    scope: Scope
    task: Task = Task()
    pin: RouteOverride = RouteOverride()
    role: str | None = None
    permission_from_role: bool = False
    """The caller named no permission."""
    schema: dict[str, Any] | None = None
    images: tuple[str, ...] = ()
    id: str | None = None
    intent: Annotated[str, Meta(max_length=200)] | None = None
    objective: _Objective | None = None
    acceptance: _Criteria = ()
    max_rounds: Annotated[int, Meta(ge=1, le=8)] = 3
    budget: Budget = Budget()
    spread: bool = False
    failover: bool = False
    on_limit: OnLimit | None = None
    avoid_provider: Annotated[str, Meta(max_length=100)] | None = None
    plan_only: bool = False
    persona: Annotated[str, Meta(max_length=100_000)] | None = None
    probe: bool = True
    race: RaceTerms | None = None
    """Give the task to several routes. `id` and `budget` are then the race's."""


class Send(Request, frozen=True, kw_only=True, tag="Send"):
    id: str
    prompt: str
    at: str | None = None
    """FILE:LINE. It makes the prompt a comment on that line."""
    route: str | None = None
    """Hand the run over to this route. If a limit holds the run, the prompt may be empty."""
    on_limit: OnLimit | None = None
    now: bool = False
    """Steer the turn under way, if there is one."""
    probe: bool = True
    allow_masked: bool = False


class Fork(NewRun, frozen=True, kw_only=True, tag="Fork"):
    source: str
    prompt: str
    id: str | None = None
    intent: Annotated[str, Meta(max_length=200)] | None = None
    permission: Permission | None = None
    budget: Budget = Budget()
    probe: bool = True
    allow_masked: bool = False


class Attach(Request, frozen=True, kw_only=True, tag="Attach"):
    """Answered with the command that opens the agent's own interface. `Detach` follows it."""

    id: str


class Detach(Request, frozen=True, kw_only=True, tag="Detach"):
    id: str


class Resume(Request, frozen=True, kw_only=True, tag="Resume"):
    id: str
    allow_masked: bool = False
    probe: bool = True


class ReviewChanges(Request, frozen=True, kw_only=True, tag="ReviewChanges"):
    cwd: str
    revisions: str | None = None
    """A commit or a range. Without this, `branch` or `staged`, the working tree's changes."""
    branch: str | None = None
    """The base of the current branch. Empty for the default one."""
    staged: bool = False
    index_file: str | None = None
    """The index, if it is not the repository's own: `git commit -a` gives its hooks another."""
    reuse: bool = False
    """Answer with an earlier review of the same commits on the same terms, if there is one."""
    author: Annotated[str, Meta(max_length=100)] | None = None
    data_class: DataClass = "public"
    terms: ReviewTerms = ReviewTerms()
    probe: bool = True


class FixFindings(Request, frozen=True, kw_only=True, tag="FixFindings"):
    """Have a writer fix a review's open findings, and review the result."""

    review: str
    """A review's id, or a run's for its latest review."""
    id: str | None = None
    """Of the new review."""
    cycles: int = DEFAULT_CYCLES
    pin: RouteOverride = RouteOverride()
    worktree: bool | None = None
    """Like `pin`, for the new writer that the user's own changes get."""
    probe: bool = True


class Dismiss(Request, frozen=True, kw_only=True, tag="Dismiss"):
    """Dismiss a finding. From a child or an MCP client it waits as a request."""

    finding: str
    reason: Annotated[str, Meta(max_length=2000)]


class Clarify(Request, frozen=True, kw_only=True, tag="Clarify"):
    id: str
    """The id of the question or of its review."""
    answer: str


class BatchItem(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    id: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{1,20}\Z", description=_ITEM_ID)]
    prompt: Annotated[str, Meta(pattern=r"\S", max_length=100_000)]
    scope: Annotated[str, Meta(max_length=10_000)] = ""
    role: str | None = None
    task: Task = Task()
    intent: Annotated[str, Meta(max_length=200)] | None = None


class StartBatch(Request, frozen=True, kw_only=True, tag="StartBatch"):
    cwd: str
    tasks: Annotated[tuple[BatchItem, ...], Meta(min_length=1, max_length=MAX_BATCH_ITEMS)]
    brief: Annotated[str, Meta(max_length=100_000)] = ""
    id: str | None = None
    spread: bool = False
    on_limit: OnLimit | None = None
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    deadline_seconds: Annotated[float, Meta(gt=0, le=1e8)] | None = None
    probe: bool = True


class StartTrial(Request, frozen=True, kw_only=True, tag="StartTrial"):
    """Starts a trial, or continues an unfinished one on the same terms."""

    cwd: str
    routes: tuple[str, ...] = ()
    """Without any, all in a pool that can take it."""
    reviewers: Annotated[tuple[str, ...], Meta(max_length=MAX_PANEL)] | None = None
    """None is those routes, and each one's usual reviewer."""
    commits: Annotated[int, Meta(ge=1, le=MAX_TRIAL_TASKS)] = DEFAULT_TRIAL_TASKS
    permission: Literal["edit", "full"] = "edit"
    checks: tuple[str, ...] = ()
    """In place of the project's."""
    jobs: Annotated[int, Meta(ge=1, le=64)] | None = None
    """How many checks may run at once."""
    budget: Budget = Budget()
    resume: str | None = None
    again: bool = False
    """Continue none."""
    estimate_only: bool = False
    probe: bool = True


class CreatePlan(Request, frozen=True, kw_only=True, tag="CreatePlan"):
    spec: dict[str, Any]
    """As it was written, so that the engine can list all its problems at once."""
    id: str | None = None
    supersedes: str | None = None
    """Replaced by this one, if it is still active."""
    made_from: Annotated[str, Meta(max_length=1000)] | None = None
    data_class: DataClass = "public"


class AdaptPlan(Request, frozen=True, kw_only=True, tag="AdaptPlan"):
    id: str
    version: int
    """The version that it builds on, which must still be the latest."""
    reason: _Objective
    changes: dict[str, Any]


class CompletePlan(Request, frozen=True, kw_only=True, tag="CompletePlan"):
    id: str
    outcome: _Objective
    disposition: Disposition
    criteria: tuple[CriterionOutcome, ...] = ()
    """None, or one for each success criterion."""
    version: int | None = None


class RunPlan(Request, frozen=True, kw_only=True, tag="RunPlan"):
    id: str
    cwd: str
    permission: Permission = "readonly"
    """The most that any stage gets."""
    version: int | None = None
    """The version that the operator has seen."""
    data_class: DataClass = "public"
    budget: Budget = Budget()
    again: bool = False
    """Keep no finished stage."""
    worktree: bool | None = None
    """None is as at its last run, or else as the project says."""
    checks: tuple[str, ...] | None = None
    """None is those that were last named, or else the project's."""
    probe: bool = True


class DecideStage(Request, frozen=True, kw_only=True, tag="DecideStage"):
    id: str
    stage: str
    decision: Literal["retry", "accepted"]


class Dispose(Request, frozen=True, kw_only=True, tag="Dispose"):
    id: str
    how: Literal["undo", "apply", "discard"]
    force: bool = False


class Land(Request, frozen=True, kw_only=True, tag="Land"):
    """Answered when every run has landed or is held back. From an agent it waits as a request."""

    terms: LandTerms
    outlives_client: bool = False


class Refresh(Request, frozen=True, kw_only=True, tag="Refresh"):
    """Bring edits by hand in a run's worktree into its diff."""

    id: str


class Compare(Request, frozen=True, kw_only=True, tag="Compare"):
    """Answered with the diff from one attempt of a race to another."""

    id: str
    against: str


class Clean(Request, frozen=True, kw_only=True, tag="Clean"):
    days: Annotated[int, Meta(ge=0, le=100_000)] = KEPT_DAYS
    """The snapshots of runs that ended longer ago are removed."""
    unapplied: tuple[str, ...] = ()
    """The runs whose unapplied work the operator has agreed to remove."""
    dry_run: bool = False


class Reconcile(Request, frozen=True, kw_only=True, tag="Reconcile"):
    id: str
    decision: Decision
    note: _Objective | None = None


class Wait(Request, frozen=True, kw_only=True, tag="Wait"):
    """Answered when the work ends, with an empty notice at each change before."""

    id: str
    timeout: float | None = None


class Cancel(Request, frozen=True, kw_only=True, tag="Cancel"):
    id: str


class Forget(Request, frozen=True, kw_only=True, tag="Forget"):
    """Exactly one of `id` and `qualifications`."""

    id: str | None = None
    qualifications: Literal["expired", "all"] | None = None
    force: bool = False


class Revoke(Request, frozen=True, kw_only=True, tag="Revoke"):
    id: str
    """An attestation's id, or a route's for all of its attestations."""


class AskReach(Request, frozen=True, kw_only=True, tag="AskReach"):
    """Answered with the caller's `McpLimits`. Only the engine knows whose child it is."""


class ReachHost(Request, frozen=True, kw_only=True, tag="ReachHost"):
    """Refused unless the caller is the operator, who alone may reach other hosts."""


class Status(Request, frozen=True, kw_only=True, tag="Status"):
    pass


class Stop(Request, frozen=True, kw_only=True, tag="Stop"):
    pass


NewWork = (
    Qualify
    | Delegate
    | Send
    | Fork
    | Attach
    | Resume
    | StartReview
    | ReviewExternal
    | ReviewChanges
    | FixFindings
    | Clarify
    | StartBatch
    | StartTrial
    | RunPlan
    | Land
)
PlanEdit = CreatePlan | AdaptPlan | CompletePlan
AnyRequest = (
    NewWork
    | PlanEdit
    | DecideStage
    | Attest
    | TrustProject
    | Dismiss
    | Revoke
    | Forget
    | Answer
    | Dispose
    | Refresh
    | Compare
    | Clean
    | Reconcile
    | Detach
    | Wait
    | Cancel
    | AskReach
    | ReachHost
    | Status
    | Stop
)

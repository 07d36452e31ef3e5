"""What the journal keeps. Times are Unix milliseconds.

A stored journal must open in every later version: add fields with defaults, and never rename one or
change its default. A new kind, or a field's new shape, needs an entry in `journal/kinds.py`.
"""

from typing import Annotated, Any, Literal, final

from msgspec import Meta, Struct, to_builtins

from routedeck.core.base.digests import digest
from routedeck.core.base.fixes import Fix
from routedeck.core.base.structs import replace
from routedeck.core.model.check_states import CheckState
from routedeck.core.model.file_diffs import LeftOut
from routedeck.core.model.findings import Finding
from routedeck.core.model.permissions import Permission
from routedeck.core.model.providers import independent
from routedeck.core.model.tasks import DataClass, Pool, Task
from routedeck.core.model.usage import Budget, Limit, OnLimit, Price, Usage
from routedeck.core.model.verdicts import Check, Verdict
from routedeck.core.text.free_text import Free
from routedeck.core.text.masks import has_mask

RunKind = Literal["delegate", "ask", "review", "revise", "compact", "changes", "merged", "imported"]
QuestionKind = Literal["clarification", "reconcile", "gate", "retry", "land", "limit", "trial"]
Decision = Literal["kept", "undone"]
ApprovalState = Literal[
    "requested",
    "allowed",
    "allowed-for-run",
    "allowed-always",
    "allowed-by-rule",
    "denied",
    "withdrawn",
]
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


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    forgotten: bool = False
    """Its free text was deleted. Who ran what, where and on which evidence remains."""
    literal_masks: tuple[str, ...] = ()
    """The fields and turns that were stored unchanged, but hold what looks like a mask."""

    def is_masked(self, name: str) -> bool:
        """Whether this field differs from what was given, because a secret was masked in it."""
        return name not in self.literal_masks and has_mask(getattr(self, name))


class Origin(Struct, frozen=True, kw_only=True):
    """An outside agent that asks over MCP."""

    client: Annotated[str, Meta(max_length=64)]
    """The name that it gave itself."""
    connection: Annotated[str, Meta(max_length=64)]
    folder: Annotated[str, Meta(pattern="^/")]
    """Where it started the server."""

    def __str__(self) -> str:
        return f"{self.client} over MCP"


class Route(Record, frozen=True, kw_only=True):
    backend: str
    fingerprint: str
    """A digest of all that a probe's result depends on. Evidence is stored under it."""
    identity: str
    """Endpoint, provider and model. Attestations are kept under it."""
    account: str = ""
    """A digest of the endpoint and its login or key variable. Quotas are kept under it."""
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    pools: dict[Pool, int] = {}
    """Its priority in each pool, from 0."""
    price: Price | None = None
    stand_in: bool = False
    removed: bool = False


class Evidence(Record, frozen=True, kw_only=True):
    """What one round of probes showed. The id is a digest of everything else, as it is stored."""

    route: str
    fingerprint: str
    issued_at: int
    expires_at: int
    duration_ms: int
    probes: dict[str, bool]
    reason: str | None = None
    why: Free[str | None] = None
    hint: Free[str | None] = None
    fix: Free[tuple[Fix, ...]] = ()
    usage: Usage | None = None
    altered: bool = False
    """Set on reading, never stored: the stored JSON does not match the id."""

    @property
    def available(self) -> bool:
        return bool(self.probes.get("tools") or self.probes.get("text"))

    def sealed(self) -> "Evidence":
        """Gives new evidence its id. Stored evidence may have had other fields: see `altered`."""
        return replace(self, id=evidence_id(to_builtins(self)))


def evidence_id(stored: dict[str, Any]) -> str:
    return f"e{digest(stored | {'id': ''})[:31]}"


class Attestation(Record, frozen=True, kw_only=True):
    route: str
    identity: str
    state: Literal["requested", "attested", "denied", "revoked"]
    created_at: int
    data_classes: tuple[DataClass, ...] = ()
    domain: bool = False
    by: Free[str] = ""
    basis: Free[str] = ""
    requested_by: str | None = None
    """The run that asked, if it was one."""
    origin: Origin | None = None


class Trust(Record, frozen=True, kw_only=True):
    """The operator's trust in one content of a .routedeck.toml, or a request for it."""

    path: str
    digest: str
    state: Literal["requested", "trusted", "denied", "withdrawn"]
    created_at: int
    settings: Free[str] = ""
    requested_by: str | None = None
    origin: Origin | None = None


class Dismissal(Record, frozen=True, kw_only=True):
    """The operator's decision that a finding needs no change, or a request for it."""

    finding: str
    review: str
    """The review that it was dismissed in, and is forgotten with."""
    repository: str
    state: Literal["requested", "dismissed", "denied", "withdrawn"]
    created_at: int
    data_class: DataClass = "public"
    about: Free[Finding | None] = None
    reason: Free[str] = ""
    requested_by: str | None = None
    origin: Origin | None = None


class Approval(Record, frozen=True, kw_only=True):
    run: str
    state: ApprovalState
    created_at: int
    kind: Literal["edit", "command", "other", "checks", "setup"]
    tool: Free[str] = ""
    covers: Free[str | None] = None
    """The most that an answer for the whole run can extend to."""
    patterns: Free[tuple[str, ...]] = ()
    """For a command: those that are suggested, and after the answer those that were allowed."""
    detail: Free[str] = ""


class LandTerms(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    ids: Annotated[tuple[str, ...], Meta(min_length=1, max_length=200)]
    onto: str | None = None
    branch: str | None = None
    pr: bool = False
    force: bool = False
    messages: dict[str, Annotated[str, Meta(max_length=100_000)]] = {}
    """By id. A run without one gets its task as the message."""

    @property
    def new_branch(self) -> str | None:
        """The branch to make. A pull request always needs one."""
        return f"routedeck/{self.ids[0]}" if self.pr and self.branch is None else self.branch


class HeldBack(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Why a run's last landing left it out."""

    reason: str
    message: str
    hint: str | None = None
    fix: tuple[Fix, ...] = ()
    snapshot: str | None = None


class Question(Record, frozen=True, kw_only=True):
    about: str
    kind: QuestionKind
    state: Literal["requested", "answered", "dismissed"]
    created_at: int
    text: Free[str] = ""
    answer: Free[str | None] = None
    landing: Free[LandTerms | None] = None
    """What a child or an MCP client asks to land."""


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


class Batch(Record, frozen=True, kw_only=True):
    created_at: int
    state: Literal["RUNNING", "COMPLETED", "INCOMPLETE", "INTERRUPTED_UNKNOWN"]
    items: dict[str, str]
    """Each item's id and state."""
    runs: dict[str, str] = {}
    """The run of each item that got one."""
    brief: Free[str] = ""
    refusals: Free[dict[str, str]] = {}
    parent: str | None = None
    origin: Origin | None = None
    finished_at: int | None = None

    @property
    def active(self) -> bool:
        return self.state == "RUNNING"

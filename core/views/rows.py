"""The rows that every source reports. Screens and `--json` draw from these alone.

Times are Unix milliseconds. Text is already redacted, but not yet made safe to draw.
"""

from typing import Any, Literal

from msgspec import Struct

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix
from routedeck.core.model.check_states import CheckState, ReviewState
from routedeck.core.model.file_diffs import LeftOut
from routedeck.core.model.findings import Finding
from routedeck.core.model.records.reviews import PanelMember
from routedeck.core.model.records.runs import HeldBack
from routedeck.core.model.records.status import EntryKind, StageState, Status
from routedeck.core.model.usage import Budget, Limit, Usage, Window
from routedeck.core.model.verdicts import Check, Verdict
from routedeck.core.routing.statistics import Rate
from routedeck.core.rules.actions import Action
from routedeck.core.rules.batch_results import ItemResult
from routedeck.core.rules.readiness import why_not_ready, why_plan_not_ready
from routedeck.core.text.free_text import Free

Kind = Literal["routes", "runs", "reviews", "workflows"]


class Row(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    source: str
    """The name of its source: "local" for our journal."""
    key: str
    """Unique across sources and owners, which `id` is not."""
    place: str
    """Sorts the row among its kind; unique. See `model/sort_key.py`."""
    owner: str | None = None
    """The harness session that a plugin's record belongs to."""
    warnings: tuple[str, ...] = ()
    """Written by routedeck, without text from users or models."""
    forgotten: bool = False
    """Its text was deleted on purpose."""
    host: str | None = None
    """The other host that it comes from. `source` is then one of that host's."""
    last_seen: int | None = None
    """Set while that host is down."""


class RouteRow(Row, frozen=True, kw_only=True, gc=False):
    state: Literal[
        "qualified", "text-only", "failed", "expired", "unprobed", "probing", "damaged", "limited"
    ]
    backend: str | None = None
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    pools: tuple[str, ...] = ()
    """Empty for a reserve route."""
    stand_in: bool = False
    evidence_id: str | None = None
    issued_at: int | None = None
    expires_at: int | None = None
    probes: dict[str, bool] = {}
    reason: str | None = None
    why: Free[str | None] = None
    """Why a probe failed."""
    hint: Free[str | None] = None
    fix: Free[tuple[Fix, ...]] = ()
    data_classes: tuple[str, ...] = ()
    domain: bool = False
    attested_by: str | None = None
    basis: Free[str | None] = None
    score: Rate | None = None
    """Its model's tasks that succeeded, in the repository that the front end was started in."""
    windows: tuple[Window, ...] = ()
    """Of its account's quota, and then of its model's."""
    limit: Limit | None = None
    """The one that is in force."""


class RunRow(Row, frozen=True, kw_only=True, gc=False):
    kind: str
    """delegate, ask, review or revise; from the harness also compact, batch, session, child."""
    state: str
    """The code on record."""
    status: Status
    """What is true now, which the record alone does not always say."""
    known_by: str
    """How the status is known: a sentence written by routedeck."""
    reason: str | None = None
    intent: Free[str | None] = None
    excerpt: Free[str | None] = None
    """The start of the prompt, or a session's title."""
    role: str | None = None
    route: str | None = None
    backend: str | None = None
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    stand_in: bool = False
    permission: str | None = None
    cwd: str | None = None
    evidence_id: str | None = None
    evidence_link: Literal["sound", "superseded", "missing"] | None = None
    parent: str | None = None
    via: str | None = None
    """The outside agent that asked for it."""
    depth: int = 0
    batch: str | None = None
    race: str | None = None
    trial: str | None = None
    solved: bool | None = None
    """For an attempt in a trial, once it is judged."""
    changed_files: int | None = None
    """None where changes are not recorded."""
    ignored: Free[tuple[LeftOut, ...]] = ()
    """What its commands did to ignored files."""
    worktree: str | None = None
    fate: str | None = None
    """Of its changes: applied, discarded, undone or landed."""
    landing: bool = False
    commit: str | None = None
    """Like the next two, once it has landed."""
    branch: str | None = None
    pull_request: Free[str | None] = None
    held_back: Free[HeldBack | None] = None
    check_state: CheckState | None = None
    """Like the next two, of its latest revision. None if it has no checks."""
    review_state: ReviewState | None = None
    last_review: str | None = None
    actions: tuple[Action, ...] = ()
    """What the operator can do with it now. See `rules/actions.py`."""
    work_of: str | None = None
    """The plan whose merged work it is."""
    turns: int = 0
    session: Literal["warm", "released", "attached"] | None = None
    tool: str | None = None
    """The tool that it is in now."""
    tool_target: Free[str | None] = None
    retrying: Free[str | None] = None
    """Why its last request to the model failed, while that is being sent again."""
    limit: Limit | None = None
    """What its next request waits for."""
    earlier_routes: tuple[str, ...] = ()
    """Those that handed it over, and so are authors too."""
    todos_done: int | None = None
    todos_total: int | None = None
    usage: Usage | None = None
    created_at: int | None = None
    started_at: int | None = None
    """Of its latest turn."""
    heard_at: int | None = None
    finished_at: int | None = None

    @property
    def not_ready(self) -> Refusal | None:
        """What its checks or its review say against the work."""
        if self.work_of:
            complete = self.status == "done"
            return why_plan_not_ready(
                self.work_of, self.permission, self.check_state, complete=complete
            )
        return why_not_ready(self.id, self.check_state, self.review_state, self.last_review)


class CycleRow(Struct, frozen=True, kw_only=True):
    cycle: int
    review: str
    """The reviewer's run."""
    earlier: tuple[str, ...] = ()
    """The runs before it: for other parts of the diff, or with a reply that was restated."""
    reviewed_by: str | None = None
    independent: bool = False
    review_state: str | None = None
    verdict: Verdict | None = None
    other_findings: Free[tuple[Finding, ...]] = ()
    """What was found, where there is no verdict."""
    declared: str | None = None
    """The verdict's one word, which `forget` keeps."""
    decision: str | None = None
    revise: str | None = None
    revised_by: str | None = None
    revision_state: str | None = None
    checks: tuple[Check, ...] = ()
    compaction: str | None = None
    panel: tuple[PanelMember, ...] = ()
    """What each reviewer declared, if there were several."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.verdict.findings if self.verdict else self.other_findings


class ReviewRow(Row, frozen=True, kw_only=True, gc=False):
    subject: str | None
    intent: Free[str | None] = None
    """Like `cwd`, the subject's."""
    cwd: str | None = None
    final_subject: str | None = None
    status: Status
    stop: str | None = None
    """None while it runs, and when the ending cannot be known."""
    reason: str | None = None
    message: Free[str | None] = None
    hint: Free[str | None] = None
    fix: Free[tuple[Fix, ...]] = ()
    independent: bool = False
    """True only if every cycle was."""
    stale: bool = False
    """The work has changed since the last verdict."""
    changed_since: Free[tuple[str, ...]] = ()
    commits: int | None = None
    changed_files: int | None = None
    """Of the change that was last reviewed, with those that are left out."""
    left_out: Free[tuple[LeftOut, ...]] = ()
    """What the reviewer got only the name of."""
    parts: int | None = None
    range_warning: Free[str | None] = None
    usage: Usage | None = None
    acceptance: Free[tuple[str, ...]] = ()
    findings: Free[tuple[Finding, ...]] = ()
    """Every finding of its cycles once, with the status that it has now."""
    follows: str | None = None
    """The earlier review whose findings it took over."""
    guidelines: Free[dict[str, bool]] = {}
    """The project's guidelines that the reviewer was sent, and for each whether in full."""
    cycles: tuple[CycleRow, ...] = ()
    max_cycles: int | None = None
    objective: Free[str | None] = None
    created_at: int | None = None
    finished_at: int | None = None

    @property
    def open_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_open]

    @property
    def steps(self) -> dict[str, int]:
        """Its runs in order, each with its cycle. The subject's is 0."""
        steps = {self.subject: 0}
        for cycle in self.cycles:
            steps |= dict.fromkeys((*cycle.earlier, cycle.review, cycle.revise), cycle.cycle)
        return {name: number for name, number in steps.items() if name}


class PlanVersion(Struct, frozen=True, kw_only=True):
    version: int
    at: int | None = None
    reason: Free[str | None] = None
    spec: Free[dict[str, Any]] = {}
    diff: Free[str | None] = None
    """What changed since the version before. See `plans.diff`."""


class StageRow(Struct, frozen=True, kw_only=True):
    name: Free[str] = ""
    state: StageState
    status: Status
    why: Free[str | None] = None
    run: str | None = None
    """The run that holds its latest work."""
    route: str | None = None
    reviews: tuple[str, ...] = ()
    verdicts: tuple[str, ...] = ()
    """What its latest review declared, cycle by cycle."""
    independent: bool | None = None
    branch: Free[str | None] = None
    version: int | None = None
    """The version in which it was started."""
    outdated: bool = False
    writes: bool = False
    only_read: bool = False
    """It ran read-only, in a plan that may write."""
    check_state: CheckState | None = None
    """None if no check is set for it."""
    checks: Free[tuple[str, ...]] = ()
    """The commands that ran on its current files."""
    changed_files: int | None = None
    work_in: Literal["folder", "worktree", "plan"] | None = None
    """Where its changes are: in the user's folder, its own worktree, or the plan's work."""
    worktree: str | None = None
    repairs: int = 0
    """How often a merge sent it back to its author."""


class PlanWorkRow(Struct, frozen=True, kw_only=True):
    """The merged work of a plan that ran in a worktree."""

    id: str
    worktree: str | None = None
    changed_files: int | None = None
    fate: str | None = None
    check_state: CheckState | None = None
    checks: Free[tuple[Check, ...]] = ()
    ready: bool = False


class WorkflowRow(Row, frozen=True, kw_only=True, gc=False):
    state: Literal["active", "completed", "superseded", "damaged"]
    status: Status
    known_by: str
    version: int | None = None
    pattern: str | None = None
    stages: int = 0
    excerpt: Free[str | None] = None
    outcome: str | None = None
    """achieved, partial or abandoned."""
    outcome_text: Free[str | None] = None
    superseded_by: str | None = None
    progress: tuple[StageRow, ...] = ()
    """Empty unless routedeck has run it."""
    running: bool = False
    stop: str | None = None
    cwd: str | None = None
    permission: str | None = None
    work: PlanWorkRow | None = None
    """None unless its last run was in a worktree."""
    check_commands: Free[tuple[str, ...] | None] = None
    """The checks that the operator named for it."""
    hint: Free[str | None] = None
    fix: Free[tuple[Fix, ...]] = ()
    created_at: int | None = None
    updated_at: int | None = None


class RequestRow(Row, frozen=True, kw_only=True, gc=False):
    """Something that waits for a person: an attestation, an approval, or a question."""

    kind: Literal[
        "attestation",
        "trust",
        "dismissal",
        "edit",
        "command",
        "other",
        "checks",
        "setup",
        "clarification",
        "reconcile",
        "gate",
        "retry",
        "limit",
        "land",
        "trial",
    ] = "attestation"
    route: str
    requested_by: str | None = None
    via: str | None = None
    intent: Free[str | None] = None
    cwd: str | None = None
    tool: Free[str | None] = None
    detail: Free[str | None] = None
    """The exact command, the diff, the arguments or the question."""
    covers: Free[str | None] = None
    """The most that an answer for the whole run can extend to, if that is possible."""
    patterns: Free[tuple[str, ...]] = ()
    """For a command: what an answer for the run or the project allows, unless it names others."""
    data_classes: tuple[str, ...] = ()
    domain: bool = False
    by: str = ""
    basis: Free[str] = ""
    created_at: int


class BatchItemRow(Struct, frozen=True, kw_only=True):
    id: str
    state: str
    run: str | None = None
    route: str | None = None
    result: Free[ItemResult | None] = None
    why: Free[str | None] = None


class BatchRow(Row, frozen=True, kw_only=True, gc=False):
    state: str
    status: Status
    brief: Free[str] = ""
    tasks: tuple[BatchItemRow, ...] = ()
    created_at: int
    finished_at: int | None = None


class AttemptRow(Struct, frozen=True, kw_only=True):
    id: str
    """Of its first run."""
    run: RunRow
    """Its latest revision."""
    usage: Usage | None = None
    """Of its author, with revisions and children. Reviewers count only for the race."""
    rank: int | None = None
    """Like the next two, as it stood when the race ended."""
    passed: bool | None = None
    why: str | None = None


class RaceRow(Row, frozen=True, kw_only=True, gc=False):
    state: str
    status: Status
    intent: Free[str | None] = None
    excerpt: Free[str | None] = None
    attempts: tuple[AttemptRow, ...] = ()
    best: str | None = None
    tied: tuple[str, ...] = ()
    chosen: str | None = None
    why: str | None = None
    """The result and its reason, once it has ended."""
    first: bool = False
    usage: Usage | None = None
    budget: Budget | None = None
    reason: str | None = None
    message: Free[str | None] = None
    hint: str | None = None
    fix: tuple[Fix, ...] = ()
    created_at: int
    finished_at: int | None = None


class Detail(Struct, frozen=True, kw_only=True):
    """The rest of a record, beyond its row. `show` prints the row and this as one object."""

    facts: dict[str, Any] = {}
    """Further metadata, with snake_case keys."""
    texts: Free[dict[str, Any]] = {}
    """The same for what users and models wrote; a run has `prompt` and `output`."""
    versions: tuple[PlanVersion, ...] = ()


class TranscriptEntry(Struct, frozen=True):
    """A piece of a transcript. Neighbouring `text` pieces, or `thought` pieces, run together."""

    kind: EntryKind
    text: str
    at: int | None = None
    call: str | None = None
    """The id that ties a tool call to its result, where the source has one."""

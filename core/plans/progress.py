"""Computes the state of each stage of a plan.

It is derived from the runs and reviews on record and never stored, so a crash cannot make it
inconsistent. The engine and the views both use it.
"""

from collections.abc import Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.records.decisions import Question
from routedeck.core.model.records.plans import Attempt, Version, Workflow
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.status import StageState
from routedeck.core.plans.resolved_stage import ResolvedStage, resolve_stages
from routedeck.core.plans.spec import PlanSpec
from routedeck.core.rules.readiness import why_not_ready
from routedeck.core.rules.turn_outcome import ENGINE_LOST, ENGINE_STOPPED

SETTLED: frozenset[StageState] = frozenset({"done", "skipped"})
IN_PROGRESS: frozenset[StageState] = frozenset({"running", "reviewing"})
NEEDS_DECISION: frozenset[StageState] = frozenset({"uncertain", "unverified"})
# These reviews ended without a verdict, so asking again repeats nothing.
_NO_VERDICT = ("INTERRUPTED_UNKNOWN", "REVIEW_UNAVAILABLE", "BUDGET_EXCEEDED")
_BUT_CHECKS = tuple(name for name in BULKY_FIELDS if name != "checks")
_GONE = ("undone", "discarded")


class StageProgress(Struct, frozen=True, kw_only=True):
    resolved: ResolvedStage
    state: StageState = "pending"
    why: str | None = None
    fingerprint: str | None = None
    """None until its dependencies are done or skipped."""
    attempt: Attempt | None = None
    work: Run | None = None
    """The attempt's run, or the latest revision of it. Without bulky text."""
    review: Review | None = None
    outdated: bool = False
    """The stage has changed since the attempt began."""

    @property
    def verified(self) -> bool:
        return bool(self.review and self.review.stop == "VERIFIED")

    @property
    def result(self) -> str | None:
        """The run that holds a finished stage's answer."""
        if self.state != "done" or not self.work:
            return None
        # If a revision did not complete, the draft before it is the result.
        incomplete = self.work.state != "COMPLETED"
        return self.review.final_subject if self.review and incomplete else self.work.id

    @property
    def writes(self) -> bool:
        return bool(self.work and self.work.scope.writes)


def spec_of(journal: JournalReader, workflow: Workflow) -> PlanSpec:
    version = journal.require(Version, workflow.version_id)
    return msgspec.convert(version.spec, PlanSpec)


def progress_of(
    journal: JournalReader, workflow: Workflow, restored: str | None = None
) -> dict[str, StageProgress]:
    """`restored` names a merged work that counts as kept, even if it was discarded or undone."""
    if workflow.forgotten:
        return {}
    latest = {attempt.stage: attempt for attempt in journal.tagged(Attempt, workflow.id)}
    stages: dict[str, StageProgress] = {}
    works = (journal.require(Run, name, skip=BULKY_FIELDS) for name in workflow.merged_works)
    gone = {work.id: work.fate for work in works if work.fate in _GONE and work.id != restored}
    for resolved in resolve_stages(spec_of(journal, workflow)):
        attempt = latest.get(resolved.name)
        own = (
            _of_attempt(journal, resolved, attempt) if attempt else StageProgress(resolved=resolved)
        )
        if own.work and own.work.changed_files and (fate := gone.get(own.work.merges_into or "")):
            own = StageProgress(resolved=resolved, why=f"The plan's work was {fate}.")
        stages[resolved.name] = _with_dependencies(own, stages)
    return stages


def _with_dependencies(own: StageProgress, earlier: Mapping[str, StageProgress]) -> StageProgress:
    resolved, attempt = own.resolved, own.attempt
    needs = [earlier[name] for name in resolved.needs]
    passed_over = any(_passes_over(need, resolved.name) for need in needs)
    skipped = passed_over or (bool(needs) and all(need.state == "skipped" for need in needs))
    fingerprint = None
    if not skipped and all(need.state in SETTLED for need in needs):
        inputs = [need.attempt.id for need in needs if need.attempt and need.state == "done"]
        fingerprint = resolved.fingerprint(inputs)
    if attempt and attempt.fingerprint == fingerprint and attempt.decision != "retry":
        return replace(own, fingerprint=fingerprint)
    undecided = attempt and attempt.decision != "retry"
    if own.state in IN_PROGRESS or (own.state == "uncertain" and own.writes and undecided):
        return replace(own, fingerprint=fingerprint, outdated=True)
    if skipped:
        return StageProgress(resolved=resolved, state="skipped")
    lost = None if attempt else own.why
    redone = own.work and undecided and "It, or a stage before it, changed since it ran."
    return StageProgress(resolved=resolved, fingerprint=fingerprint, why=redone or lost)


def _passes_over(router: StageProgress, name: str) -> bool:
    if name not in router.resolved.branches or router.state not in SETTLED:
        return False
    return not (router.attempt and router.attempt.branch == name)


def _of_attempt(journal: JournalReader, resolved: ResolvedStage, attempt: Attempt) -> StageProgress:
    run = journal.get(Run, attempt.run, skip=_BUT_CHECKS)
    if run is None or (run.workflow, run.parent) != (attempt.workflow, None):
        state, why = _unstarted(journal, attempt)
        return StageProgress(resolved=resolved, attempt=attempt, state=state, why=why)
    latest = journal.latest_of_thread(run)
    work = run if latest == run.id else journal.require(Run, latest, skip=_BUT_CHECKS)
    reviews = attempt.reviews[attempt.outdated_reviews :]
    review = journal.get(Review, reviews[-1]) if reviews else None
    state, why = _state_of_work(resolved, attempt, work, review)
    if work.merges_into and not work.fate and state not in IN_PROGRESS:
        # A merge changes the stage's files, so its checks are due again while it lasts.
        if state == "done" or (attempt.merging and work.state == "COMPLETED"):
            state, why = "unmerged", attempt.not_merged
        elif attempt.repairs and state == "unverified":
            why = f"It went back to its author after a merge with other stages. {why}"
    return StageProgress(
        resolved=resolved, attempt=attempt, work=work, review=review, state=state, why=why
    )


def _unstarted(journal: JournalReader, attempt: Attempt) -> tuple[StageState, str | None]:
    if attempt.decision == "denied":
        return "failed", "The operator did not approve its start."
    if attempt.reason:
        return "failed", attempt.message
    asked = journal.select(Question, "open AND tag = ?", [attempt.id], skip=("text",))
    return "gated" if asked else "pending", None


def _state_of_work(
    resolved: ResolvedStage, attempt: Attempt, work: Run, review: Review | None
) -> tuple[StageState, str | None]:
    if review and review.active:
        return "reviewing", None
    if work.active:
        return "running", None
    if work.fate in _GONE or (work.merges_into and work.fate not in (None, "merged")):
        return "pending", f"Its changes were {work.fate}."
    if attempt.decision == "accepted":
        return "done", "The operator accepted it as it was."
    if work.state != "COMPLETED":
        return _state_of_unfinished(work)
    if resolved.reviewed and not (review and review.stop == "VERIFIED"):
        if review is None or review.stop in _NO_VERDICT:
            return "unchecked", attempt.message or (review.message if review else None)
        return "unverified", review.message
    if refusal := why_not_ready(work.id, work.check_state):
        failed = (
            f"`{check.command}` {check.outcome}." for check in work.checks if not check.passed
        )
        return "unverified", " ".join([refusal.message, *failed])
    if attempt.reason == "SCHEMA_NOT_MET":
        return "unverified" if work.scope.writes else "failed", attempt.message
    if resolved.schema and not attempt.conforms:
        return "unchecked", None
    unreviewed = resolved.acceptance and not resolved.reviewed
    return "done", "It had no review, so its `success` was not checked." if unreviewed else None


def _state_of_unfinished(work: Run) -> tuple[StageState, str | None]:
    if work.turns and work.state != "FAILED":
        # A reader that was stopped on purpose, or at its token limit, leaves nothing in doubt.
        known = work.state.startswith("PARTIAL") or work.reason in ("CANCELLED", "BUDGET_EXCEEDED")
        if work.scope.writes or not known:
            return "uncertain", work.message
    # It has a finished draft or turn, and starting over would repeat that.
    if work.continues or work.kept_turns > 1:
        return "unverified", work.message
    if not work.turns and work.reason in (ENGINE_LOST.reason, ENGINE_STOPPED.reason, "CANCELLED"):
        return "pending", None
    return "failed", work.message

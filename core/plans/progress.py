"""Where each stage of a plan stands.

It is worked out from the runs and reviews on record, and never stored, so no crash can leave it
at odds with them. The engine and the views both go by it.
"""

from collections.abc import Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.readiness import why_not_ready
from routedeck.core.model.records import Attempt, Question, Review, Run, Version, Workflow
from routedeck.core.model.status import StageState
from routedeck.core.plans.resolved_stage import ResolvedStage, duties_of
from routedeck.core.plans.spec import PlanSpec
from routedeck.core.rules.turn_outcome import ENGINE_LOST, ENGINE_STOPPED

SETTLED: frozenset[StageState] = frozenset({"done", "skipped"})
UNDER_WAY: frozenset[StageState] = frozenset({"running", "reviewing"})
FOR_A_PERSON: frozenset[StageState] = frozenset({"uncertain", "unverified"})
# These reviews ended without a word on the work, so asking again repeats nothing.
_NO_JUDGEMENT = ("INTERRUPTED_UNKNOWN", "REVIEW_UNAVAILABLE", "BUDGET_EXCEEDED")


class StageProgress(Struct, frozen=True, kw_only=True):
    duty: ResolvedStage
    state: StageState = "pending"
    why: str | None = None
    fingerprint: str | None = None
    """None until all that it needs is settled."""
    attempt: Attempt | None = None
    work: Run | None = None
    """The attempt's run, or the latest revision of it. Without bulky text."""
    review: Review | None = None
    outdated: bool = False
    """The attempt is not for the stage as it is now."""

    @property
    def verified(self) -> bool:
        return bool(self.review and self.review.stop == "VERIFIED")

    @property
    def result(self) -> str | None:
        """The run that holds a finished stage's answer."""
        if self.state != "done" or not self.work:
            return None
        # A revision that broke off leaves the draft before it as the best there is.
        broke_off = self.work.state != "COMPLETED"
        return self.review.final_subject if self.review and broke_off else self.work.id

    @property
    def writes(self) -> bool:
        return bool(self.work and self.work.scope.writes)


def spec_of(journal: JournalReader, workflow: Workflow) -> PlanSpec:
    version = journal.require(Version, workflow.version_id)
    return msgspec.convert(version.spec, PlanSpec)


def progress_of(journal: JournalReader, workflow: Workflow) -> dict[str, StageProgress]:
    if workflow.forgotten:
        return {}
    latest = {attempt.stage: attempt for attempt in journal.tagged(Attempt, workflow.id)}
    standings: dict[str, StageProgress] = {}
    for duty in duties_of(spec_of(journal, workflow)):
        attempt = latest.get(duty.name)
        own = _of_attempt(journal, duty, attempt) if attempt else StageProgress(duty=duty)
        standings[duty.name] = _in_the_plan(own, standings)
    return standings


def _in_the_plan(own: StageProgress, earlier: Mapping[str, StageProgress]) -> StageProgress:
    duty, attempt = own.duty, own.attempt
    needs = [earlier[name] for name in duty.needs]
    passed_over = any(_passes_over(need, duty.name) for need in needs)
    skipped = passed_over or (bool(needs) and all(need.state == "skipped" for need in needs))
    fingerprint = None
    if not skipped and all(need.state in SETTLED for need in needs):
        inputs = [need.attempt.id for need in needs if need.attempt and need.state == "done"]
        fingerprint = duty.fingerprint(inputs)
    if attempt and attempt.fingerprint == fingerprint and attempt.decision != "retry":
        return replace(own, fingerprint=fingerprint)
    undecided = attempt and attempt.decision != "retry"
    if own.state in UNDER_WAY or (own.state == "uncertain" and own.writes and undecided):
        return replace(own, fingerprint=fingerprint, outdated=True)
    if skipped:
        return StageProgress(duty=duty, state="skipped")
    redone = own.work and undecided and "It, or a stage before it, changed since it ran."
    return StageProgress(duty=duty, fingerprint=fingerprint, why=redone or None)


def _passes_over(router: StageProgress, name: str) -> bool:
    if name not in router.duty.branches or router.state not in SETTLED:
        return False
    return not (router.attempt and router.attempt.branch == name)


def _of_attempt(journal: JournalReader, duty: ResolvedStage, attempt: Attempt) -> StageProgress:
    run = journal.get(Run, attempt.run, skip=BULKY_FIELDS)
    if run is None or (run.workflow, run.parent) != (attempt.workflow, None):
        state, why = _unstarted(journal, attempt)
        return StageProgress(duty=duty, attempt=attempt, state=state, why=why)
    latest = journal.latest_of_thread(run)
    work = run if latest == run.id else journal.require(Run, latest, skip=BULKY_FIELDS)
    review = journal.get(Review, attempt.reviews[-1]) if attempt.reviews else None
    state, why = _judged(duty, attempt, work, review)
    return StageProgress(duty=duty, attempt=attempt, work=work, review=review, state=state, why=why)


def _unstarted(journal: JournalReader, attempt: Attempt) -> tuple[StageState, str | None]:
    if attempt.decision == "denied":
        return "failed", "The operator did not let it through its gate."
    if attempt.reason:
        return "failed", attempt.message
    asked = journal.select(Question, "open AND tag = ?", [attempt.id], skip=("text",))
    return "gated" if asked else "pending", None


def _judged(
    duty: ResolvedStage, attempt: Attempt, work: Run, review: Review | None
) -> tuple[StageState, str | None]:
    if review and review.active:
        return "reviewing", None
    if work.active:
        return "running", None
    if work.fate in ("undone", "discarded"):
        return "pending", f"Its changes were {work.fate}."
    if attempt.decision == "accepted":
        return "done", "The operator accepted it as it was."
    if work.state != "COMPLETED":
        return _broken_off(work)
    if duty.reviewed and not (review and review.stop == "VERIFIED"):
        if review is None or review.stop in _NO_JUDGEMENT:
            return "unchecked", attempt.message or (review.message if review else None)
        return "unverified", review.message
    if refusal := why_not_ready(work.id, work.check_state):
        return "unverified", refusal.message
    if attempt.reason == "SCHEMA_NOT_MET":
        return "unverified" if work.scope.writes else "failed", attempt.message
    if duty.schema and not attempt.conforms:
        return "unchecked", None
    unjudged = duty.acceptance and not duty.reviewed
    return "done", "It had no review, so its `success` was not checked." if unjudged else None


def _broken_off(work: Run) -> tuple[StageState, str | None]:
    if work.turns and work.state != "FAILED":
        # A reader that was stopped on purpose, or at its token limit, leaves nothing in doubt.
        known = work.state.startswith("PARTIAL") or work.reason in ("CANCELLED", "BUDGET_EXCEEDED")
        if work.scope.writes or not known:
            return "uncertain", work.message
    # A finished draft or turn stands behind it, and starting over would repeat that.
    if work.continues or work.turns > 1 + len(work.failovers):
        return "unverified", work.message
    if not work.turns and work.reason in (ENGINE_LOST.reason, ENGINE_STOPPED.reason, "CANCELLED"):
        return "pending", None
    return "failed", work.message

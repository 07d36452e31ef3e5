"""Finds the merged work of a plan that ran in a worktree, and tells whether it is complete."""

from collections.abc import Mapping, Sequence

from routedeck.core.base.errors import Refusal
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.plans.progress import SETTLED, StageProgress, progress_of
from routedeck.core.rules.readiness import why_plan_not_ready


def merged_work_of(journal: JournalReader, workflow: Workflow) -> Run | None:
    """The plan's latest merged work, without bulky text. Its worktree may be gone."""
    names = workflow.merged_works
    return journal.require(Run, names[-1], skip=BULKY_FIELDS) if names else None


def stage_runs(journal: JournalReader, work: Run) -> list[Run]:
    """The first run of each attempt at a writing stage that was meant for this work."""
    runs = journal.runs_of_plan(work.workflow or "")
    return [run for run in runs if run.merges_into == work.id and not run.thread]


def authors_of(journal: JournalReader, work: Run) -> list[Run]:
    """The stages that were merged into a plan's work, oldest first. Any other run is its own."""
    if work.kind != "merged":
        return [work]
    return [stage for stage in stage_runs(journal, work) if stage.fate == "merged"]


def stage_reviews(journal: JournalReader, work: Run) -> list[Review | None]:
    """The review of each stage whose change is in the work, or None where it had none."""
    stages = progress_of(journal, journal.require(Workflow, work.workflow), restored=work.id)
    reviews = {one.work.thread_id: one.review for one in stages.values() if one.work}
    return [reviews.get(run.id) for run in authors_of(journal, work) if _wrote(journal, run)]


def joint_verdict(reviews: Sequence[Review | None], *, is_edited: bool) -> str:
    """Words the verdict on a plan's work. `is_edited` means that it holds more than its stages."""
    if not any(reviews):
        return "not reviewed"
    if any(review and review.stop != "VERIFIED" for review in reviews):
        return "not verified"
    return "verified" if all(reviews) and not is_edited else "partly reviewed"


def _wrote(journal: JournalReader, stage: Run) -> bool:
    return bool(
        journal.require(Run, journal.latest_of_thread(stage), skip=BULKY_FIELDS).changed_files
    )


def current_threads(stages: Mapping[str, StageProgress]) -> set[str]:
    """The threads whose work still counts for a stage."""
    return {
        stage.work.thread_id for stage in stages.values() if stage.work and stage.state != "pending"
    }


def is_complete(journal: JournalReader, work: Run) -> bool:
    """Whether every stage has finished, and the work holds their changes and no others."""
    workflow = journal.require(Workflow, work.workflow)
    if workflow.active or workflow.merged_works[-1] != work.id:
        return False
    stages = progress_of(journal, workflow, restored=work.id)
    merged = {run.id for run in stage_runs(journal, work) if run.fate == "merged"}
    settled = all(stage.state in SETTLED for stage in stages.values())
    return settled and merged <= current_threads(stages)


def why_work_not_ready(journal: JournalReader, work: Run) -> Refusal | None:
    complete, permission = is_complete(journal, work), work.scope.permission
    return why_plan_not_ready(work.workflow or "", permission, work.check_state, complete=complete)

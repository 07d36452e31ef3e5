"""Finds the merged work of a plan that ran in a worktree, and tells whether it is complete."""

from collections.abc import Mapping

from routedeck.core.base.errors import Refusal
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.plan_records import Workflow
from routedeck.core.model.records import Run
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

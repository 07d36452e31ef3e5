"""What the operator is asked about a plan's stages, and what the answers do."""

from collections.abc import Mapping

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Fix
from routedeck.core.base.structs import replace
from routedeck.core.engine.common.questions import close_questions, open_question, put_question
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.decisions import Question
from routedeck.core.model.records.plans import Attempt, StageDecision, Workflow
from routedeck.core.plans.progress import IN_PROGRESS, NEEDS_DECISION, StageProgress, progress_of


def close_execution(
    journal: JournalWriter, workflow: Workflow, stop: str, problem: Problem | None
) -> Workflow:
    assert workflow.execution
    execution = replace(workflow.execution, stop=stop, finished_at=now())
    with journal.transaction():
        sync_questions(journal, workflow, progress_of(journal, workflow))
        changed = replace(
            workflow, execution=execution, message=problem.message if problem else None
        )
        return journal.change("workflow.stopped", workflow, changed)


def sync_questions(
    journal: JournalWriter, workflow: Workflow, stages: Mapping[str, StageProgress]
) -> None:
    """Ask once about each uncertain stage, and withdraw what no longer needs an answer."""
    waiting = {
        stage.attempt.id: stage
        for stage in stages.values()
        if stage.attempt and stage.state in ("gated", "uncertain") and workflow.state == "active"
    }
    for question in questions_of(journal, workflow.id):
        if question.about not in waiting:
            close_questions(journal, question.about, None)
    for name, progress in waiting.items():
        asked = any(question.kind == "retry" for question in journal.tagged(Question, name))
        # An open question about a writer's files comes first: an undo answers both.
        if progress.work and not asked and not open_question(journal, progress.work.id):
            text = (
                f'Stage "{progress.resolved.name}" of {workflow.id} was cut off. {progress.why}\n'
                f"If you approve, it runs again. `{Fix('show', progress.work.id)}` has what it did."
            )
            put_question(journal, name, "retry", text)


def questions_of(journal: JournalWriter, workflow_id: str) -> list[Question]:
    return [
        question
        for question in journal.unfinished(Question)
        if question.about.startswith(f"{workflow_id}.")
    ]


def decide(journal: JournalWriter, attempt: Attempt, decision: StageDecision) -> Attempt:
    with journal.transaction():
        close_questions(journal, attempt.id, None if decision == "denied" else decision)
        return journal.change(f"attempt.{decision}", attempt, replace(attempt, decision=decision))


def decidable(progress: StageProgress, decision: StageDecision) -> Attempt:
    name, attempt = progress.resolved.name, progress.attempt
    if progress.state in IN_PROGRESS:
        raise Refusal("STAGE_IS_ACTIVE", f'Stage "{name}" is {progress.state}.')
    if attempt is None or progress.state in ("pending", "gated"):
        raise Refusal("NOTHING_TO_DECIDE", f'Stage "{name}" has yet to run.')
    if decision == "accepted":
        if not progress.work or progress.state not in (*NEEDS_DECISION, "unchecked", "failed"):
            message = f'Stage "{name}" is {progress.state}, with no open result to accept.'
            raise Refusal("NOTHING_TO_DECIDE", message)
        if progress.resolved.branches and not attempt.branch:
            raise Refusal("NOTHING_TO_DECIDE", f'Stage "{name}" chose no branch.', "Retry it.")
    return attempt

"""Turns a plan of ours into a row, and its versions into the row's detail."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

from msgspec.structs import replace

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix, Hint, HintLike
from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.records.decisions import Approval
from routedeck.core.model.records.plans import Version, Workflow
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.status import StageState, Status
from routedeck.core.views.rows import Detail, PlanVersion, PlanWorkRow, StageRow, WorkflowRow

OUTCOMES: dict[str, Status] = {"achieved": "done", "partial": "partial", "abandoned": "cancelled"}
_STATUS: dict[StageState, Status] = {
    "pending": "queued",
    "gated": "waiting",
    "running": "working",
    "reviewing": "working",
    "unchecked": "partial",
    "unmerged": "partial",
    "done": "done",
    "skipped": "idle",
    "failed": "failed",
    "uncertain": "unknown",
    "unverified": "partial",
}


def workflow_row(
    workflow: Workflow, place: str, journal: JournalReader, *, engine_alive: bool
) -> WorkflowRow:
    execution = workflow.execution
    stages = tuple(_stage_rows(workflow, journal, engine_alive)) if execution else ()
    status, known_by, step = _plan_status(workflow, stages, engine_alive)
    work = None
    if execution and execution.worktree and not workflow.forgotten:
        work, refusal = _work_row(workflow, journal)
        if status == "working" and journal.open_tagged(Approval, work.id):
            status, known_by, step = "waiting", "Its checks wait for your answer.", Fix("requests")
        elif refusal and status == "done":
            status = "failed" if work.check_state == "failed" else "partial"
            known_by, step = refusal.message, None if workflow.disposition else refusal.advice
        elif work.ready and work.changed_files:
            see, land = Fix("diff", workflow.id), Fix("land", workflow.id)
            step = Hint.of(see, "\nThen: ", land, ", or apply or discard it.")
    hint, fix = Hint.of(step)
    return WorkflowRow(
        id=workflow.id,
        source="local",
        key=f"workflow/{workflow.id}",
        place=place,
        forgotten=workflow.forgotten,
        state=workflow.state,
        status=status,
        known_by=known_by,
        version=workflow.version,
        pattern=workflow.pattern,
        stages=workflow.stages,
        excerpt=workflow.excerpt,
        outcome=workflow.disposition,
        outcome_text=workflow.outcome,
        superseded_by=workflow.superseded_by,
        progress=stages,
        running=workflow.active and engine_alive,
        stop=execution.stop if execution else None,
        cwd=execution.cwd if execution else None,
        permission=execution.permission if execution else None,
        work=work,
        check_commands=workflow.checks,
        hint=hint,
        fix=fix,
        created_at=workflow.created_at,
        updated_at=workflow.updated_at,
    )


def workflow_detail(workflow: Workflow, journal: JournalReader) -> Detail:
    versions = with_diffs(
        PlanVersion(version=saved.number, at=saved.created_at, reason=saved.reason, spec=saved.spec)
        for saved in journal.tagged(Version, workflow.id)
    )
    criteria: list[dict[str, Any]] = [
        {"criterion": text, "met": outcome.met, "note": outcome.note}
        for text, outcome in zip(
            versions[-1].spec.get("success_criteria", ()), workflow.criteria, strict=False
        )
    ]
    runs = journal.runs_of_plan(workflow.id)
    usages = [run.usage for run in runs if run.usage]
    facts = {
        "supersedes": workflow.supersedes,
        "data_class": workflow.data_class,
        "usage": reduce(add, usages) if usages else None,
        "runs": [run.id for run in sorted(runs, key=lambda run: run.created_at)],
    }
    texts: dict[str, Any] = {
        "made_from": workflow.made_from,
        "criteria": criteria,
        "message": workflow.message,
    }
    texts["results"] = _results(workflow, journal) if workflow.execution else {}
    return Detail(facts=facts, texts=texts, versions=versions)


def with_diffs(versions: Iterable[PlanVersion]) -> tuple[PlanVersion, ...]:
    from routedeck.core.plans.diff import plan_diff

    compared: list[PlanVersion] = []
    for version in versions:
        diff = plan_diff(compared[-1].spec, version.spec) if compared else None
        compared.append(replace(version, diff=diff))
    return tuple(compared)


def _results(workflow: Workflow, journal: JournalReader) -> dict[str, str]:
    """Return the answers of the finished stages that no other builds on."""
    from routedeck.core.plans.progress import progress_of

    stages = progress_of(journal, workflow)
    built_on = {
        need
        for stage in stages.values()
        if stage.state != "skipped"
        for need in stage.resolved.needs
    }
    runs = {
        name: journal.get(Run, stage.result, skip=("prompt", "diff"))
        for name, stage in stages.items()
        if stage.result and name not in built_on
    }
    return {name: run.output for name, run in runs.items() if run}


def _work_row(workflow: Workflow, journal: JournalReader) -> tuple[PlanWorkRow, Refusal | None]:
    from routedeck.core.plans.merged_work import why_work_not_ready

    work = journal.require(Run, workflow.merged_works[-1], skip=("diff", "files"))
    refusal = None if work.fate else why_work_not_ready(journal, work)
    row = PlanWorkRow(
        id=work.id,
        worktree=work.live_worktree,
        changed_files=work.changed_files,
        fate=work.fate,
        check_state=work.check_state,
        checks=work.checks,
        ready=not (work.fate or refusal),
    )
    return row, refusal


def _stage_rows(
    workflow: Workflow, journal: JournalReader, engine_alive: bool
) -> Iterator[StageRow]:
    from routedeck.core.plans.progress import IN_PROGRESS, progress_of

    may_write = workflow.execution and workflow.execution.permission != "readonly"
    for name, stage in progress_of(journal, workflow).items():
        attempt, work, status = stage.attempt, stage.work, _STATUS[stage.state]
        if stage.state in IN_PROGRESS and workflow.active and not engine_alive:
            status = "lost"
        elif stage.state == "running" and work:
            asks = journal.select(Approval, "open AND tag = ?", [work.id], skip=("detail",))
            status = "waiting" if asks else "queued" if work.state == "QUEUED" else status
        elif stage.state == "unmerged" and workflow.active and engine_alive and not stage.why:
            asks = journal.open_tagged(Approval, work.id) if work else []
            status = "waiting" if asks else "working"
        cycles = stage.review.cycles if stage.review else ()
        row = StageRow(
            name=name,
            state=stage.state,
            status=status,
            why=stage.why,
            run=work and work.id,
            route=work and work.route.id,
            reviews=attempt.reviews if attempt else (),
            verdicts=tuple(cycle.declared for cycle in cycles if cycle.declared),
            independent=all(cycle.independent for cycle in cycles) if cycles else None,
            branch=attempt.branch if attempt else None,
            version=attempt.version if attempt else None,
            outdated=stage.outdated,
            only_read=bool(may_write and work and not stage.writes),
            repairs=attempt.repairs if attempt else 0,
        )
        yield _with_changes(row, work) if work and stage.writes and work.turns else row


def _with_changes(row: StageRow, work: Run) -> StageRow:
    row = replace(
        row,
        writes=True,
        check_state=work.check_state,
        checks=tuple(check.command for check in work.checks),
        changed_files=work.changed_files,
    )
    if work.fate == "merged":
        return replace(row, work_in="plan")
    if work.live_worktree:
        return replace(row, work_in="worktree", worktree=work.live_worktree)
    return row if work.fate else replace(row, work_in="folder")


def _plan_status(
    workflow: Workflow, stages: Sequence[StageRow], engine_alive: bool
) -> tuple[Status, str, HintLike]:
    """Return the status, how it is known, and the next step."""
    if workflow.disposition:
        declared = "This outcome is as its author reported it. Nothing checked it."
        return OUTCOMES[workflow.disposition], declared, None
    if workflow.superseded_by:
        return "cancelled", "A later plan replaced it.", None
    if workflow.forgotten:
        return "unknown", "It was forgotten before it was completed.", None
    execution, run = workflow.execution, Fix("plan_run", workflow.id)
    if execution is None:
        return "idle", "It is on record, and routedeck has not run it.", run
    if execution.permission != "readonly":
        run = Fix("plan_run", workflow.id, {"permission": execution.permission})
    statuses = {stage.status for stage in stages}
    if workflow.active and not engine_alive:
        return "lost", "The engine stopped while it ran. No stage is repeated unless you ask.", run
    if workflow.active and "waiting" in statuses and "working" not in statuses:
        return "waiting", "A stage waits for your answer.", Fix("requests")
    if workflow.active:
        return "working", "The engine is running it.", None
    if all(stage.state in ("done", "skipped") for stage in stages):
        finished = "Every stage has finished. The plan stays open until you complete it."
        return "done", finished, Fix("plan_complete", workflow.id, {"text": None})
    for stage in stages:
        if stage.state in ("uncertain", "unverified"):
            retry = Fix("plan_retry", workflow.id, {"stage": stage.name})
            accept = Fix("plan_accept", workflow.id, {"stage": stage.name})
            hint = Hint.of(retry, ", or ", accept, "\nThen: ", run)
            return "partial", "It stopped at a stage that a person must decide on.", hint
    if any(stage.state == "unmerged" and stage.why for stage in stages):
        return "partial", "A stage could not be merged with the others.", run
    if execution.stop == "CANCELLED":
        return "cancelled", "Its run was cancelled. Finished stages are kept.", run
    if "failed" in statuses:
        return "failed", "A stage failed. Finished stages are kept.", run
    return "idle", "It has stages left to run. Finished ones are kept.", run

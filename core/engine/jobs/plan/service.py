"""Answers the requests about plans. Only `run` starts anything, and only for the operator."""

from typing import Any

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.base.structs import replace
from routedeck.core.config.validation import choose
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.questions import close_questions
from routedeck.core.engine.common.validation import checked_scope
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.plan import versions
from routedeck.core.engine.jobs.plan.decisions import decidable, decide, sync_questions
from routedeck.core.engine.jobs.plan.runner import PlanJob, with_limits
from routedeck.core.engine.jobs.plan.stage_runner import StageRunner
from routedeck.core.engine.jobs.plan.terms import Terms, settled_terms
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.model.records.decisions import Question
from routedeck.core.model.records.plans import Attempt, Execution, StageDecision, Workflow
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import AdaptPlan, CreatePlan, DecideStage, PlanEdit, RunPlan
from routedeck.core.model.tasks import strictest
from routedeck.core.plans.progress import SETTLED, StageProgress, progress_of, spec_of
from routedeck.core.rules.actions import check_not_running


class PlanService:
    def __init__(self, services: JobServices, reviews: ReviewService) -> None:
        self._services, self._journal, self._reviews = services, services.journal, reviews

    def edit(self, request: PlanEdit, caller: Caller) -> dict[str, Any]:
        journal = self._journal
        with journal.transaction():
            if isinstance(request, CreatePlan):
                workflow = versions.create(journal, request, caller)
                changed = workflow.supersedes
            elif isinstance(request, AdaptPlan):
                workflow = versions.adapt(journal, request, caller)
                changed = workflow.id
            else:
                workflow = versions.complete(journal, request, caller)
                changed = workflow.id
            if changed:
                edited = versions.find(journal, changed)
                sync_questions(journal, edited, progress_of(journal, edited))
        if job := self._job(changed):
            job.edited(caller.is_operator)
        return {
            "id": workflow.id,
            "version": workflow.version,
            "pattern": workflow.pattern,
            "stages": workflow.stages,
            "success_criteria": len(spec_of(journal, workflow).success_criteria),
            "superseded": workflow.supersedes,
            "disposition": workflow.disposition,
        }

    async def run(self, request: RunPlan, caller: Caller) -> dict[str, Any]:
        """Validates the plan and starts it. Known errors are refused before any spending."""
        caller.check_operator("run a plan")
        workflow = self._runnable(request)
        request = replace(request, cwd=checked_scope(Scope(cwd=request.cwd)).cwd)
        async with settled_terms(self._services, workflow, request, caller) as terms:
            # The plan may have been run or changed while its worktree was made.
            if (latest := self._runnable(request)).merged_works != workflow.merged_works:
                raise Refusal("RUN_CHANGED", f"{workflow.id} has run meanwhile.", "Try again.")
            self._start(latest, terms, caller)
        return {"id": workflow.id}

    def _runnable(self, request: RunPlan) -> Workflow:
        workflow = versions.still_active(versions.find(self._journal, request.id))
        versions.check_version(workflow, request.version)
        check_not_running(workflow)
        versions.original_spec(self._journal, workflow)
        return workflow

    def _start(self, workflow: Workflow, terms: Terms, caller: Caller) -> None:
        journal, (request, new_work) = self._journal, terms
        catalog, budget_guard = caller.catalog(), self._services.budget_guard
        execution = Execution(
            cwd=request.cwd,
            permission=request.permission,
            started_at=now(),
            worktree=bool(request.worktree),
        )
        # Results are handed on, so a class that held for one stage holds for all later ones.
        floor = catalog.min_data_class(Scope(cwd=request.cwd))
        with journal.transaction():
            if request.again:
                self._start_over(workflow)
            progresses = list(progress_of(journal, workflow).values())
            _check_folder(workflow, progresses, request.cwd)
            stages = StageRunner(self._services, self._reviews, request, caller)
            for progress in progresses:
                if progress.state in ("pending", "gated", "failed"):
                    stages.check_startable(progress.resolved)
            made = (journal.add("run.recorded", new_work).id,) if new_work else ()
            changed = replace(
                workflow,
                checks=request.checks,
                merged_works=(*workflow.merged_works, *made),
                execution=with_limits(execution, spec_of(journal, workflow), request.budget),
                data_class=strictest(workflow.data_class, request.data_class, floor),
                message=None,
            )
            workflow = journal.change("workflow.started", workflow, changed)
            if children := _children_needed(progresses):
                budget_guard.check_day(catalog)
                budget_guard.check_plan(workflow.id, more_children=children)
        self._services.jobs.start(PlanJob(self._services, self._reviews, request, caller))

    def decide(self, request: DecideStage, caller: Caller) -> dict[str, Any]:
        caller.check_operator("decide on a stage")
        workflow = versions.still_active(versions.find(self._journal, request.id))
        progresses = progress_of(self._journal, workflow)
        if request.stage not in progresses:
            message = f'{workflow.id} has no stage "{request.stage}".'
            raise BadInput("UNKNOWN_STAGE", message, choose(request.stage, progresses))
        self._decide(decidable(progresses[request.stage], request.decision), request.decision)
        return {"id": workflow.id}

    def answer(self, question: Question, *, allow: bool) -> dict[str, Any]:
        attempt = self._journal.require(Attempt, question.about)
        if question.kind == "gate":
            self._decide(attempt, "approved" if allow else "denied")
        elif allow:
            self._decide(attempt, "retry")
        else:
            close_questions(self._journal, attempt.id, None)
        waits = allow and not self._job(attempt.workflow)
        hint, fix = Hint.of(Fix("plan_run", attempt.workflow) if waits else None)
        return {
            "id": question.id,
            "state": "allowed" if allow else "denied",
            "hint": hint,
            "fix": fix,
        }

    def _decide(self, attempt: Attempt, decision: StageDecision) -> None:
        attempt = decide(self._journal, attempt, decision)
        if job := self._job(attempt.workflow):
            job.decided(attempt)

    def _start_over(self, workflow: Workflow) -> None:
        for progress in progress_of(self._journal, workflow).values():
            if progress.attempt:
                decide(self._journal, progress.attempt, "retry")

    def _job(self, name: str | None) -> PlanJob | None:
        job = self._services.jobs.get(name or "")
        return job if isinstance(job, PlanJob) else None


def _check_folder(workflow: Workflow, progresses: list[StageProgress], folder: str) -> None:
    for work in (stage.work for stage in progresses if stage.state not in ("pending", "failed")):
        if work and work.scope.cwd != folder:
            raise Refusal(
                "FOLDER_CHANGED",
                f"Stages of {workflow.id} ran in {work.scope.cwd}, and would be kept.",
                Hint.of("Run it there, or add ", option("again"), " to do every stage again."),
            )


def _children_needed(progresses: list[StageProgress]) -> int:
    """Counts the children that the plan needs at least. Branches may never run."""
    optional: set[str] = set()
    count = 0
    for progress in progresses:
        resolved = progress.resolved
        if progress.state not in SETTLED:
            optional.update(resolved.branches)
        if resolved.needs and optional.issuperset(resolved.needs):
            optional.add(resolved.name)
        if resolved.name not in optional and progress.state in ("pending", "gated", "failed"):
            count += 1 + resolved.reviewed
    return count

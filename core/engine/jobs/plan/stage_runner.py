"""The steps of one stage: its gate, its run, its review and the check of its answer."""

import json
import os
from collections.abc import Mapping

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.questions import put_question
from routedeck.core.engine.common.schema_validation import check_schema, conforming
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.plan.versions import original_spec, written_by_agent
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.journal.ids import new_id
from routedeck.core.model.permissions import Permission, exceeds
from routedeck.core.model.records.plans import Attempt, Workflow
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import RouteOverride, Scope
from routedeck.core.model.requests import DEFAULT_CYCLES, MAX_CYCLES, Delegate, RunPlan, StartReview
from routedeck.core.model.tasks import Task
from routedeck.core.plans.merged_work import merged_work_of
from routedeck.core.plans.progress import StageProgress, spec_of
from routedeck.core.plans.resolved_stage import (
    ResolvedStage,
    StageResult,
    resolve_stages,
    stage_prompt,
)
from routedeck.core.plans.spec import PlanSpec
from routedeck.core.roles.library import RoleLibrary
from routedeck.core.routing.route_query import RouteQuery


class StageRunner:
    def __init__(
        self, services: JobServices, reviews: ReviewService, terms: RunPlan, caller: Caller
    ) -> None:
        self._journal, self._runs, self._home = services.journal, services.runs, services.home
        self._dispatcher = services.dispatcher
        self._reviews, self._terms, self._caller = reviews, terms, caller

    def permission_for(self, resolved: ResolvedStage) -> Permission:
        """Returns the stage's permission. Refuses if it needs more than the operator gave."""
        given, needed = self._terms.permission, resolved.stage.permission
        role = RoleLibrary(self._home).get(resolved.library_role) if resolved.library_role else None
        if needed and exceeds(needed, given):
            raise Refusal(
                "PERMISSION_ESCALATION_BLOCKED",
                f'Stage "{resolved.name}" needs the permission {needed}, and the plan has {given}.',
                Hint.of("If you agree: ", Fix("plan_run", self._terms.id, {"permission": needed})),
            )
        only_reads = resolved.branches or (role and role.permission == "readonly")
        return needed or ("readonly" if only_reads else given)

    def check_startable(self, resolved: ResolvedStage) -> None:
        scope = Scope(cwd=self._terms.cwd, permission=self.permission_for(resolved))
        RouteQuery(self._caller.catalog(), Task(), scope, RouteOverride(route=resolved.stage.route))

    def attempt_for(self, workflow: Workflow, progress: StageProgress) -> Attempt:
        """Records an attempt at the stage, and asks the operator if it has a gate."""
        resolved, earlier = progress.resolved, progress.attempt
        assert progress.fingerprint
        # An approval stays valid until the stage has run a turn.
        unused = progress.state == "pending" and not (progress.work and progress.work.turns)
        approved = bool(earlier and earlier.decision == "approved" and unused)
        if earlier and approved and not progress.work:
            return earlier
        number, stem = len(self._journal.tagged(Attempt, workflow.id)) + 1, workflow.id[:50]
        attempt = Attempt(
            id=f"{workflow.id}.{number}",
            workflow=workflow.id,
            version=workflow.version,
            created_at=now(),
            run=new_id(self._journal, stem, preferred=f"{stem}-{number}"),
            stage=resolved.name,
            fingerprint=progress.fingerprint,
            decision="approved" if approved else None,
        )
        with self._journal.transaction():
            self._journal.add("attempt.begun", attempt)
            if resolved.stage.gate and not approved:
                text = f'Stage "{resolved.name}" of {workflow.id} is next.\n{resolved.stage.detail}'
                put_question(self._journal, attempt.id, "gate", text.strip())
        return attempt

    async def start(
        self, attempt: Attempt, workflow: Workflow, stages: Mapping[str, StageProgress]
    ) -> None:
        needs = stages[attempt.stage].resolved.needs
        try:
            spec, resolved = self._original(workflow, attempt.stage)
            await check_schema(resolved.schema)
            handed = ((need, stages[need].result) for need in needs)
            results = [self._result(need, run) for need, run in handed if run]
            scope = Scope(cwd=self._terms.cwd, permission=self.permission_for(resolved))
            work = merged_work_of(self._journal, workflow) if self._terms.worktree else None
            request = Delegate(
                id=attempt.run,
                prompt=stage_prompt(resolved, spec.analysis, results, in_copy=bool(work)),
                intent=" ".join(resolved.name.split())[:200],
                scope=scope,
                task=Task(data_class=workflow.data_class),
                role=resolved.library_role,
                pin=RouteOverride(route=resolved.stage.route),
                acceptance=resolved.acceptance,
                probe=self._terms.probe,
                worktree=bool(work and scope.writes),
                checks=self._terms.checks if scope.writes else None,
            )
            prepared = await self._dispatcher.prepare(request, self._caller)
            placed = replace(
                prepared.spec,
                merges_into=work.id if work and scope.writes else None,
                worktree=work.worktree if work and not scope.writes else None,
                steered_by_agent=written_by_agent(self._journal, workflow.id),
            )
            await self._dispatcher.start(prepared._replace(spec=placed), workflow=workflow.id)
        except Problem as problem:
            self._record_problem(attempt, problem)

    async def review(self, progress: StageProgress, spec: PlanSpec) -> None:
        attempt, work = progress.attempt, progress.work
        assert attempt and work
        earlier = (self._journal.get(Review, name) for name in attempt.reviews)
        revisions = sum(
            bool(cycle.revise) for previous in earlier if previous for cycle in previous.cycles
        )
        rounds = min(spec.budget.max_rounds or DEFAULT_CYCLES, MAX_CYCLES) - revisions
        # A revision has its author's permission, which an earlier `plan run` may have given.
        if exceeds(work.scope.permission, self._terms.permission):
            rounds = 1
        request = StartReview(subject=work.id, cycles=max(1, rounds), probe=self._terms.probe)
        try:
            with self._journal.transaction():
                reviews = (*attempt.reviews, self._reviews.of_run(request, self._caller).id)
                attempt = self._journal.require(Attempt, attempt.id)
                changed = replace(attempt, reviews=reviews, reason=None, message=None)
                self._journal.change("attempt.reviewed", attempt, changed)
        except Problem as problem:
            self._record_problem(attempt, problem)

    async def check_answer(self, progress: StageProgress, workflow: Workflow) -> None:
        """Validates the answer against the stage's schema, as most agents take no schema."""
        attempt = progress.attempt
        assert attempt and progress.work
        try:
            _, resolved = self._original(workflow, attempt.stage)
            assert resolved.schema
            result = self._result(attempt.stage, progress.work.id)
            answer = await conforming(result.answer, resolved.schema)
        except Problem as problem:
            self._record_problem(attempt, Problem(problem.reason, problem.message))
        else:
            branch = json.loads(answer)["branch"] if resolved.branches else None
            attempt = self._journal.require(Attempt, attempt.id)
            changed = replace(attempt, conforms=True, branch=branch)
            self._journal.change("attempt.checked", attempt, changed)

    def _original(self, workflow: Workflow, stage: str) -> tuple[PlanSpec, ResolvedStage]:
        """The plan and one of its stages, without masks."""
        spec = original_spec(self._journal, workflow)
        stored = [resolved.name for resolved in resolve_stages(spec_of(self._journal, workflow))]
        return spec, resolve_stages(spec)[stored.index(stage)]

    def _result(self, stage: str, run_id: str) -> StageResult:
        run = self._runs.find(run_id)
        hint = Hint.of("`", Fix("plan_retry"), "` has that stage done again.")
        if run.forgotten:
            raise Refusal("RESULT_FORGOTTEN", f'The result of "{stage}" was forgotten.', hint)
        run = self._journal.masker.restore(run, "output", "files", hint=hint)
        if not self._terms.worktree:
            return StageResult(stage, run.output, run.files)
        # The recorded paths are in the user's folder, which does not have these changes.
        files = [os.path.relpath(file, self._terms.cwd) for file in run.files]
        return StageResult(stage, run.output, files)

    def _record_problem(self, attempt: Attempt, problem: Problem) -> None:
        attempt = self._journal.require(Attempt, attempt.id)
        changed = replace(attempt, reason=problem.reason, message=problem.with_hint)
        self._journal.change("attempt.refused", attempt, changed)

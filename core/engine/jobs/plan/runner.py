"""Runs a plan. After each change it checks all stages and starts the due steps."""

import asyncio
from collections.abc import Coroutine, Mapping
from typing import Any

from routedeck.core.base.errors import Problem
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.questions import close_questions
from routedeck.core.engine.jobs.job import Job, JobServices
from routedeck.core.engine.jobs.plan import versions
from routedeck.core.engine.jobs.plan.decisions import close_execution, questions_of, sync_questions
from routedeck.core.engine.jobs.plan.merger import Merger
from routedeck.core.engine.jobs.plan.stage_runner import StageRunner
from routedeck.core.engine.jobs.plan.worktrees import discard_replaced
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.model.records.plans import Attempt, Execution, Workflow
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.requests import RunPlan
from routedeck.core.model.usage import Budget
from routedeck.core.plans.merged_work import merged_work_of
from routedeck.core.plans.progress import IN_PROGRESS, SETTLED, StageProgress, progress_of, spec_of
from routedeck.core.plans.spec import PlanSpec
from routedeck.core.rules.turn_outcome import CANCELLED

_OUTDATED = Problem(CANCELLED.reason, "Its stage was changed or removed while it ran.")


def with_limits(execution: Execution, spec: PlanSpec, given: Budget) -> Execution:
    """Returns the execution with the lower of the plan's and the operator's limits."""
    budget = Budget(
        usd=min(filter(None, (spec.budget.max_usd, given.usd)), default=None),
        tokens=min(filter(None, (spec.budget.max_tokens, given.tokens)), default=None),
    )
    return replace(execution, budget=budget, max_subagents=spec.budget.max_subagents)


class PlanJob(Job):
    def __init__(
        self, services: JobServices, reviews: ReviewService, terms: RunPlan, caller: Caller
    ) -> None:
        super().__init__(services, terms.id, caller)
        self._journal, self._runs, self._terms = services.journal, services.runs, terms
        self._runner = StageRunner(services, reviews, terms, self.caller)
        work = merged_work_of(self._journal, versions.find(self._journal, self.id))
        self._merger = None
        if terms.worktree and work and work.live_worktree:
            self._merger = Merger(services, reviews, terms, self.caller, self.decided)
        self._changed = asyncio.Event()
        self._busy: dict[str, tuple[StageProgress, asyncio.Task[None]]] = {}
        self._stopping: set[asyncio.Task[None]] = set()
        self._tried: set[tuple[str | None, str]] = set()
        """The steps tried, by fingerprint. Only the operator's decision repeats one."""
        self._reported: dict[str, str] = {}
        self._held_by: Problem | None = None

    def edited(self, by_operator: bool) -> None:
        if not by_operator:
            message = "An agent changed the plan while it ran, so no further stage was started."
            self._held_by = Problem("PLAN_CHANGED", message)
        self._changed.set()

    def decided(self, attempt: Attempt) -> None:
        self._tried = {step for step in self._tried if step[0] != attempt.fingerprint}
        if attempt.decision == "denied":
            self._tried.add((attempt.fingerprint, "start"))
        self._changed.set()

    async def work(self) -> None:
        try:
            if self._merger:
                self._merger.take_terms()
            for run in self._journal.runs_of_plan(self.id):
                if run.state == "PLANNED" and not run.turns:
                    await self.cancel_step(run.id, CANCELLED)
            await discard_replaced(
                self.services, versions.find(self._journal, self.id), self.caller
            )
            while True:
                while self._advance():
                    await self._changed.wait()
                await self._finish()
                if not self._changed.is_set():  # It may have been adapted during the last checks.
                    return
        except BaseException:
            await self._abort()
            raise

    async def _finish(self) -> None:
        if self._merger and not self._held_by:
            await self._merger.drop_outdated()
            stages = progress_of(self._journal, versions.find(self._journal, self.id))
            if all(stage.state in SETTLED for stage in stages.values()):
                await self._merger.check_all()

    def close(self, cut_off_by: Problem | None) -> None:
        workflow, why = versions.find(self._journal, self.id), cut_off_by or self._held_by
        stages = progress_of(self._journal, workflow).values()
        checked = not self._merger or self._merger.work.check_state in (None, "passed")
        finished = checked and all(stage.state in SETTLED for stage in stages)
        stop = "FINISHED" if finished else "INCOMPLETE"
        with self._journal.transaction():
            for question in questions_of(self._journal, self.id) if why is CANCELLED else ():
                if question.kind == "gate":
                    close_questions(self._journal, question.about, None)
            close_execution(self._journal, workflow, why.reason if why else stop, why)

    def _advance(self) -> bool:
        """Starts the due steps. Returns whether anything is left to wait for."""
        self._changed.clear()
        for name, (_, task) in list(self._busy.items()):
            if task.done():
                del self._busy[name]
                if not task.cancelled():
                    task.result()
        workflow = versions.find(self._journal, self.id)
        if workflow.state != "active":
            self._held_by = Problem("PLAN_CHANGED", "Another plan replaced it while it ran.")
        spec, stages = spec_of(self._journal, workflow), progress_of(self._journal, workflow)
        sync_questions(self._journal, workflow, stages)
        # A stage that changes, and later changes back, is new work again.
        current = {progress.fingerprint for progress in stages.values()}
        self._tried = {step for step in self._tried if step[0] in current}
        if not self._held_by:
            assert workflow.execution
            limits = with_limits(workflow.execution, spec, self._terms.budget)
            changed = replace(workflow, execution=limits)
            workflow = self._journal.change("workflow.limited", workflow, changed)
            self._drop_outdated(stages)
        for name, progress in stages.items():
            self._report_progress(progress)
            if name not in self._busy and (step := self._due(progress, workflow, spec, stages)):
                self._busy[name] = progress, self._begin(step)
        gated = any(stage.state == "gated" for stage in stages.values()) and not self._held_by
        return bool(self._busy) or gated or self._changed.is_set()

    def _due(
        self,
        progress: StageProgress,
        workflow: Workflow,
        spec: PlanSpec,
        stages: Mapping[str, StageProgress],
    ) -> Coroutine[Any, Any, None] | None:
        if progress.state in IN_PROGRESS:
            return self._follow(progress)
        if self._held_by or progress.fingerprint is None:
            return None
        repairs = progress.attempt.repairs if progress.attempt else 0
        if progress.state == "unmerged":
            first = self._is_first(progress, f"merge {repairs}")
            return self._merger.merge(progress) if self._merger and first else None
        if progress.state == "unchecked":
            if progress.resolved.reviewed and not progress.verified:
                first = self._is_first(progress, f"review {repairs}")
                return self._runner.review(progress, spec) if first else None
            return self._runner.check_answer(progress, workflow)
        if progress.state not in ("pending", "failed") or not self._is_first(progress, "start"):
            return None
        attempt = self._runner.attempt_for(workflow, progress)
        if progress.resolved.stage.gate and attempt.decision != "approved":
            self._changed.set()
            return None
        return self._start(attempt, workflow, stages)

    async def _start(
        self, attempt: Attempt, workflow: Workflow, stages: Mapping[str, StageProgress]
    ) -> None:
        if self._merger:
            await self._merger.drop_outdated()
        await self._runner.start(attempt, workflow, stages)

    def _is_first(self, progress: StageProgress, step: str) -> bool:
        first = (progress.fingerprint, step) not in self._tried
        self._tried.add((progress.fingerprint, step))
        return first

    def _begin(self, step: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(step)
        task.add_done_callback(lambda _: self._changed.set())
        return task

    async def _follow(self, progress: StageProgress) -> None:
        assert progress.work
        if job := progress.review and self.services.jobs.get(progress.review.id):
            await job.finished(self.caller.notify)
            return
        if (await self._runs.finished(progress.work.id)).active or self._orphaned(progress):
            raise Problem("STAGE_LOST", f"The ending of {progress.work.id} could not be recorded.")

    def _orphaned(self, progress: StageProgress) -> bool:
        review = progress.review and self._journal.get(Review, progress.review.id)
        return bool(review and review.active and review.id not in self.services.jobs)

    def _drop_outdated(self, stages: Mapping[str, StageProgress]) -> None:
        """Stops the steps of edited stages. A writer finishes, to keep its files consistent."""
        for name, (taken_up, task) in list(self._busy.items()):
            progress = stages.get(name)
            if progress and progress.fingerprint == taken_up.fingerprint and not progress.outdated:
                continue
            if taken_up.state not in IN_PROGRESS:
                task.cancel()
            elif not taken_up.writes and task not in self._stopping:
                task.cancel()
                self._busy[name] = taken_up, (task := self._begin(self._stop(taken_up)))
                self._stopping.add(task)

    async def _stop(self, progress: StageProgress) -> None:
        assert progress.work
        if job := progress.review and self.services.jobs.get(progress.review.id):
            await job.interrupt(_OUTDATED)
        await self._runs.cancel(progress.work, _OUTDATED)

    async def _abort(self) -> None:
        tasks = [task for _, task in self._busy.values()]
        for task in tasks:
            task.cancel()
        runs, why = self._journal.runs_of_plan(self.id), self._interrupted_by or CANCELLED
        self.steps = [run.id for run in runs if run.active]
        reviews = {
            name for attempt in self._journal.tagged(Attempt, self.id) for name in attempt.reviews
        }
        jobs = [job.interrupt(why) for name, job in self.services.jobs.items() if name in reviews]
        # All at once, or a queued run would take the slot of one that had just been stopped.
        stops = [self.cancel_step(step, why) for step in self.steps]
        await asyncio.gather(*tasks, *jobs, *stops, return_exceptions=True)
        if self._merger:
            await asyncio.gather(self._merger.discard_unused(), return_exceptions=True)

    def _report_progress(self, progress: StageProgress) -> None:
        name, state = progress.resolved.name, progress.state
        earlier = self._reported.get(name)
        self._reported[name] = state
        if state in (earlier, "pending", "unchecked") or (not earlier and state != "gated"):
            return
        where = f" on {progress.work.route.id}" if progress.work and state == "running" else ""
        checks = progress.work.checks if progress.work and progress.writes else ()
        if state == "unmerged":
            self.caller.notify(f"{name}: {'not merged' if progress.why else 'merging'}")
        elif state == "done" and progress.writes:
            passed = "its checks passed" if all(c.passed for c in checks) else "a check failed"
            merged = ", merged" if progress.work and progress.work.fate == "merged" else ""
            self.caller.notify(f"{name}: done{merged}, {passed if checks else 'no check ran'}")
        else:
            self.caller.notify(f"{name}: {state}{where}")

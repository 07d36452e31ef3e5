"""One `plan run`. Whenever anything changes, it looks at the whole plan and does what is due."""

import asyncio
from collections.abc import Coroutine, Mapping
from typing import Any

from msgspec.structs import replace

from routedeck.core.base.errors import Problem
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.questions import close_questions
from routedeck.core.engine.jobs.job import Job, JobServices
from routedeck.core.engine.jobs.plan import versions
from routedeck.core.engine.jobs.plan.decisions import close_execution, questions_of, tidy_questions
from routedeck.core.engine.jobs.plan.stage_runner import StageRunner
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.model.records import Attempt, Execution, Review, Workflow
from routedeck.core.model.requests import RunPlan
from routedeck.core.model.usage import Budget
from routedeck.core.plans.progress import SETTLED, UNDER_WAY, StageProgress, progress_of, spec_of
from routedeck.core.plans.spec import PlanSpec
from routedeck.core.rules.turn_outcome import CANCELLED

_OUTDATED = Problem(CANCELLED.reason, "Its stage was changed or removed while it ran.")


def with_limits(execution: Execution, spec: PlanSpec, given: Budget) -> Execution:
    """Of the plan's limit and the operator's, the lower holds."""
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
        self._stages = StageRunner(services, reviews, terms, self.caller)
        self._changed = asyncio.Event()
        self._busy: dict[str, tuple[StageProgress, asyncio.Task[None]]] = {}
        self._stopping: set[asyncio.Task[None]] = set()
        self._tried: set[tuple[str | None, str]] = set()
        """Each step is taken once for a stage as it is, unless the operator asks for another."""
        self._told: dict[str, str] = {}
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
            for run in self._journal.runs_of_plan(self.id):
                if run.state == "PLANNED" and not run.turns:
                    await self.cancel_step(run.id, CANCELLED)
            while self._look():
                await self._changed.wait()
        except BaseException:
            await self._break_off()
            raise

    def close(self, cut_off_by: Problem | None) -> None:
        workflow, why = versions.find(self._journal, self.id), cut_off_by or self._held_by
        standings = progress_of(self._journal, workflow).values()
        stop = "FINISHED" if all(one.state in SETTLED for one in standings) else "INCOMPLETE"
        with self._journal.transaction():
            for question in questions_of(self._journal, self.id) if why is CANCELLED else ():
                if question.kind == "gate":
                    close_questions(self._journal, question.about, None)
            close_execution(self._journal, workflow, why.reason if why else stop, why)

    def _look(self) -> bool:
        """Whether there is anything left to wait for."""
        self._changed.clear()
        for name, (_, task) in list(self._busy.items()):
            if task.done():
                del self._busy[name]
                if not task.cancelled():
                    task.result()
        workflow = versions.find(self._journal, self.id)
        if workflow.state != "active":
            self._held_by = Problem("PLAN_CHANGED", "Another plan replaced it while it ran.")
        spec, standings = spec_of(self._journal, workflow), progress_of(self._journal, workflow)
        tidy_questions(self._journal, workflow, standings)
        # A stage that changes, and later changes back, is new work again.
        current = {standing.fingerprint for standing in standings.values()}
        self._tried = {step for step in self._tried if step[0] in current}
        if not self._held_by:
            assert workflow.execution
            limits = with_limits(workflow.execution, spec, self._terms.budget)
            workflow = self._journal.change("workflow.limited", workflow, execution=limits)
            self._drop_outdated(standings)
        for name, standing in standings.items():
            self._tell(standing)
            if name not in self._busy and (step := self._due(standing, workflow, spec, standings)):
                self._busy[name] = standing, self._begin(step)
        gated = any(one.state == "gated" for one in standings.values()) and not self._held_by
        return bool(self._busy) or gated or self._changed.is_set()

    def _due(
        self,
        standing: StageProgress,
        workflow: Workflow,
        spec: PlanSpec,
        standings: Mapping[str, StageProgress],
    ) -> Coroutine[Any, Any, None] | None:
        if standing.state in UNDER_WAY:
            return self._follow(standing)
        if self._held_by or standing.fingerprint is None:
            return None
        if standing.state == "unchecked":
            if standing.duty.reviewed and not standing.verified:
                first = self._is_first(standing, "review")
                return self._stages.review(standing, spec) if first else None
            return self._stages.check_answer(standing, workflow)
        if standing.state not in ("pending", "failed") or not self._is_first(standing, "start"):
            return None
        attempt = self._stages.attempt_for(workflow, standing)
        if standing.duty.stage.gate and attempt.decision != "approved":
            self._changed.set()
            return None
        return self._stages.start(attempt, workflow, standings)

    def _is_first(self, standing: StageProgress, step: str) -> bool:
        first = (standing.fingerprint, step) not in self._tried
        self._tried.add((standing.fingerprint, step))
        return first

    def _begin(self, step: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(step)
        task.add_done_callback(lambda _: self._changed.set())
        return task

    async def _follow(self, standing: StageProgress) -> None:
        assert standing.work
        if job := standing.review and self.services.jobs.get(standing.review.id):
            await job.finished(self.caller.notify)
            return
        if (await self._runs.finished(standing.work.id)).active or self._orphaned(standing):
            raise Problem("STAGE_LOST", f"The ending of {standing.work.id} could not be recorded.")

    def _orphaned(self, standing: StageProgress) -> bool:
        review = standing.review and self._journal.get(Review, standing.review.id)
        return bool(review and review.active and review.id not in self.services.jobs)

    def _drop_outdated(self, standings: Mapping[str, StageProgress]) -> None:
        """A writer is left to finish: cutting it off would leave its files in doubt."""
        for name, (taken_up, task) in list(self._busy.items()):
            standing = standings.get(name)
            if standing and standing.fingerprint == taken_up.fingerprint and not standing.outdated:
                continue
            if taken_up.state not in UNDER_WAY:
                task.cancel()
            elif not taken_up.writes and task not in self._stopping:
                task.cancel()
                self._busy[name] = taken_up, (task := self._begin(self._stop(taken_up)))
                self._stopping.add(task)

    async def _stop(self, standing: StageProgress) -> None:
        assert standing.work
        if job := standing.review and self.services.jobs.get(standing.review.id):
            await job.interrupt(_OUTDATED)
        await self._runs.cancel(standing.work, _OUTDATED)

    async def _break_off(self) -> None:
        tasks = [task for _, task in self._busy.values()]
        for task in tasks:
            task.cancel()
        runs, why = self._journal.runs_of_plan(self.id), self._interrupted_by or CANCELLED
        self.steps = [run.id for run in runs if run.active]
        reviews = {name for one in self._journal.tagged(Attempt, self.id) for name in one.reviews}
        jobs = [job.interrupt(why) for name, job in self.services.jobs.items() if name in reviews]
        # All at once, or a queued run would take the slot of one that had just been stopped.
        stops = [self.cancel_step(step, why) for step in self.steps]
        await asyncio.gather(*tasks, *jobs, *stops, return_exceptions=True)

    def _tell(self, standing: StageProgress) -> None:
        name, state = standing.duty.name, standing.state
        earlier = self._told.get(name)
        self._told[name] = state
        if state in (earlier, "pending", "unchecked") or (not earlier and state != "gated"):
            return
        where = f" on {standing.work.route.id}" if standing.work and state == "running" else ""
        self.caller.notify(f"{name}: {state}{where}")

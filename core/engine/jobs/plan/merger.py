"""Keeps a plan's merged work equal to the changes of its finished stages, and checks it."""

import asyncio
from collections.abc import Callable

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.structs import replace
from routedeck.core.changes.plan_work import CaughtUp, PlanWork
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.questions import close_questions
from routedeck.core.engine.common.uninterrupted import in_thread
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.plan.decisions import decide
from routedeck.core.engine.jobs.plan.versions import find, written_by_agent
from routedeck.core.engine.jobs.plan.worktrees import discard_worktrees
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.engine.runs.checks import with_checks_due
from routedeck.core.model.permissions import exceeds
from routedeck.core.model.records.plans import Attempt
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import RunPlan, Send
from routedeck.core.model.tasks import Task
from routedeck.core.plans.merged_work import current_threads, merged_work_of, stage_runs
from routedeck.core.plans.progress import StageProgress, progress_of
from routedeck.core.plans.prompts import CHECKS_FAIL_MERGED, conflict_prompt


class Merger:
    def __init__(
        self,
        services: JobServices,
        reviews: ReviewService,
        terms: RunPlan,
        caller: Caller,
        on_decided: Callable[[Attempt], None],
    ) -> None:
        self._services, self._journal, self._runs = services, services.journal, services.runs
        self._reviews, self._terms, self._caller = reviews, terms, caller
        self._on_decided = on_decided
        work = merged_work_of(self._journal, find(self._journal, terms.id))
        assert work
        self._name = work.id
        self._files = PlanWork(services.home.changes_folder(work.id), caller.env)
        self._queue, self._writing = asyncio.Lock(), asyncio.Lock()
        self._asked: set[tuple[str, int]] = set()
        """Each thread whose author was asked for a repair, with the files that it was to fit."""

    @property
    def work(self) -> Run:
        return self._runs.find(self._name)

    def take_terms(self) -> None:
        """Gives the work this run's checks and data class. Other checks' results are dropped."""
        work = self.work
        project = self._services.dispatcher.project_of(work.scope, self._caller)
        commands = project.commands("check") if self._terms.checks is None else self._terms.checks
        passed = {check.command for check in self._runs.checks.reusable(work, just_ran=False)}
        if passed != set(commands):
            work = with_checks_due(work)
        changed = replace(
            work,
            task=Task(data_class=find(self._journal, self._terms.id).data_class),
            check_commands=commands,
            setup_commands=project.commands("setup"),
            check_state=work.check_state if commands else None,
        )
        self._runs.update("run.changed", changed)

    async def drop_outdated(self) -> None:
        """Takes out the changes of stages that were retried, changed or removed."""
        async with self._writing:
            while outdated := [name for name in self._files.stages if name not in self._current()]:
                try:
                    later = await in_thread(self._files.take_out, outdated[-1])
                except Problem as problem:
                    message = f"{problem.message} To start over, run the plan with --again."
                    raise Problem(problem.reason, message) from None
                if later:
                    self._retry(later)
            await self._services.diffs.refresh(self.work, self._caller)
            await self.discard_unused()

    async def discard_unused(self) -> None:
        """Discards each attempt that no stage counts on, and that the work does not hold."""
        needed = {*self._current(), *self._files.stages}
        runs = stage_runs(self._journal, self.work)
        unused = [run for run in runs if run.id not in needed and run.fate in (None, "merged")]
        await discard_worktrees(self._services, unused, self._caller)

    async def merge(self, progress: StageProgress) -> None:
        """Merges a stage's change, or sends it back to its author, or records why not."""
        assert progress.attempt and progress.work
        name, attempt = progress.resolved.name, progress.attempt.id
        async with self._queue:
            try:
                run = self._reviews.not_under_review(progress.work.id)
                with self._runs.reserved(run.id):
                    self._note(attempt, merging=True)
                    await self._runs.diffs.catch_up(run.thread_id)
                    accepted = progress.attempt.decision == "accepted"
                    prompt = await self._merge(name, run, gated=not accepted)
                if prompt:
                    request = Send(id=run.id, prompt=prompt, probe=self._terms.probe)
                    await self._services.dispatcher.send(request, self._caller)
                    self._sent_back(attempt)
                else:
                    self._note(attempt, merging=False)
            except Problem as problem:
                # A failed check is the stage's own result, which the operator may accept.
                failed = self._runs.find(progress.work.id).check_state == "failed"
                self._note(attempt, merging=not failed, why=problem.with_hint)

    async def check_all(self) -> None:
        """Runs the checks in the plan's worktree, which lacks what stages left in ignored files."""
        await self.drop_outdated()
        work, checks = self.work, self._runs.checks
        if work.check_commands and work.check_state != "passed":
            work = replace(work, steered_by_agent=written_by_agent(self._journal, self._terms.id))
            await checks.run_setup(work, self._caller, self._notice("Setting up"))
            await self._check(work, "Checking the merged work")
        self._runs.update("run.changed", replace(self.work, finished_at=now()))

    async def _merge(self, stage: str, run: Run, *, gated: bool) -> str | None:
        """Returns what the author must repair first, or None once the change is merged."""
        thread = run.thread_id
        while thread not in self._files.stages:
            await self.drop_outdated()
            caught_up = await in_thread(self._files.catch_up, thread)
            await self._services.diffs.refresh(run, self._caller)
            asked = (thread, caught_up.base) in self._asked
            if conflicts := caught_up.marked if asked else caught_up.conflicts:
                return self._ask(stage, run, caught_up, conflicts)
            run = self._runs.find(run.id)
            if gated and run.check_commands and run.check_state != "passed":
                run = await self._check(run, f"{stage}: checking it merged")
                if run.check_state == "failed":
                    return self._ask(stage, run, caught_up, [])
            async with self._writing:
                await in_thread(self._files.add, thread, run.snapshot)
                await self._services.diffs.refresh(self.work, self._caller)
        await self._runs.release(run)
        if kept := await in_thread(self._files.release, thread):
            self._caller.notify(f"{stage}: ignored files are not merged, but kept: {kept[0]}")
        self._runs.update_thread("run.disposed", run, lambda one: replace(one, fate="merged"))
        close_questions(self._journal, run.id, None)
        return None

    def _ask(self, stage: str, run: Run, caught_up: CaughtUp, conflicts: list[str]) -> str:
        """The prompt for a repair. Raises if the author has had its turn on these files."""
        files = ", ".join(conflicts[:10])
        why = f"conflicts with other stages in {files}" if files else "fails a check once merged"
        if (run.thread_id, caught_up.base) in self._asked:
            retry = Fix("plan_retry", self._terms.id, {"stage": stage})
            hint = Hint.of("Fix it in ", run.folder, " and run the plan again, or: ", retry)
            raise Problem("CONFLICT", f"It still {why}.", hint)
        if exceeds(needed := run.scope.permission, self._terms.permission):
            fix = Fix("plan_run", self._terms.id, {"permission": needed})
            raise Problem("CONFLICT", f"It {why}.", Hint.of("To have its author fix it: ", fix))
        self._asked.add((run.thread_id, caught_up.base))
        self._caller.notify(f"{stage}: {why}, so it goes back to {run.route.id}")
        return conflict_prompt(conflicts) if conflicts else CHECKS_FAIL_MERGED

    async def _check(self, run: Run, notice: str) -> Run:
        checks = self._runs.checks
        commands = checks.commands_of(run, "check_commands", self._caller)
        await checks.require_approval(run, "checks", commands, self._caller)
        results = await checks.run_checks(run, commands, self._caller, self._notice(notice))
        return self._runs.update("run.checked", results.added_to(self._runs.find(run.id)))

    def _notice(self, what: str) -> Callable[[str], None]:
        return lambda command: self._caller.notify(f"{what}: {self._journal.masker.mask(command)}")

    def _stages(self) -> dict[str, StageProgress]:
        return progress_of(self._journal, find(self._journal, self._terms.id))

    def _current(self) -> set[str]:
        return current_threads(self._stages())

    def _retry(self, thread: str) -> None:
        """Has a stage done again, because its change builds on one that is taken out."""
        for name, stage in self._stages().items():
            if stage.attempt and stage.work and stage.work.thread_id == thread:
                self._caller.notify(f"{name}: its change builds on outdated work, so it runs again")
                self._on_decided(decide(self._journal, stage.attempt, "retry"))

    def _note(self, name: str, *, merging: bool, why: str | None = None) -> None:
        attempt = self._journal.require(Attempt, name)
        changed = replace(attempt, merging=merging, not_merged=why)
        self._journal.change("attempt.merging", attempt, changed)

    def _sent_back(self, name: str) -> None:
        """What the author changes now has been neither reviewed nor accepted."""
        attempt = self._journal.require(Attempt, name)
        changed = replace(
            attempt,
            merging=False,
            repairs=attempt.repairs + 1,
            outdated_reviews=len(attempt.reviews),
            conforms=False,
            decision=None if attempt.decision == "accepted" else attempt.decision,
        )
        self._journal.change("attempt.sent_back", attempt, changed)

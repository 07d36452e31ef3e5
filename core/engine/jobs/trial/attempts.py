"""Takes one route's attempt at one task through its run, the judge and the reviewers."""

import asyncio
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import cast

from routedeck.core.base.errors import Problem
from routedeck.core.base.structs import replace
from routedeck.core.changes.trials import past_copy
from routedeck.core.changes.trials.history import Commit
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.uninterrupted import in_thread, uninterrupted
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.engine.jobs.trial.judge import Judge
from routedeck.core.engine.runs.worktrees import new_work
from routedeck.core.journal.ids import new_id
from routedeck.core.journal.trial_results import attempts_of
from routedeck.core.model.records.reviews import PanelMember, Review
from routedeck.core.model.records.runs import RouteOverride, Run, Scope
from routedeck.core.model.records.trials import Outcome, Trial, TrialAttempt, TrialVerdict
from routedeck.core.model.requests import Delegate, StartReview
from routedeck.core.model.tasks import Task
from routedeck.core.model.verdicts import Declared
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.rules.turn_outcome import CANCELLED
from routedeck.core.text.masks import with_mask_note

_PROMPT = """\
Make the change that this commit message describes, in the repository that you are in.

{}

Nobody can answer questions, so decide for yourself. Tests that you cannot see will judge the \
change. Your own changes to tests and their settings are left out of that."""
# The model had its chance, so what it left is judged. Other endings say nothing about it.
_OWN_ENDINGS = ("TOKEN_LIMIT", "NO_PROGRESS", "OUTPUT_LIMIT")
_MAX_OUTAGES = 3
"""After so many in a row, a route is left alone until the trial is continued."""


def task_in(repository: str, catalog: RouteCatalog) -> Task:
    """A commit can be about any folder, so it has the data class of the whole repository."""
    return Task(data_class=catalog.min_data_class(Scope(cwd=repository)))


class Attempts:
    def __init__(
        self,
        services: JobServices,
        reviews: ReviewService,
        trial: Trial,
        judge: Judge,
        caller: Caller,
        *,
        probe: bool,
    ) -> None:
        self._services, self._reviews, self._trial = services, reviews, trial
        self._judge, self._caller, self._probe = judge, caller, probe
        self._journal, self._runs = services.journal, services.runs
        self._earlier = attempts_of(self._journal, trial.id)
        self._outages: Counter[tuple[str, str]] = Counter()
        """By role and route."""
        self.overspent: Problem | None = None

    async def carry_out(self, commit: Commit, message: str, route: str) -> None:
        """Does what is still missing of the attempt."""
        attempt = self._earlier.get((commit.id, route))
        if attempt and attempt.finished:
            return
        if not (attempt and self._has_result(attempt)):
            if attempt:
                await self._remove_worktree(attempt)
            if self._is_overspent():
                return
            attempt = await self._run(commit, message, route, attempt)
        if not self._has_result(attempt):
            if attempt.run and not attempt.outcome:
                why = self._runs.find(attempt.run).message or "Its changes were not recorded."
                attempt = self._record(
                    "unavailable", attempt, replace(attempt, outcome="unavailable", why=why)
                )
        elif run_id := attempt.run:
            if not attempt.outcome:
                attempt = await self._judged(attempt, commit, run_id)
            attempt = await self._review(attempt, self._runs.find(run_id))
            if self._reviewers_due(attempt):
                self._is_overspent()
                return  # Its copy stays, for them to read when the trial continues.
        await self._remove_worktree(attempt)
        self._record("done", attempt, replace(attempt, done=True))
        self._is_overspent()

    async def _judged(self, attempt: TrialAttempt, commit: Commit, run_id: str) -> TrialAttempt:
        outcome: Outcome
        try:
            why = await self._judge.why_failed(commit, run_id)
            outcome = "failed" if why else "solved"
        except Problem as problem:
            # One attempt that cannot be copied must not stop the trial each time it is continued.
            outcome, why = "unavailable", f"It could not be judged. {problem.message}"
        return self._record(outcome, attempt, replace(attempt, outcome=outcome, why=why))

    def _is_overspent(self) -> bool:
        guard = self._services.budget_guard
        try:
            guard.check_day(self._caller.catalog())
            guard.check_trial(self._trial.id)
        except Problem as problem:
            self.overspent = problem
        return bool(self.overspent)

    def _has_result(self, attempt: TrialAttempt) -> bool:
        """Whether it is judged, or its run has left something to judge."""
        if attempt.outcome or not attempt.run:
            return attempt.counts
        run = self._runs.find(attempt.run)
        ran_out_of_time = run.reason == "DEADLINE" and run.changed_files
        ended = _had_its_chance(run) or ran_out_of_time
        return bool(ended) and run.changed_files is not None and not (run.cleaned or run.forgotten)

    async def _run(
        self, commit: Commit, message: str, route: str, earlier: TrialAttempt | None
    ) -> TrialAttempt:
        attempt = TrialAttempt(
            id=f"{self._trial.id}.{commit.id[:12]}.{route}",
            trial=self._trial.id,
            commit=commit.id,
            subject=message.partition("\n")[0][:150],
            route=self._caller.catalog().route(route),
        )

        def store(attempt: TrialAttempt) -> TrialAttempt:
            if earlier:
                return self._journal.change("trial.repeated", earlier, attempt)
            return self._journal.add("trial.attempted", attempt)

        try:
            if self._outages["author", route] >= _MAX_OUTAGES:
                raise Problem(
                    "UNAVAILABLE", f"{route} failed to run {_MAX_OUTAGES} times in a row."
                )
            dispatcher, home = self._services.dispatcher, self._services.home
            # The reviewers see the id in the path, so it must not name the route.
            run_id = new_id(self._journal, self._trial.id)
            prepared = await dispatcher.prepare(self._task(attempt, message), self._caller, run_id)
        except Problem as problem:
            self._outages["author", route] += 1
            return store(replace(attempt, outcome="unavailable", why=problem.with_hint))
        work, root = home.changes_folder(run_id), Path(self._trial.repository)
        make = partial(
            past_copy.make_worktree, work, root, Path(self._trial.cwd), commit, self._caller.env
        )
        with self._runs.reserved(run_id):
            async with new_work(work, make) as folder:
                spec = replace(prepared.spec, worktree=str(folder), trial=self._trial.id, levels=0)
                spec = replace(spec, excerpt=message)
                with self._journal.transaction():
                    run = dispatcher.launch(spec, prepared.choice, self._caller)
                    attempt = store(replace(attempt, run=run.id, route=run.route))
        try:
            await self._runs.release(await self._runs.finished(run.id))
        except asyncio.CancelledError:
            await uninterrupted(self._abandon(attempt, run))
            raise
        failed = not self._has_result(attempt) and self._runs.find(run.id).reason != "CANCELLED"
        self._outages["author", route] = self._outages["author", route] + 1 if failed else 0
        return attempt

    def _task(self, attempt: TrialAttempt, message: str) -> Delegate:
        limit = self._services.prober.quotas.limit_on(attempt.route)
        return Delegate(
            prompt=with_mask_note(_PROMPT.format(message)),
            task=task_in(self._trial.repository, self._caller.catalog()),
            intent=f"trial: {attempt.subject}",
            scope=Scope(cwd=self._trial.cwd, permission=self._trial.permission),
            pin=RouteOverride(route=attempt.route.id),
            worktree=True,
            checks=(),
            # So that the route is one that reports what the trial's budget needs.
            budget=self._caller.catalog().config.budgets.run.or_else(self._trial.budget),
            on_limit="wait" if limit and not limit.estimated else None,
            probe=self._probe,
        )

    async def _abandon(self, attempt: TrialAttempt, run: Run) -> None:
        await self._runs.cancel(run, CANCELLED)
        if not self._has_result(attempt):
            await self._remove_worktree(attempt)

    def _reviewers_due(self, attempt: TrialAttempt) -> list[str]:
        """None reviews an attempt that changed nothing."""
        run = self._runs.find(attempt.run or "")
        is_whole = attempt.counts and run.state == "COMPLETED" and not run.forgotten
        is_there = run.changed_files and run.live_worktree
        return attempt.unheard(self._trial.reviewers) if is_whole and is_there else []

    async def _review(self, attempt: TrialAttempt, run: Run) -> TrialAttempt:
        """The reviewers see the attempt's own worktree, and nothing of the judge's result."""
        outages = self._outages
        due = [n for n in self._reviewers_due(attempt) if outages["reviewer", n] < _MAX_OUTAGES]
        if not due or self._is_overspent():
            return attempt
        panel = tuple([name for name in due if await self._can_review(name, run)])
        members: list[PanelMember] = []
        with suppress(Problem):
            request = StartReview(
                subject=run.id, cycles=1, panel=panel, drop_checks=True, probe=self._probe
            )
            members = await self._members(request) if panel else []
        verdicts, no_verdict = [*attempt.verdicts], [*attempt.no_verdict]
        for member in members:
            reviewer = self._runs.find(member.run) if member.run else None
            if reviewer and member.declared:
                declared = cast(Declared, member.declared)
                verdicts += [TrialVerdict(route=reviewer.route, run=reviewer.id, declared=declared)]
            elif reviewer and _had_its_chance(reviewer):
                no_verdict.append(member.route)
        reviewed = replace(attempt, verdicts=tuple(verdicts), no_verdict=tuple(no_verdict))
        for name in due:
            outages["reviewer", name] = (
                outages["reviewer", name] + 1 if reviewed.unheard([name]) else 0
            )
        return self._record("reviewed", attempt, reviewed)

    async def _can_review(self, name: str, run: Run) -> bool:
        with suppress(Problem):
            choice = RouteQuery.of_reviewer(
                self._caller.catalog(),
                self._journal,
                run,
                RouteOverride(route=name),
                budget=self._trial.budget,
            )
            await self._services.prober.choose(choice, self._caller, probe=self._probe)
            return True
        return False

    async def _members(self, request: StartReview) -> list[PanelMember]:
        job = self._services.jobs[self._reviews.of_run(request, self._caller).id]
        try:
            await job.finished(lambda _notice: None)
        except asyncio.CancelledError:
            await uninterrupted(job.interrupt(CANCELLED))
            raise
        cycles = self._journal.require(Review, job.id).cycles
        return [member for cycle in cycles for member in cycle.panel]

    async def _remove_worktree(self, attempt: TrialAttempt) -> None:
        run = self._runs.find(attempt.run) if attempt.run else None
        if not (run and run.live_worktree):
            return

        async def remove() -> None:
            await asyncio.gather(*map(self._runs.release, self._journal.family_of(run.id)))
            work = self._services.home.changes_folder(run.id)
            await in_thread(past_copy.remove_worktree, work, self._caller.env)
            self._runs.update("run.disposed", replace(self._runs.find(run.id), fate="discarded"))

        await uninterrupted(remove())

    def _record(self, event: str, attempt: TrialAttempt, changed: TrialAttempt) -> TrialAttempt:
        return self._journal.change(f"trial.{event}", attempt, changed)


def _had_its_chance(run: Run) -> bool:
    return run.state == "COMPLETED" or run.reason in _OWN_ENDINGS

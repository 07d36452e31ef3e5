"""Runs a trial: prepares its tasks, and starts each route's attempts as soon as one is ready."""

import asyncio
import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Hint, option
from routedeck.core.base.structs import replace
from routedeck.core.changes.copies.working_copy import trim_spares
from routedeck.core.changes.git.environment import git_variables
from routedeck.core.changes.git.repository import Repository
from routedeck.core.changes.trials.history import Commit, message_of
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.uninterrupted import in_thread
from routedeck.core.engine.jobs.job import Job, JobServices
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.engine.jobs.trial.attempts import Attempts
from routedeck.core.engine.jobs.trial.judge import TESTS_PLACEHOLDER, Judge
from routedeck.core.journal.trial_results import already_prepared, attempts_of
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.trials import SKIPPED_BECAUSE, Trial
from routedeck.core.model.requests import StartTrial

_MAX_TESTS_AT_ONCE = 4


class TrialJob(Job):
    def __init__(
        self,
        services: JobServices,
        reviews: ReviewService,
        trial: Trial,
        commits: Sequence[Commit],
        setup: Sequence[str],
        request: StartTrial,
        caller: Caller,
    ) -> None:
        """`trial` has its checks unmasked. `commits` are the candidates, newest first."""
        super().__init__(services, trial.id, caller)
        self._trial, self._commits, self._journal = trial, commits, services.journal
        self._known = already_prepared(self._journal, trial)
        at_once = request.jobs or min(_MAX_TESTS_AT_ONCE, os.cpu_count() or 1)
        self._judge = Judge(services, trial, setup, at_once, self.caller)
        self._attempts = Attempts(
            services, reviews, trial, self._judge, self.caller, probe=request.probe
        )
        # Each route has its own share, so that one which waits at a limit holds up no other.
        share = math.ceil(caller.catalog().limits.max_concurrent / len(trial.routes))
        self._shares = {route: asyncio.Semaphore(share) for route in trial.routes}
        self._preparing = asyncio.Semaphore(at_once)

    async def work(self) -> None:
        commits = iter(self._commits)
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self._trial.commits):
                    group.create_task(self._find_task(commits, group))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            with suppress(Problem, OSError):
                await in_thread(trim_spares, self.services.home.changes_folder(""))
        trial = self._journal.require(Trial, self.id)
        if not trial.tasks:
            raise self._no_tasks(trial)
        attempts = attempts_of(self._journal, self.id).values()
        finished = sum(attempt.finished for attempt in attempts)
        if self._attempts.overspent and finished < len(trial.tasks) * len(trial.routes):
            raise self._attempts.overspent

    def close(self, cut_off_by: Problem | None) -> None:
        close_trial(self._journal, self._journal.require(Trial, self.id), cut_off_by)

    async def _find_task(self, commits: Iterator[Commit], group: asyncio.TaskGroup) -> None:
        """Takes commits until one is usable. Together, these find the newest that are."""
        async with self._preparing:
            for commit in commits:
                if self._attempts.overspent:
                    return
                if await self._is_usable(commit):
                    break
            else:
                return
        repository = Repository(Path(self._trial.repository), git_variables(self.caller.env))
        message = self._journal.masker.mask(await in_thread(message_of, repository, commit.id))
        for route in self._trial.routes:
            group.create_task(self._attempt(commit, message, route))

    async def _is_usable(self, commit: Commit) -> bool:
        found = self._known.get(commit.id) or await self._judge.prepare(commit)
        trial = self._journal.require(Trial, self.id)
        changed = replace(trial, prepared=trial.prepared | {commit.id: found})
        self._journal.change("trial.prepared", trial, changed)
        return found == "usable"

    async def _attempt(self, commit: Commit, message: str, route: str) -> None:
        async with self._shares[route]:
            await self._attempts.carry_out(commit, message, route)
        for listener in self._listeners:
            listener("")  # An attempt has its own record, so those who wait would not hear of it.

    def _no_tasks(self, trial: Trial) -> Problem:
        counts = Counter(trial.prepared.values())
        causes = ", ".join(f"{count} {SKIPPED_BECAUSE[why]}" for why, count in counts.items())
        message = f"No commit can be a task: {causes}."
        failures = self._judge.failures
        if newest := next((one.id for one in self._commits if one.id in failures), None):
            message += f"\nOn {newest[:10]}, {failures[newest]}"
        hint = Hint.of(
            "If the tests need a build, set `setup` for the project. To run only each commit's "
            "own tests, give ",
            option("check"),
            f" with {TESTS_PLACEHOLDER} in place of their files.",
        )
        return Problem("NO_TASKS", message, hint)


def close_trial(journal: JournalWriter, trial: Trial, cut_off_by: Problem | None) -> Trial:
    ended = replace(trial, state="COMPLETED", finished_at=now())
    if why := cut_off_by:
        ended = replace(ended, state="STOPPED", reason=why.reason, message=why.message)
        ended = replace(ended, hint=why.hint, fix=why.fix)
    return journal.change("trial.ended", trial, ended)

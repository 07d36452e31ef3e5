"""Runs a commit's own tests: to see that it can be a task, and to judge an attempt at it."""

import asyncio
import dataclasses
import itertools
import os
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.changes.files.mirror import remove
from routedeck.core.changes.git.command import at
from routedeck.core.changes.snapshots.state import JUDGING_SUFFIX
from routedeck.core.changes.trials.history import Commit
from routedeck.core.changes.trials.past_copy import JudgingCopy, edits_of
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.uninterrupted import in_thread
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.model.records.trials import Preparation, Trial
from routedeck.core.model.verdicts import Check
from routedeck.core.rules.trial_files import is_test_module

TESTS_PLACEHOLDER = "{tests}"
_REPEATS = 2
_SHOWN_CHARACTERS = 1500


class Judge:
    def __init__(
        self,
        services: JobServices,
        trial: Trial,
        setup: Sequence[str],
        at_once: int,
        caller: Caller,
    ) -> None:
        """`trial` has its checks unmasked."""
        self._services, self._trial, self._setup, self._caller = services, trial, setup, caller
        # One failure settles it, and pytest is slow to report many.
        options = f"{caller.env.get('PYTEST_ADDOPTS', '')} --exitfirst".strip()
        self._tester = dataclasses.replace(caller, env={**caller.env, "PYTEST_ADDOPTS": options})
        self._slots = asyncio.Semaphore(at_once)
        self._numbers = itertools.count(1)
        self.failures: dict[str, str] = {}
        """By commit, the command that failed where it had to pass."""

    async def prepare(self, commit: Commit) -> Preparation:
        """A commit is usable if its tests fail on its parent and pass on it, each time."""
        checks = self._trial.checks
        async with self._copy() as copy:
            place = await in_thread(copy.with_attempt, commit, checks, None)
            if failed := await self._first_failure(self._setup, place):
                self.failures[commit.id] = _described(failed)
                return "setup_fails"
            for repeat in range(_REPEATS):
                if not await self._test(copy, place, commit, set_up=False):
                    await in_thread(copy.check_isolated, commit, checks, place)
                    return "flaky" if repeat else "passes_before"
            place = await in_thread(copy.with_solution, commit)
            for repeat in range(_REPEATS):
                if failed := await self._test(copy, place, commit, set_up=not repeat):
                    self.failures[commit.id] = _described(failed)
                    return "flaky" if repeat else "fails_after"
        return "usable"

    async def why_failed(self, commit: Commit, run_id: str) -> str | None:
        """None if the attempt solves the task. A failing setup is tried again before it counts."""
        work = self._services.home.changes_folder(run_id)
        if not await in_thread(edits_of, work, self._caller.env):
            return "It changed no file, other than tests and their settings."
        for _ in range(_REPEATS):
            async with self._copy() as copy:
                place = await in_thread(copy.with_attempt, commit, self._trial.checks, work)
                if not (failed := await self._first_failure(self._setup, place)):
                    failed = await self._test(copy, place, commit, set_up=False)
                    break
            await self._require_setup(commit)
        return _described(failed) if failed else None

    async def _require_setup(self, commit: Commit) -> None:
        """Raises if the setup fails without the attempt too, as when a registry is down."""
        async with self._copy() as copy:
            place = await in_thread(copy.with_attempt, commit, self._trial.checks, None)
            if failed := await self._first_failure(self._setup, place):
                message = f"The setup fails without its change too. {_described(failed)}"
                raise Problem("SETUP_FAILED", message)

    async def _test(
        self, copy: JudgingCopy, place: Path, commit: Commit, *, set_up: bool
    ) -> Check | None:
        """The first command that fails."""
        names = (e.name for e in commit.entries if is_test_module(e.name) and not e.deleted)
        tests = shlex.join(os.fspath(at(copy.root, name)) for name in names)
        checks = [check.replace(TESTS_PLACEHOLDER, tests) for check in self._trial.checks]
        return await self._first_failure([*(self._setup if set_up else ()), *checks], place)

    async def _first_failure(self, commands: Sequence[str], place: Path) -> Check | None:
        checks = self._services.runs.checks
        for command in commands:
            result = await checks.run_for(self._trial.id, place, command, self._tester)
            if not result.passed:
                return result
        return None

    @asynccontextmanager
    async def _copy(self) -> AsyncIterator[JudgingCopy]:
        trial = self._trial
        async with self._slots:
            name = f"{trial.id}-{next(self._numbers)}{JUDGING_SUFFIX}"
            work = self._services.home.changes_folder(name)
            copy = JudgingCopy(work, Path(trial.repository), Path(trial.cwd), self._caller.env)
            try:
                yield copy
            finally:
                # The next engine removes what is left.
                with suppress(Problem, OSError):
                    await in_thread(copy.release)


def remove_judging_copies(home: Home) -> None:
    """Removes those that a dead engine left."""
    for folder in home.changes_folder("").glob(f"*{JUDGING_SUFFIX}"):
        with suppress(OSError):
            remove(folder)


def _described(check: Check) -> str:
    return f"`{check.command}` {check.outcome}:\n{check.output.strip()[-_SHOWN_CHARACTERS:]}"

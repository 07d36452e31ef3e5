"""The base of jobs: work of several runs, such as a review, a batch or a plan."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.errors import as_problem
from routedeck.core.engine.limits.budgets import BudgetGuard
from routedeck.core.engine.probing.prober import Prober
from routedeck.core.engine.runs.diff_recorder import DiffRecorder
from routedeck.core.engine.runs.dispatcher import Dispatcher
from routedeck.core.engine.runs.registry import RunRegistry
from routedeck.core.engine.sessions.managed_session import SessionFactory
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.work import Work


class Jobs(dict[str, "Job"]):
    """The jobs under way, by id."""

    def start(self, job: "Job") -> None:
        """Starts a job whose record exists. If that record is rolled back, so is the start."""
        self[job.id] = job
        job.begin()


@dataclass(frozen=True)
class JobServices:
    """The services that jobs and request handlers use."""

    home: Home
    journal: JournalWriter
    prober: Prober
    runs: RunRegistry
    dispatcher: Dispatcher
    sessions: SessionFactory
    budget_guard: BudgetGuard
    diffs: DiffRecorder
    jobs: Jobs = field(default_factory=Jobs)

    def workspace(self, run: Run, caller: Caller) -> ChangeTracker:
        return ChangeTracker(self.home.changes_folder(run.thread_id), caller.env)

    def find(self, name: str) -> Work:
        """The run, review, batch or plan with this id. Refuses if there is none."""
        job = None if name in self.runs.workers else self.journal.find(name)
        return job if isinstance(job, Work) else self.runs.find(name)


class Job(ABC):
    def __init__(self, services: JobServices, job_id: str, caller: Caller) -> None:
        self.id = job_id
        self.services = services
        # The request that started it is answered at once, so notices go to whoever waits.
        self.caller = replace(caller, notify=self._announce)
        self.steps: list[str] = []
        """The runs that end with it."""
        self._notices: list[str] = []
        self._listeners: list[Callable[[str], None]] = []
        self._interrupted_by: Problem | None = None

    def begin(self) -> None:
        """For `Jobs.start` alone."""
        self._working = asyncio.create_task(self.work())
        self._task = asyncio.create_task(self._run())
        self.services.journal.on_rollback(self._on_rollback)

    @abstractmethod
    async def work(self) -> None: ...

    @abstractmethod
    def close(self, cut_off_by: Problem | None) -> None:
        """Record the ending, in one transaction. Every step has ended by now."""

    async def finished(self, listener: Callable[[str], None]) -> None:
        for notice in self._notices:
            listener(notice)
        self._listeners.append(listener)
        try:
            await asyncio.wait([self._task])
        finally:
            self._listeners.remove(listener)

    async def interrupt(self, why: Problem) -> None:
        self._interrupted_by = self._interrupted_by or why
        self._working.cancel()
        await asyncio.wait([self._task])

    async def cancel_step(self, run_id: str, why: Problem) -> None:
        await self.services.runs.cancel(self.services.runs.find(run_id), why)

    async def _run(self) -> None:
        why = None
        try:
            await self._working
        except asyncio.CancelledError:
            why = self._interrupted_by
        except Exception as error:
            why = as_problem(error, self.services.home)
        if why:
            stops = (self.cancel_step(step, why) for step in self.steps)
            await asyncio.gather(*stops, return_exceptions=True)
        del self.services.jobs[self.id]
        self.services.journal.pending_writes.record(partial(self.close, why))

    def _on_rollback(self) -> None:
        """Cancels a job whose record was rolled back."""
        self._task.cancel()
        self._working.cancel()
        del self.services.jobs[self.id]

    def _announce(self, notice: str) -> None:
        if notice in self._notices[-1:]:
            return  # Its steps may all meet the same limit.
        self._notices.append(notice)
        for listener in self._listeners:
            listener(notice)

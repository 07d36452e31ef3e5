"""Work of several runs that the engine sees through by itself, such as a review or a batch."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from routedeck.core.engine.callers import Caller
from routedeck.core.engine.conversation import as_problem
from routedeck.core.engine.qualifier import Qualifier
from routedeck.core.engine.runs import Runs
from routedeck.core.engine.tracker import Tracker
from routedeck.core.home import Home
from routedeck.core.journal.writer import Journal
from routedeck.core.problems import Problem


@dataclass(frozen=True)
class Means:
    """What every job works with."""

    home: Home
    journal: Journal
    qualifier: Qualifier
    runs: Runs
    tracker: Tracker
    jobs: "dict[str, Job]" = field(default_factory=dict)


class Job(ABC):
    def __init__(self, means: Means, job_id: str, caller: Caller) -> None:
        self.id = job_id
        self.means = means
        # The request that started it is answered at once, so notices go to whoever waits.
        self.caller = replace(caller, notify=self._announce)
        self.steps: list[str] = []
        """The runs that end with it."""
        self._notices: list[str] = []
        self._listeners: list[Callable[[str], None]] = []
        self._interrupted_by: Problem | None = None
        self._working = asyncio.create_task(self.work())
        self._task = asyncio.create_task(self._see_through())
        means.jobs[job_id] = self

    @abstractmethod
    async def work(self) -> None: ...

    @abstractmethod
    def close(self, cut_off_by: Problem | None) -> None:
        """Record the ending. Every step has ended by now."""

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

    async def _see_through(self) -> None:
        why, runs = None, self.means.runs
        try:
            await self._working
        except asyncio.CancelledError:
            why = self._interrupted_by
        except Exception as error:
            why = self.caller.redacted(as_problem(error))
        if why:
            await asyncio.gather(*(runs.cancel(runs.find(step), why) for step in self.steps))
        del self.means.jobs[self.id]
        self.close(why)

    def _announce(self, notice: str) -> None:
        self._notices.append(notice)
        for listener in self._listeners:
            listener(notice)

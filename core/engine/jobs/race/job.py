"""Waits for the attempts of a race and their reviews, and records the ranking."""

import asyncio

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.jobs.job import Job, JobServices
from routedeck.core.engine.jobs.race import attempts
from routedeck.core.journal.race_results import result_of
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.races import Race, RaceState
from routedeck.core.rules.race_ranking import passes, rank
from routedeck.core.rules.turn_outcome import CANCELLED


class RaceJob(Job):
    def __init__(self, services: JobServices, race: Race, caller: Caller) -> None:
        super().__init__(services, race.id, caller)
        self._race, self.steps = race, [*race.attempts]

    async def work(self) -> None:
        # An attempt that has ended may get a follow-up while the others work.
        while busy := [name for name in self.steps if attempts.is_busy(self.services, name)]:
            await asyncio.gather(*map(self._follow, busy))

    def close(self, cut_off_by: Problem | None) -> None:
        journal = self.services.journal
        close_race(journal, self.services.home, journal.require(Race, self.id), cut_off_by)

    async def cancel_step(self, run_id: str, why: Problem) -> None:
        await attempts.stop(self.services, run_id, why)

    async def _follow(self, attempt: str) -> None:
        services = self.services
        await attempts.wait_for(services, attempt, self.caller.notify)
        if not self._race.first:
            return
        result = result_of(services.journal, services.home, self._race, attempt)
        if passes(result) and result.changed_files != 0:
            why = Problem(CANCELLED.reason, f"It was stopped, because {attempt} passed first.")
            others = (other for other in self.steps if other != attempt)
            await asyncio.gather(*(self.cancel_step(other, why) for other in others))


def close_race(journal: JournalWriter, home: Home, race: Race, cut_off_by: Problem | None) -> Race:
    """Records the ranking. The attempts and their reviews have ended by now."""
    results = tuple(result_of(journal, home, race, attempt) for attempt in race.attempts)
    leaders = rank(results).leaders
    state: RaceState = "COMPLETED"
    if cut_off_by:
        state = "CANCELLED" if cut_off_by.reason == CANCELLED.reason else "INTERRUPTED_UNKNOWN"
    ended = replace(
        race,
        state=state,
        reason=cut_off_by.reason if cut_off_by else None,
        message=cut_off_by.message if cut_off_by else None,
        results=results,
        best=leaders[0] if leaders else None,
        tied=tuple(leaders) if leaders[1:] else (),
        finished_at=now(),
    )
    return journal.change("race.ended", race, ended)

"""Keeps two attempts of one race from being landed or applied at the same time."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.landing.queue import queue_of
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.runs import Run


def rival_refusal(services: JobServices, run: Run) -> Refusal | None:
    """Refuses an attempt while one of its race is being applied, or another is landing."""
    if (race := services.journal.get(Race, run.race or "")) is None:
        return None
    if services.runs.is_reserved(race.id):
        message = f"An attempt of {race.id} is being applied."
        return Refusal("RUN_CHANGED", message, Fix("show", race.id))
    for name in race.attempts:
        if name != run.thread_id and queue_of(services.jobs, services.runs.find(name)):
            message = f"{name}, another attempt of {race.id}, is landing."
            return Refusal("RUN_CHANGED", message, Fix("wait", name))
    return None


@contextmanager
def sole_choice(services: JobServices, run: Run) -> Iterator[None]:
    """Refuses the other attempts of the run's race, if it has one, while the block applies it."""
    if refused := rival_refusal(services, run):
        raise refused
    with services.runs.reserved(run.race) if run.race else nullcontext():
        yield

"""Waits for or stops an attempt, whether its author or a reviewer is at work."""

from collections.abc import Callable

from routedeck.core.base.errors import Problem
from routedeck.core.engine.jobs.job import Job, JobServices
from routedeck.core.model.records.runs import Run


def latest_run(services: JobServices, attempt: str) -> Run:
    return services.runs.find(services.journal.latest_of_thread(services.runs.find(attempt)))


def is_busy(services: JobServices, attempt: str) -> bool:
    worker = services.runs.workers.get(latest_run(services, attempt).id)
    return bool((worker and worker.task) or _review_of(services, attempt))


async def wait_for(services: JobServices, attempt: str, notify: Callable[[str], None]) -> None:
    if review := _review_of(services, attempt):
        await review.finished(notify)
    await services.runs.finished(latest_run(services, attempt).id)


async def stop(services: JobServices, attempt: str, why: Problem) -> None:
    if review := _review_of(services, attempt):
        await review.interrupt(why)
    await services.runs.cancel(latest_run(services, attempt), why)


def _review_of(services: JobServices, attempt: str) -> Job | None:
    run = latest_run(services, attempt)
    return services.jobs.get(run.last_review or run.review or "")

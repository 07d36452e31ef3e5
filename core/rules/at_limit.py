"""Decides what a run does at a limit: move to another route, wait, or ask the operator."""

from routedeck.core.model.records.runs import Run
from routedeck.core.model.usage import Limit, OnLimit


def may_move(limit: Limit, run: Run, default: OnLimit) -> bool:
    """Whether another route of its pool may take the run unasked."""
    if run.continues or run.trial or (run.race and not run.review):
        return False  # Its route is the point of it.
    # One that has moved before stays, or a whole queue would swing between routes at each pause.
    if limit.is_brief or (limit.short and (run.batch or run.review or run.failovers)):
        return False
    chosen = run.routing.routed_by == "SELECTOR"
    if chosen and run.untouched and not run.unobserved:
        return True
    # Only the run's own option undoes a pin. A reviewer's option is that of its author.
    may_unpin = bool(run.on_limit) and not run.review
    hands_over = (run.on_limit or default) == "handover" and (chosen or may_unpin)
    return hands_over and not limit.short


def waits_for(limit: Limit, run: Run, default: OnLimit, *, unattended: bool) -> bool:
    """Whether it waits for the reset unasked. A step of an unattended job has nobody to ask."""
    chose_to = (run.on_limit or default) != "ask"
    return limit.short or chose_to or (unattended and not limit.estimated)


def awaits_engine(run: Run) -> bool:
    """Whether it was waiting for a reset when its engine ended, and can go on without its job.

    It would get the operator's environment, so a run that an agent started does not.
    """
    needs_job = run.workflow or run.race or run.trial
    alone = run.kind in ("delegate", "ask") and not (needs_job or run.parent or run.origin)
    stopped = run.state == "PLANNED" and run.reason in ("ENGINE_STOPPED", "ENGINE_LOST")
    return bool(run.limit and stopped and alone and not (run.forgotten or run.fate))

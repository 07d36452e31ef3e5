"""What the operator does with the attempts of a race: compare them, choose one, or discard all."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.base.fixes import Fix
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.plan.worktrees import discard_worktrees
from routedeck.core.engine.jobs.race import attempts
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import Compare
from routedeck.core.rules.actions import cleaned_refusal
from routedeck.core.rules.turn_outcome import CANCELLED


def record_choice(journal: JournalWriter, run: Run) -> None:
    """Notes that this run, if it is an attempt, was applied or landed."""
    if (race := journal.get(Race, run.race or "")) and race.chosen != run.thread_id:
        journal.change("race.chosen", race, replace(race, chosen=run.thread_id))


async def discard_others(services: JobServices, chosen: Run, caller: Caller) -> None:
    """Stops and discards the other attempts of a run's race. `apply` can bring one back."""
    if (race := services.journal.get(Race, chosen.race or "")) is None:
        return
    why = Problem(CANCELLED.reason, f"It was stopped, because you chose {chosen.thread_id}.")

    async def discard(attempt: str) -> None:
        # The choice stands whatever fails here, and `discard` removes what is left.
        with suppress(Problem, OSError):
            await attempts.stop(services, attempt, why)
            if (run := attempts.latest_run(services, attempt)).live_worktree:
                await discard_worktrees(services, [run], caller)

    await asyncio.gather(*(discard(name) for name in race.attempts if name != chosen.thread_id))


def check_one_of_each_race(runs: Iterable[Run]) -> None:
    """Refuses to land two answers to one task."""
    threads: dict[str, str] = {}
    for run in runs:
        if run.race and (other := threads.setdefault(run.race, run.thread_id)) != run.thread_id:
            message = f"{other} and {run.thread_id} are attempts of one race."
            raise BadInput("INVALID_INPUT", message, "Land one of them.")


async def compare(services: JobServices, request: Compare, caller: Caller) -> dict[str, str]:
    """The masked diff that leads from one attempt's files to another's."""
    base, run = (services.runs.get_available(name) for name in (request.against, request.id))
    if not run.race or run.race != base.race or run.thread_id == base.thread_id:
        message = f"{request.id} and {request.against} are not two attempts of one race."
        raise BadInput("INVALID_INPUT", message)
    for one in (base, run):
        caller.check_scope(replace(one.scope, permission="readonly"))
        if one.changed_files is None or one.forgotten:
            hint = Fix("wait" if one.active else "show", one.id)
            raise Refusal("NO_RECORDED_CHANGES", f"No changes of {one.id} are on record.", hint)
        if refused := cleaned_refusal(one):
            raise refused
    ours, theirs = (services.workspace(one, caller) for one in (run, base))
    change = await asyncio.to_thread(ours.difference_from, theirs)
    diff = await asyncio.to_thread(services.journal.masker.mask, change.diff)
    return {"id": run.thread_id, "against": base.thread_id, "diff": diff}

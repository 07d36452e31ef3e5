"""What the operator does with a writer's changes: undo, apply, discard or reconcile them."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.questions import close_questions
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.landing.rivals import sole_choice
from routedeck.core.engine.jobs.plan.worktrees import discard_stages
from routedeck.core.engine.jobs.race.choice import discard_others, record_choice
from routedeck.core.journal.review_state import latest_review, review_state
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import Dispose, Reconcile
from routedeck.core.plans.merged_work import why_work_not_ready
from routedeck.core.rules.actions import check_allowed
from routedeck.core.rules.readiness import why_not_ready
from routedeck.core.rules.turn_outcome import UNCERTAIN


async def dispose(
    services: JobServices, run: Run, request: Dispose, caller: Caller
) -> dict[str, Any]:
    """Apply, undo or discard a run's changes."""
    caller.check_operator(f"{request.how} changes")
    runs = services.runs
    await runs.diffs.catch_up(run.thread_id)
    workspace = services.workspace(run, caller)
    folder = None if request.how == "discard" else await runs.lock_for(run, caller, own=False)
    act = {"undo": workspace.undo, "apply": workspace.apply}.get(request.how)

    def record_fate() -> None:
        runs.update_thread("run.disposed", run, lambda member: replace(member, fate=workspace.fate))
        if request.how == "apply":
            record_choice(services.journal, run)

    async def carry_out() -> dict[str, Any]:
        # Checked only now, since the run may have been set to work meanwhile.
        latest = runs.get_available(run.id)
        remains = bool(latest.worktree and Path(latest.worktree).exists())
        check_allowed(latest, request.how, worktree_remains=remains)
        with runs.reserved(run.id), runs.scheduler.lock_now(run.id, folder):
            # Taking back an undo only restores what the user had, so nothing stands against it.
            is_new = latest.worktree and latest.fate in (None, "discarded")
            if request.how == "apply" and is_new and not request.force:
                await runs.diffs.refresh(latest, caller)
                _check_ready(services, runs.find(latest.id), request.id)
            await runs.release(run)
            outcome = await asyncio.to_thread(
                act or partial(workspace.discard, force=request.force)
            )
            services.journal.pending_writes.record(record_fate)
            if latest.limit:  # The work that it would continue is gone.
                await runs.cancel(runs.find(latest.id))
            with contextlib.suppress(Problem, OSError, sqlite3.Error):
                await runs.diffs.refresh(runs.find(latest.id), caller)
            if run.kind == "merged":
                await discard_stages(services, run, caller)
        return {"id": run.id, **outcome._asdict()}

    async def choose() -> dict[str, Any]:
        with sole_choice(services, run):
            result = await carry_out()
            await discard_others(services, run, caller)
        return result

    # Shielded: once files change, the record must follow even if the request is cancelled.
    return await asyncio.shield(choose() if request.how == "apply" else carry_out())


async def discard_race(
    services: JobServices, find: Callable[[str], Run], request: Dispose, caller: Caller
) -> dict[str, Any]:
    """Discard every attempt that still has a worktree."""
    caller.check_operator("discard changes")
    race = services.journal.require(Race, request.id)
    if race.active:
        hint = Hint.of(Fix("wait", race.id), ", or ", Fix("cancel", race.id))
        raise Refusal("RUN_IS_ACTIVE", f"{race.id} is under way.", hint)
    runs = [run for run in map(find, race.attempts) if run.live_worktree]
    if not runs:
        raise Refusal("NO_WORKTREE", f"No attempt of {race.id} has a worktree.")
    kept = []
    for run in runs:
        kept += (await dispose(services, run, request, caller))["kept"]
    discarded = [run.thread_id for run in runs]
    return {"id": race.id, "discarded": discarded, "uncertain": [], "kept": kept}


async def refresh(services: JobServices, run: Run, caller: Caller) -> None:
    """Bring edits by hand in a finished run's worktree into its diff."""
    if not run.active:
        with services.runs.reserved(run.id):
            await asyncio.shield(services.diffs.refresh(run, caller))


async def reconcile(services: JobServices, run: Run, request: Reconcile, caller: Caller) -> Run:
    caller.check_operator("reconcile a run")
    if run.state not in UNCERTAIN:
        raise Refusal(
            "NOTHING_TO_RECONCILE",
            f"{run.id} was not cut off while it could write, so there is nothing to decide.",
        )
    if request.decision == "undone" and run.fate is None:
        await dispose(
            services, run, Dispose(id=run.id, how="discard" if run.worktree else "undo"), caller
        )
    with services.runs.reserved(run.id):
        await services.runs.release(run)
    with services.journal.transaction():
        close_questions(services.journal, run.id, request.decision)
        run = services.runs.find(run.id)
        changed = replace(run, decision=request.decision, decision_note=request.note)
        return services.journal.change("run.reconciled", run, changed)


def _check_ready(services: JobServices, run: Run, name: str) -> None:
    review = latest_review(services.journal, run)
    state = review_state(services.journal, services.home, review)
    refusal = why_not_ready(name, run.check_state, state, review.id if review else None)
    if refusal := why_work_not_ready(services.journal, run) if run.kind == "merged" else refusal:
        hint = Hint.of(
            refusal.advice, "\nTo take it as it is: ", Fix("apply", name, {"force": True})
        )
        raise Refusal(refusal.reason, refusal.message, hint)

"""Discards the worktrees that a plan no longer needs. Their diffs stay on record."""

import asyncio
from collections.abc import Iterable

from routedeck.core.base.errors import Refusal
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.questions import close_questions
from routedeck.core.engine.common.uninterrupted import uninterrupted
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.plan.decisions import sync_questions
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.runs import Run
from routedeck.core.plans.merged_work import stage_runs
from routedeck.core.plans.progress import progress_of


async def discard_worktrees(services: JobServices, runs: Iterable[Run], caller: Caller) -> None:
    """Discards the work of each run that is not in use. Edits by hand join its diff first."""
    registry = services.runs
    for first in runs:
        try:
            run = registry.get_available(first.id)
        except Refusal:
            continue
        if not run.active:
            await uninterrupted(_discard(services, run, caller))


async def discard_stages(services: JobServices, work: Run, caller: Caller) -> None:
    """Discards the stages that were not merged into a work whose worktree is now gone."""
    unmerged = [run for run in stage_runs(services.journal, work) if run.live_worktree]
    await discard_worktrees(services, unmerged, caller)
    workflow = services.journal.require(Workflow, work.workflow)
    sync_questions(services.journal, workflow, progress_of(services.journal, workflow))


async def discard_replaced(services: JobServices, workflow: Workflow, caller: Caller) -> None:
    """Discards each merged work, with its stages, that the latest `plan run` does not continue."""
    continued = workflow.execution and workflow.execution.worktree
    for name in workflow.merged_works[: -1 if continued else None]:
        work = services.runs.find(name)
        await discard_stages(services, work, caller)
        await discard_worktrees(services, [work] if work.live_worktree else [], caller)


async def _discard(services: JobServices, run: Run, caller: Caller) -> None:
    registry = services.runs
    with registry.reserved(run.id):
        await registry.release(run)
        if not run.cleaned:
            await asyncio.to_thread(services.workspace(run, caller).discard, force=True)
            await services.diffs.refresh(run, caller)
        registry.update_thread("run.disposed", run, lambda one: replace(one, fate="discarded"))
        close_questions(services.journal, run.id, None)

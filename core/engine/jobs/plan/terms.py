"""Decides where a `plan run` writes and which checks gate it, and makes its worktree."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.base.structs import replace
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.runs.checks import validate_checks
from routedeck.core.engine.runs.diff_recorder import with_change
from routedeck.core.engine.runs.worktrees import new_work
from routedeck.core.journal.ids import new_id
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import Routing, Run, Scope
from routedeck.core.model.requests import RunPlan
from routedeck.core.model.tasks import Task
from routedeck.core.plans.merged_work import merged_work_of
from routedeck.core.plans.progress import SETTLED, StageProgress, progress_of, spec_of


class Terms(NamedTuple):
    request: RunPlan
    """With `worktree` decided, and with the checks that were named now or at an earlier run."""
    new_work: Run | None = None
    """The record of a worktree that was just made. It is not in the journal yet."""


@contextlib.asynccontextmanager
async def settled_terms(
    services: JobServices, workflow: Workflow, request: RunPlan, caller: Caller
) -> AsyncIterator[Terms]:
    """Yields the terms. A worktree that was made for them is removed if the block fails."""
    journal, scope = services.journal, Scope(cwd=request.cwd, permission=request.permission)
    if not scope.writes and (request.worktree or request.checks):
        message = f"{'A worktree' if request.worktree else 'A check'} is for a plan that writes."
        raise BadInput("INVALID_INPUT", message, Hint.of("Add ", option("permission", "edit"), "."))
    if request.checks is None:
        hint = Hint.of("Name the check again with ", option("check", None), ".")
        checks = journal.masker.restore(workflow, "checks", hint=hint).checks
        request = replace(request, checks=checks)
    validate_checks(request.checks or (), caller)

    work = merged_work_of(journal, workflow)
    live = work if work and work.live_worktree else None
    if live:
        services.runs.get_available(live.id)
    if live and not request.again:
        _check_continues(live, request)
    stages = list(progress_of(journal, workflow).values())
    worktree = request.worktree
    if worktree is None:
        worktree = bool(live and not request.again) or (
            scope.writes and _wants_worktree(services, workflow, stages, scope, caller)
        )
    is_due = request.again or any(stage.state not in SETTLED for stage in stages)
    if not (is_due or live):  # Nothing will run, so the work stays where it was done.
        worktree = bool(workflow.execution and workflow.execution.worktree)
    request = replace(request, worktree=worktree)
    if scope.writes and is_due:
        await _require_startable(services, request, scope, caller)
    if not (worktree and is_due) or (live and not request.again):
        yield Terms(request)
        return

    stem = f"{workflow.id[:50]}-work"
    name = new_id(journal, stem, preferred=stem)
    tracker = ChangeTracker(services.home.changes_folder(name), caller.env)
    with services.runs.reserved(name):
        making = partial(tracker.make_worktree, Path(request.cwd))
        async with new_work(tracker.folder, making) as folder:
            record = Run(
                id=name,
                kind="merged",
                state="COMPLETED",
                created_at=now(),
                finished_at=now(),
                task=Task(data_class=workflow.data_class),
                scope=scope,
                route=Route(id="", backend="", fingerprint="", identity=""),
                routing=Routing(routed_by="CALLER_SUPPLIED"),
                evidence_id="",
                excerpt=f"work of {workflow.id}",
                prompt=spec_of(journal, workflow).analysis,
                workflow=workflow.id,
                worktree=str(folder),
            )
            yield Terms(request, with_change(record, tracker.change()))


def _wants_worktree(
    services: JobServices,
    workflow: Workflow,
    stages: Iterable[StageProgress],
    scope: Scope,
    caller: Caller,
) -> bool:
    """As at the last run that could write, or else as the project says."""
    last = workflow.execution
    if last and (last.worktree or any(stage.writes for stage in stages)):
        return last.worktree
    return services.dispatcher.project_of(scope, caller).wants("worktree")


def _check_continues(work: Run, request: RunPlan) -> None:
    if request.worktree is False:
        reason, why = "WORKTREE_IN_USE", "The plan's work so far is in its worktree."
    elif work.scope.cwd != request.cwd:
        reason, why = "FOLDER_CHANGED", f"The plan's worktree is a copy of {work.scope.cwd}."
    elif not Path(work.folder).is_dir():
        reason, why = "WORKTREE_GONE", "The plan's worktree is gone."
    else:
        return
    apply, discard = Fix("apply", work.workflow), Fix("discard", work.workflow)
    hint = Hint.of("First: ", apply, ", or ", discard, ". Or start over with ", option("again"))
    raise Refusal(reason, why, hint)


async def _require_startable(
    services: JobServices, request: RunPlan, scope: Scope, caller: Caller
) -> None:
    """Refuses a check that cannot start, before the stages that only read have spent anything."""
    project = services.dispatcher.project_of(scope, caller)
    checks = project.commands("check") if request.checks is None else request.checks
    # Setup may install what a check needs.
    if not (request.worktree and project.commands("setup")):
        await services.runs.checks.require_startable(checks, scope.cwd, caller)

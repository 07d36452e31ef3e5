"""Tools that list, cancel and forget work."""

from collections.abc import Callable, Iterator
from typing import Annotated, Literal

from msgspec import Meta

from routedeck.bridges.mcp.call import ToolCall
from routedeck.bridges.mcp.connection import Json
from routedeck.bridges.mcp.inventory import qualifications
from routedeck.bridges.mcp.results import readiness, route_of
from routedeck.bridges.mcp.tool import Arguments, Tools
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.decisions import LandTerms
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import Cancel, Forget, Land
from routedeck.core.views.lookups import latest_from_mcp
from routedeck.core.views.rows import RunRow

tools = Tools()
_LISTED = 30


class ListArguments(Arguments, frozen=True, kw_only=True):
    kind: Literal["all", "assignments", "tasks", "reviews", "batches", "qualifications"] = "all"


class CancelArguments(Arguments, frozen=True, kw_only=True):
    old_ids = ("run_id", "id")
    run_id: str | None = None
    id: str | None = None


class LandArguments(Arguments, frozen=True, kw_only=True):
    run_ids: Annotated[tuple[str, ...], Meta(min_length=1, max_length=200)]
    onto: str | None = None
    branch: str | None = None
    pr: bool = False


class ForgetArguments(Arguments, frozen=True, kw_only=True):
    old_ids = ("run_id", "task_id", "batch_id")
    run_id: str | None = None
    task_id: str | None = None
    batch_id: str | None = None
    force: bool = False


@tools.add(reads_only=True)
def orchestrator_list(call: ToolCall, given: ListArguments) -> Json:
    """List the newest work that MCP callers started from this folder, without its text."""
    lists: dict[str, Callable[[], list[Json]]] = {
        "assignments": lambda: [
            {"run_id": run.id, **_summary(call, run)} for run in runs_in_folder(call)
        ],
        "tasks": lambda: [
            {"task_id": run.id, **_summary(call, run)} for run in runs_in_folder(call, tools=False)
        ],
        "reviews": lambda: [
            {"run_id": review.id, "reviews": review.subject, "stopped": review.stop}
            for review in latest_from_mcp(call.journal, Review, call.origin.folder, _LISTED)
        ],
        "batches": lambda: [
            {"batch_id": batch.id, "state": batch.state, "task_count": len(batch.items)}
            for batch in latest_from_mcp(call.journal, Batch, call.origin.folder, _LISTED)
        ],
        "qualifications": lambda: qualifications(call),
    }
    wanted = {kind: read() for kind, read in lists.items() if given.kind in ("all", kind)}
    return {"kind": given.kind, **wanted}


@tools.add()
def orchestrator_cancel(call: ToolCall, given: CancelArguments) -> Json:
    """Stop a run, review, batch or race that this connection started."""
    names = {given.run_id, given.id} - {None}
    if len(names) != 1 or not (name := names.pop()):
        raise BadInput("SPECIFY_EXACTLY_ONE_TARGET", "Give one of run_id and id.")
    if not call.accepted(name):
        raise Refusal("STILL_STARTING", f"{name} waits for a probe.", "Cancel it again.")
    call.request(Cancel(id=name))
    return {"run_id" if given.run_id else "id": name, "status": call.find(name, object).status}


@tools.add()
def orchestrator_land(call: ToolCall, given: LandArguments) -> Json:
    """Ask the operator to commit these runs' changes."""
    terms = LandTerms(ids=given.run_ids, onto=given.onto, branch=given.branch, pr=given.pr)
    return call.request(Land(terms=terms))


@tools.add(
    refused={"qualifications": "evidence is shared by all callers, so only the operator forgets it"}
)
def orchestrator_forget(call: ToolCall, given: ForgetArguments) -> Json:
    """Delete the text of one piece of work that this connection started."""
    targets = {"assignment": given.run_id, "task": given.task_id, "batch": given.batch_id}
    named = {kind: name for kind, name in targets.items() if name is not None}
    if len(named) != 1:
        raise BadInput("SPECIFY_EXACTLY_ONE_TARGET", "Give one of run_id, task_id and batch_id.")
    ((kind, name),) = named.items()
    call.request(Forget(id=name, force=given.force))
    return {kind: {"id": name, "forgotten": True}}


def runs_in_folder(call: ToolCall, *, tools: bool = True) -> Iterator[Run]:
    for run in latest_from_mcp(call.journal, Run, call.origin.folder, _LISTED, tools=tools):
        try:
            call.limits.check_reading(run, call.catalog.min_data_class(run.scope))
        except Refusal:
            continue
        yield run


def _summary(call: ToolCall, run: Run) -> Json:
    row = call.find(run.id, RunRow)
    return {
        "state": run.state,
        "status": row.status if run.active else None,
        **readiness(row),
        **route_of(run),
        "intent": run.intent,
        "race": run.race,
        "reviews": run.subject,
        "verdict": run.verdict and run.verdict.verdict,
        "created_at": run.created_at,
        "yours": run.origin == call.origin,
    }

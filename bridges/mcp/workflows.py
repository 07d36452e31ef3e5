"""The tools of a plan. They take no id: each connection has one active workflow."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta

from routedeck.bridges.mcp.call import ToolCall
from routedeck.bridges.mcp.connection import Json
from routedeck.bridges.mcp.tool import Arguments, Tools, schema_of, unsupported
from routedeck.core.base.errors import Refusal
from routedeck.core.model.records.plans import CriterionOutcome, Disposition, Version, Workflow
from routedeck.core.model.requests import AdaptPlan, CompletePlan, CreatePlan
from routedeck.core.plans.diff import plan_diff
from routedeck.core.plans.playbooks import PLAYBOOKS
from routedeck.core.plans.spec import CAMEL, GENERATED, SNAKE, Pattern, PlanSpec

tools = Tools()


class SpecArguments(Arguments, frozen=True, kw_only=True, rename="camel"):
    """The fields take any type, so that the engine can list all of a plan's problems at once."""

    pattern: Any = UNSET
    secondary_patterns: Any = UNSET
    analysis: Any = UNSET
    stages: Any = UNSET
    success_criteria: Any = UNSET
    roles: Any = UNSET
    monitoring: Any = UNSET
    budget: Any = UNSET


class AdaptArguments(Arguments, frozen=True, kw_only=True):
    reason: str
    changes: Annotated[Json, Meta(description="Arguments of orchestrate; each is replaced whole.")]


class CompleteArguments(Arguments, frozen=True, kw_only=True):
    outcome: str
    disposition: Disposition
    criteria: tuple[CriterionOutcome, ...] = ()


class PlaybookArguments(Arguments, frozen=True, kw_only=True):
    pattern: Pattern


@tools.add(schema=schema_of(PlanSpec, CAMEL))
def orchestrate(call: ToolCall, given: SpecArguments) -> Json:
    """Record a plan, in place of this connection's active one. Runs nothing."""
    with call.connection.workflow_lock:
        earlier = call.connection.workflow
        request = CreatePlan(spec=msgspec.to_builtins(given), supersedes=earlier and earlier[0])
        result = _edit(call, request)
    return {
        **{key: result[key] for key in ("id", "version", "pattern", "stages", "superseded")},
        "successCriteria": result["success_criteria"],
    }


@tools.add()
def adapt_workflow(call: ToolCall, given: AdaptArguments) -> Json:
    """Record the next version of the active plan."""
    for key in given.changes:
        if SNAKE.get(key, key) in GENERATED:
            raise unsupported(f"changes.{key}", "routedeck sets it")
    with call.connection.workflow_lock:
        name, version = _active(call)
        request = AdaptPlan(id=name, version=version, reason=given.reason, changes=given.changes)
        result = _edit(call, request)
    return {key: result[key] for key in ("id", "version", "pattern", "stages")}


@tools.add()
def complete_workflow(call: ToolCall, given: CompleteArguments) -> Json:
    """Close the active plan. `criteria` answers its success criteria, in order."""
    with call.connection.workflow_lock:
        name, version = _active(call)
        result = _edit(
            call, CompletePlan(id=name, version=version, **msgspec.structs.asdict(given))
        )
    return {key: result[key] for key in ("id", "version", "disposition")}


@tools.add(reads_only=True)
def workflow_playbook(call: ToolCall, given: PlaybookArguments) -> Json:
    """Read when and how to use a pattern."""
    return {"pattern": given.pattern, **PLAYBOOKS[given.pattern]._asdict()}


def _active(call: ToolCall) -> tuple[str, int]:
    if call.connection.workflow is None:
        message = "This connection has no workflow yet."
        raise Refusal("NO_ACTIVE_WORKFLOW", message, "Record one with orchestrate.")
    return call.connection.workflow


def _edit(call: ToolCall, request: CreatePlan | AdaptPlan | CompletePlan) -> Json:
    try:
        result = call.request(request)
    except Refusal as refusal:
        raise _version_conflict(call) if refusal.reason == "VERSION_CONFLICT" else refusal from None
    call.connection.workflow = result["id"], result["version"]
    return result


def _version_conflict(call: ToolCall) -> Refusal:
    """A refusal that shows the operator's changes. The next edit is based on their version."""
    name, seen = _active(call)
    workflow = call.journal.get(Workflow, name)
    assert workflow
    call.limits.check_class(workflow.data_class)
    specs = {version.number: version.spec for version in call.journal.tagged(Version, name)}
    call.connection.workflow = name, workflow.version
    return Refusal(
        "VERSION_CONFLICT",
        f"The operator has made version {workflow.version} meanwhile, so this was not recorded.",
        "Take the changes into account, and call again.",
        {"version": workflow.version, "changes": plan_diff(specs[seen], specs[workflow.version])},
    )

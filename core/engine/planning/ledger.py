"""The chain of a plan's versions. Each request is checked whole, and then written in one commit."""

import secrets
from collections.abc import Callable
from typing import Any

from routedeck.core.clock import now
from routedeck.core.engine.callers import Caller
from routedeck.core.engine.ids import check_chosen_id, new_id
from routedeck.core.engine.intake import excerpt_of
from routedeck.core.journal.writer import Journal
from routedeck.core.plans.spec import Spec
from routedeck.core.plans.validation import checked
from routedeck.core.problems import BadInput, Refusal
from routedeck.core.records import CriterionOutcome, Version, Workflow
from routedeck.core.requests import AdaptPlan, CompletePlan, CreatePlan
from routedeck.core.rules.tasks import Task

_DEEPEST = 24


def create(journal: Journal, request: CreatePlan, caller: Caller) -> Workflow:
    spec = checked(_redacted(request.spec, caller.redact))
    check_chosen_id(journal, request.id)
    earlier = _own(journal, request.supersedes, caller) if request.supersedes else None
    at = now()
    workflow = Workflow(
        id=request.id or new_id(journal, "wf", preferred=f"wf-{secrets.token_hex(4)}"),
        state="active",
        created_at=at,
        updated_at=at,
        version=1,
        parent=caller.run and caller.run.id,
        origin=caller.origin,
        by_operator=caller.is_operator,
        data_class=caller.bound(Task(data_class=request.data_class)).data_class,
        made_from=request.made_from and caller.redact(request.made_from),
        supersedes=earlier.id if earlier and earlier.state == "active" else None,
        **_summary(spec),
    )
    with journal.transaction():
        journal.add("workflow.created", workflow)
        _add_version(journal, workflow, spec, None, caller)
        if earlier and workflow.supersedes:
            _close(journal, earlier, "superseded", superseded_by=workflow.id)
    return workflow


def adapt(journal: Journal, request: AdaptPlan, caller: Caller) -> Workflow:
    workflow = still_active(_own(journal, request.id, caller))
    check_version(workflow, request.version)
    if not request.reason.strip():
        raise BadInput("INVALID_INPUT", "The reason is blank.", "Say why the plan changes.")
    spec = checked(_redacted(request.changes, caller.redact), latest(journal, workflow).spec)
    with journal.transaction():
        workflow = journal.change(
            "workflow.adapted",
            workflow,
            version=workflow.version + 1,
            updated_at=now(),
            **_summary(spec),
        )
        _add_version(journal, workflow, spec, caller.redact(request.reason), caller)
    return workflow


def complete(journal: Journal, request: CompletePlan, caller: Caller) -> Workflow:
    workflow = still_active(_own(journal, request.id, caller))
    check_version(workflow, request.version)
    check_not_running(workflow)
    if not request.outcome.strip():
        raise BadInput("INVALID_INPUT", "The outcome is blank.", "Say how it went.")
    count, criteria = len(latest(journal, workflow).spec["success_criteria"]), request.criteria
    if criteria and len(criteria) != count:
        message = f"The plan has {count} success criteria, and {len(criteria)} were answered."
        raise BadInput("INVALID_OUTCOME", message, f"routedeck show {workflow.id}")
    all_met = all(one.met for one in criteria)
    if criteria and request.disposition == ("partial" if all_met else "achieved"):
        message = "A plan is achieved when every criterion is met, and only then."
        raise BadInput("INVALID_OUTCOME", message)
    if request.disposition == "achieved" and not criteria:
        criteria = (CriterionOutcome(met=True),) * count
    return _close(
        journal,
        workflow,
        "completed",
        disposition=request.disposition,
        outcome=caller.redact(request.outcome),
        criteria=tuple(
            CriterionOutcome(met=one.met, note=caller.redact(one.note)) for one in criteria
        ),
    )


def find(journal: Journal, name: str) -> Workflow:
    if workflow := journal.get(Workflow, name):
        return workflow
    hint = "`routedeck workflows` lists them. `routedeck plan create --copy` takes the harness's."
    raise Refusal("UNKNOWN_WORKFLOW", f'routedeck has no plan "{name}" of its own.', hint)


def latest(journal: Journal, workflow: Workflow) -> Version:
    return journal.require(Version, workflow.version_id)


def still_active(workflow: Workflow) -> Workflow:
    if workflow.forgotten:
        raise Refusal("WORKFLOW_CLOSED", f"{workflow.id} was forgotten.")
    if workflow.state != "active":
        hint = f"To start again from it: routedeck plan create --copy {workflow.id}"
        raise Refusal("WORKFLOW_CLOSED", f"{workflow.id} is already {workflow.state}.", hint)
    return workflow


def check_version(workflow: Workflow, seen: int | None) -> None:
    if seen not in (None, workflow.version):
        message = f"{workflow.id} is at version {workflow.version}, and this builds on {seen}."
        hint = f"See what changed: routedeck plan diff {workflow.id} {seen}"
        raise Refusal("VERSION_CONFLICT", message, hint, {"version": workflow.version})


def check_not_running(workflow: Workflow) -> None:
    if workflow.active:
        hint = f"routedeck wait {workflow.id}, or routedeck cancel {workflow.id}"
        raise Refusal("PLAN_IS_RUNNING", f"{workflow.id} is running.", hint)


def _own(journal: Journal, name: str, caller: Caller) -> Workflow:
    workflow = find(journal, name)
    caller.check_creator(workflow.origin, "change")
    if workflow.by_operator or workflow.parent != (caller.run and caller.run.id):
        caller.check_operator("change a plan that it did not write")
    return workflow


def _close(journal: Journal, workflow: Workflow, state: str, **changes: Any) -> Workflow:
    return journal.change(f"workflow.{state}", workflow, state=state, updated_at=now(), **changes)


def _add_version(
    journal: Journal, workflow: Workflow, spec: Spec, reason: str | None, caller: Caller
) -> None:
    version = Version(
        id=workflow.version_id,
        workflow=workflow.id,
        number=workflow.version,
        created_at=workflow.updated_at,
        by_operator=caller.is_operator,
        reason=reason,
        spec=spec.stored(),
    )
    journal.add("version.recorded", version)


def _summary(spec: Spec) -> dict[str, Any]:
    excerpt = excerpt_of(spec.analysis)
    return {"pattern": spec.pattern, "stages": len(spec.stages), "excerpt": excerpt}


def _redacted(value: Any, redact: Callable[[str], str], room: int = _DEEPEST) -> Any:
    if not room:
        raise BadInput("INVALID_PLAN", f"The plan is nested more than {_DEEPEST} deep.")
    if isinstance(value, dict):
        return {redact(key): _redacted(one, redact, room - 1) for key, one in value.items()}
    if isinstance(value, list):
        return [_redacted(one, redact, room - 1) for one in value]
    return redact(value) if isinstance(value, str) else value

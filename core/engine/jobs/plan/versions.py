"""Creates, adapts and completes plans. Each request is one transaction."""

import secrets
from typing import Any

import msgspec

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.validation import excerpt_of
from routedeck.core.journal.ids import check_chosen_id, new_id
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.plans import DRAFTED_BY, CriterionOutcome, Version, Workflow
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import AdaptPlan, CompletePlan, CreatePlan
from routedeck.core.model.tasks import Task
from routedeck.core.plans.spec import PlanSpec
from routedeck.core.plans.validation import checked
from routedeck.core.rules.actions import check_not_running
from routedeck.core.text.free_text import map_text
from routedeck.core.text.json_in_text import json_in
from routedeck.core.text.masks import has_mask

_MAX_DEPTH = 24
_WRITE_AGAIN = "Replace each [REDACTED:…] with the real text: "


def create(journal: JournalWriter, request: CreatePlan, caller: Caller) -> Workflow:
    spec = _checked(journal, _as_written(journal, request, caller))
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
        data_class=caller.raise_data_class(Task(data_class=request.data_class)).data_class,
        made_from=request.made_from,
        supersedes=earlier.id if earlier and earlier.state == "active" else None,
        pattern=spec.pattern,
        stages=len(spec.stages),
        excerpt=_excerpt(journal, spec),
    )
    with journal.transaction():
        journal.add("workflow.created", workflow)
        _add_version(journal, workflow, spec, None, caller)
        if earlier and workflow.supersedes:
            closed = replace(earlier, state="superseded", superseded_by=workflow.id, updated_at=at)
            journal.change("workflow.superseded", earlier, closed)
    return workflow


def adapt(journal: JournalWriter, request: AdaptPlan, caller: Caller) -> Workflow:
    workflow = still_active(_own(journal, request.id, caller))
    check_version(workflow, request.version)
    if not request.reason.strip():
        raise BadInput("INVALID_INPUT", "The reason is blank.", "Say why the plan changes.")
    _check_depth(request.changes)
    base = latest(journal, workflow)
    edited = checked(request.changes, base.spec).stored()
    hint = Hint.of(_WRITE_AGAIN, Fix("plan_edit", workflow.id))
    spec = _checked(journal, journal.masker.restore_parts(edited, base, "spec", hint=hint))
    with journal.transaction():
        changed = replace(
            workflow,
            version=workflow.version + 1,
            updated_at=now(),
            pattern=spec.pattern,
            stages=len(spec.stages),
            excerpt=_excerpt(journal, spec),
        )
        workflow = journal.change("workflow.adapted", workflow, changed)
        _add_version(journal, workflow, spec, request.reason, caller)
    return workflow


def complete(journal: JournalWriter, request: CompletePlan, caller: Caller) -> Workflow:
    workflow = still_active(_own(journal, request.id, caller))
    check_version(workflow, request.version)
    check_not_running(workflow)
    if not request.outcome.strip():
        raise BadInput("INVALID_INPUT", "The outcome is blank.", "Say how it went.")
    count, criteria = len(latest(journal, workflow).spec["success_criteria"]), request.criteria
    if criteria and len(criteria) != count:
        message = f"The plan has {count} success criteria, and {len(criteria)} were answered."
        raise BadInput("INVALID_OUTCOME", message, Fix("show", workflow.id))
    all_met = all(criterion.met for criterion in criteria)
    if criteria and request.disposition == ("partial" if all_met else "achieved"):
        message = "A plan is achieved when every criterion is met, and only then."
        raise BadInput("INVALID_OUTCOME", message)
    if request.disposition == "achieved" and not criteria:
        criteria = (CriterionOutcome(met=True),) * count
    changed = replace(
        workflow,
        state="completed",
        updated_at=now(),
        disposition=request.disposition,
        outcome=request.outcome,
        criteria=criteria,
    )
    return journal.change("workflow.completed", workflow, changed)


def find(journal: JournalWriter, name: str) -> Workflow:
    if workflow := journal.get(Workflow, name):
        return workflow
    hint = Hint.of(
        "`",
        Fix("workflows"),
        "` lists them. `",
        Fix("plan_create", None, {"copy": True}),
        "` copies a plan of DeepSeek Harness.",
    )
    raise BadInput("UNKNOWN_WORKFLOW", f'There is no plan "{name}".', hint)


def latest(journal: JournalWriter, workflow: Workflow) -> Version:
    return journal.require(Version, workflow.version_id)


def original_spec(journal: JournalWriter, workflow: Workflow) -> PlanSpec:
    """The latest version as it was written, for the models that carry it out."""
    hint = Hint.of(_WRITE_AGAIN, Fix("plan_edit", workflow.id))
    version = journal.masker.restore(latest(journal, workflow), "spec", hint=hint)
    return msgspec.convert(version.spec, PlanSpec)


def still_active(workflow: Workflow) -> Workflow:
    if workflow.forgotten:
        raise Refusal("WORKFLOW_CLOSED", f"{workflow.id} was forgotten.")
    if workflow.state != "active":
        hint = Hint.of("To start again from it: ", Fix("plan_create", None, {"copy": workflow.id}))
        raise Refusal("WORKFLOW_CLOSED", f"{workflow.id} is already {workflow.state}.", hint)
    return workflow


def check_version(workflow: Workflow, seen: int | None) -> None:
    if seen not in (None, workflow.version):
        message = f"{workflow.id} is at version {workflow.version}, and this builds on {seen}."
        hint = Hint.of("See what changed: ", Fix("plan_diff", workflow.id, {"version": str(seen)}))
        raise Refusal("VERSION_CONFLICT", message, hint, {"version": workflow.version})


def written_by_agent(journal: JournalWriter, name: str) -> bool:
    """Whether a child or an MCP client wrote any version of the plan."""
    return not all(saved.by_operator for saved in journal.tagged(Version, name, skip=("spec",)))


def _own(journal: JournalWriter, name: str, caller: Caller) -> Workflow:
    workflow = find(journal, name)
    caller.check_creator(workflow.origin, "change")
    if workflow.by_operator or workflow.parent != (caller.run and caller.run.id):
        caller.check_operator("change a plan that it did not write")
    return workflow


def _add_version(
    journal: JournalWriter, workflow: Workflow, spec: PlanSpec, reason: str | None, caller: Caller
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


def _excerpt(journal: JournalWriter, spec: PlanSpec) -> str:
    return excerpt_of(journal.masker.mask(spec.analysis))


def _checked(journal: JournalWriter, document: dict[str, Any]) -> PlanSpec:
    """Validates a plan, and refuses one with masks, as an export or a copy may have.

    Its masked form must be valid too: two names may differ only in a secret.
    """
    _check_depth(document)
    if has_mask(document):
        raise Refusal(
            "ORIGINAL_GONE",
            "The plan holds [REDACTED:…], which stands for a secret that was masked.",
            "Give the plan as a file, with the real text in place of each mask.",
        )
    if (masked := map_text(document, journal.masker.mask)) != document:
        checked(masked)
    return checked(document)


def _as_written(journal: JournalWriter, request: CreatePlan, caller: Caller) -> dict[str, Any]:
    """Returns the request's plan. A model's draft is reread unmasked from its answer."""
    source = request.made_from or ""
    run = (
        journal.get(Run, source.removeprefix(DRAFTED_BY)) if source.startswith(DRAFTED_BY) else None
    )
    if not (run and run.is_masked("output") and caller.is_operator):
        return request.spec
    answer = journal.masker.restore(run, "output", hint="Have the plan written again.").output
    return spec if isinstance(spec := json_in(answer), dict) else {}


def _check_depth(value: Any, room: int = _MAX_DEPTH) -> None:
    if not room:
        raise BadInput("INVALID_PLAN", f"The plan is nested more than {_MAX_DEPTH} deep.")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, room - 1)

"""Turns a plan of ours into a row, and its versions into the row's detail."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from routedeck.core.journal.reader import Reader
from routedeck.core.records import Version, Workflow
from routedeck.core.views.rows import Detail, PlanVersion, Status, WorkflowRow

OUTCOMES: dict[str, Status] = {"achieved": "done", "partial": "partial", "abandoned": "cancelled"}


def workflow_row(
    workflow: Workflow, place: str, journal: Reader, *, engine_alive: bool
) -> WorkflowRow:
    status, known_by = _standing(workflow)
    return WorkflowRow(
        id=workflow.id,
        source="local",
        key=f"workflow/{workflow.id}",
        place=place,
        forgotten=workflow.forgotten,
        state=workflow.state,
        status=status,
        known_by=known_by,
        version=workflow.version,
        pattern=workflow.pattern,
        stages=workflow.stages,
        excerpt=workflow.excerpt,
        outcome=workflow.disposition,
        outcome_text=workflow.outcome,
        superseded_by=workflow.superseded_by,
        created_at=workflow.created_at,
        updated_at=workflow.updated_at,
    )


def workflow_detail(workflow: Workflow, journal: Reader) -> Detail:
    versions = with_diffs(
        PlanVersion(version=one.number, at=one.created_at, reason=one.reason, spec=one.spec)
        for one in journal.tagged(Version, workflow.id)
    )
    criteria: list[dict[str, Any]] = [
        {"criterion": text, "met": outcome.met, "note": outcome.note}
        for text, outcome in zip(
            versions[-1].spec.get("success_criteria", ()), workflow.criteria, strict=False
        )
    ]
    facts = {"supersedes": workflow.supersedes, "data_class": workflow.data_class}
    texts = {"made_from": workflow.made_from, "criteria": criteria}
    return Detail(facts=facts, texts=texts, versions=versions)


def with_diffs(versions: Iterable[PlanVersion]) -> tuple[PlanVersion, ...]:
    from routedeck.core.plans.diff import plan_diff

    compared: list[PlanVersion] = []
    for version in versions:
        diff = plan_diff(compared[-1].spec, version.spec) if compared else None
        compared.append(replace(version, diff=diff))
    return tuple(compared)


def _standing(workflow: Workflow) -> tuple[Status, str]:
    if workflow.disposition:
        return OUTCOMES[workflow.disposition], "This outcome was declared. Nothing checked it."
    if workflow.superseded_by:
        return "cancelled", "A later plan replaced it."
    return "idle", "It is on record, and routedeck has not run it."

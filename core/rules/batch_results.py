"""Builds the prompt of a batch item, and reads its answer."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from routedeck.core.model.records.runs import Run
from routedeck.core.text.json_in_text import json_in

_FORM = """\
End with one JSON object that has exactly these keys:
{
  "status": "complete" | "partial" | "needs-clarification",
  "summary": "up to 300 characters",
  "findings": [{"detail": "up to 400 characters", "evidence": "file and line, up to 240"}],
  "uncertainties": ["up to 200 characters"]
}
At most 5 findings and 3 uncertainties. "complete" allows no uncertainty, and
"needs-clarification" needs one."""


class ItemFinding(Struct, frozen=True, forbid_unknown_fields=True):
    detail: Annotated[str, Meta(pattern=r"\S", max_length=400)]
    evidence: Annotated[str, Meta(pattern=r"\S", max_length=240)]


class ItemResult(Struct, frozen=True, forbid_unknown_fields=True):
    status: Literal["complete", "partial", "needs-clarification"]
    summary: Annotated[str, Meta(pattern=r"\S", max_length=300)]
    findings: Annotated[tuple[ItemFinding, ...], Meta(max_length=5)]
    uncertainties: Annotated[tuple[Annotated[str, Meta(max_length=200)], ...], Meta(max_length=3)]


def item_prompt(brief: str, scope: str, prompt: str) -> str:
    shared = "This is one part of a larger job. Others do the rest, so keep to your scope."
    from routedeck.core.rules.prompts import quoted

    context = [quoted(name, text) for name, text in (("job", brief), ("scope", scope)) if text]
    return "\n\n".join([prompt, shared, *context, _FORM])


def read_result(reply: str) -> ItemResult | None:
    try:
        result = msgspec.convert(json_in(reply), ItemResult)
    except msgspec.ValidationError:
        return None
    unsure = bool(result.uncertainties)
    return None if result.status == ("complete" if unsure else "needs-clarification") else result


def item_state(run: Run) -> str:
    if run.state in ("PLANNED", "NOT_STARTED"):
        return "NOT_STARTED"
    if run.state == "INTERRUPTED_UNKNOWN":
        return "CANCELLED_OR_UNKNOWN"
    if run.state != "COMPLETED":
        return run.state if run.active else "INCOMPLETE"
    if (result := read_result(run.output)) is None:
        return "RESULT_UNREADABLE"
    return {"complete": "COMPLETED", "partial": "PARTIAL"}.get(result.status, "NEEDS_CLARIFICATION")

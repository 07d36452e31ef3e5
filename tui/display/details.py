"""Everything about one row, for the detail pane and for `show`."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from routedeck.core.rules.verdicts import Verdict
from routedeck.core.views.rows import (
    Detail,
    PlanVersion,
    RequestRow,
    ReviewRow,
    RouteRow,
    Row,
    RunRow,
    WorkflowRow,
)
from routedeck.tui.display import figures, marks
from routedeck.tui.display.tables import run_label
from routedeck.tui.display.text import Line, Paragraph, Span, Tone, joined, paragraphs, span

GAP = Paragraph([])
_LABEL = 12
_DIFF: dict[str, Tone] = {"+": "ok", "-": "bad", "@": "info"}
_Lines = Iterator[Paragraph]


def title(row: Row) -> Line:
    parts: list[str | None] = []
    name = row.id
    match row:
        case RunRow():
            name = run_label(row)
            permission = marks.PERMISSION_WORDS.get(row.permission or "", row.permission)
            parts = [
                row.id if row.id != name else None,
                "no tools" if row.kind == "ask" else permission,
            ]
        case RouteRow():
            parts = [row.model, row.effort]
        case ReviewRow():
            name, parts = f"review of {row.intent or row.subject}", [row.id]
        case WorkflowRow():
            parts = [row.pattern]
    stand_in = Span("scripted stand-in", "warn") if getattr(row, "stand_in", False) else None
    harness = Span("harness, view-only", "info") if row.source == "harness" else None
    return joined([span(name, "strong"), *(span(part, "dim") for part in parts), stand_in, harness])


def describe(row: Row, detail: Detail, now: int) -> list[Paragraph]:
    match row:
        case RunRow():
            lines = [*_run(row, detail), *_others(detail.facts, skip=_RUN_FACTS)]
        case RouteRow():
            lines = [*_route(row, now), *_others(detail.facts)]
        case ReviewRow():
            lines = list(_review(row))
        case WorkflowRow():
            lines = list(_workflow(row, detail))
        case _:
            assert isinstance(row, RequestRow)
            lines = list(statement(row))
    warnings = [line for text in row.warnings for line in _field("▲ warning", text, "warn")]
    return warnings + lines


def outcome(row: RunRow, detail: Detail) -> list[Paragraph]:
    """Why a run ended as it did, and what to do about it."""
    if not (message := detail.texts.get("message")):
        return []
    mark = marks.STATUS[row.status]
    return [
        *paragraphs(str(message), mark.tone, [Span(f"{mark.text} ", mark.tone)]),
        *next_step(detail.texts.get("hint")),
    ]


def next_step(hint: str | None) -> list[Paragraph]:
    return paragraphs(hint, "plain", [Span("→ ", "accent")]) if hint else []


def statement(row: RequestRow) -> _Lines:
    widened = [f"{name} data" for name in row.data_classes] + ["specialist work"] * row.domain
    yield from _field("route", row.route, "strong")
    yield from _field("fit for", ", ".join(widened), "strong")
    yield from _field("stated by", row.by)
    yield from _field("basis", row.basis)
    yield from _field("asked by", row.requested_by and f"the child {row.requested_by}", "warn")


def routing(facts: Mapping[str, Any]) -> str:
    if facts.get("routed_by") == "AUTHOR":
        return "the author's own route"
    if not facts.get("pool"):
        return "pinned by the caller" if facts.get("routed_by") == "CALLER_SUPPLIED" else ""
    return f"{facts['pool']} pool: {', '.join(facts.get('grounds') or [str(facts['pool_reason'])])}"


def _field(label: str, value: object, tone: Tone = "plain") -> list[Paragraph]:
    lead = [span(f"{label} ".ljust(_LABEL), "dim")]
    return paragraphs(str(value), tone, lead) if value else []


def _marked(label: str, mark: Span, state: str, how: str | None) -> Paragraph:
    body = [span(f"{mark.text} {state}", mark.tone), span(f"  {how or ''}", "dim")]
    return Paragraph(body, [Span(label.ljust(_LABEL), "dim")])


def _listed(*parts: object) -> str:
    return " · ".join(str(part) for part in parts if part)


def _others(facts: Mapping[str, Any], skip: tuple[str, ...] = ()) -> _Lines:
    for name, value in facts.items():
        if name not in skip and value not in (None, "", (), [], {}):
            text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
            yield from _field(name.replace("_", " "), text[:2000], "dim")


_RUN_FACTS = ("routed_by", "pool", "pool_reason", "grounds", "served_model", "data_class")


def _run(row: RunRow, detail: Detail) -> _Lines:
    served = detail.facts.get("served_model")
    served = served and served != row.model and f"served by {served}"
    link = row.evidence_link
    yield _marked("status", marks.STATUS[row.status], row.state, row.known_by)
    yield from _field("route", _listed(row.route, row.provider, row.model, row.effort, served))
    yield from _field("chosen", _listed(routing(detail.facts), detail.facts.get("data_class")))
    tone: Tone = "bad" if link == "missing" else "plain"
    yield from _field("evidence", _listed(row.evidence_id, link), tone)
    yield from _field("folder", row.cwd and figures.short_path(row.cwd))
    yield from _field(
        "started", _listed(figures.timestamp(row.created_at), figures.plural(row.turns, "turn"))
    )
    yield from _field("tokens", figures.spent(row.usage))
    yield from _field("owner", row.owner)


def _route(row: RouteRow, now: int) -> _Lines:
    yield _marked("status", marks.route_mark(row), row.state, row.why)
    yield from _field(
        "route", _listed(row.backend, row.provider or "provider unknown", row.model, row.effort)
    )
    yield from _field(
        "pools", ", ".join(row.pools) or "none: a reserve route runs only when pinned"
    )
    results = (f"{name} {'passed' if ok else 'failed'}" for name, ok in row.probes.items())
    yield from _field("probes", _listed(*results, figures.timestamp(row.issued_at)))
    if row.expires_at:
        ends = "expires" if row.expires_at > now else "expired"
        yield from _field(
            "evidence", _listed(row.evidence_id, f"{ends} {figures.timestamp(row.expires_at)}")
        )
    yield from _field("takes", ", ".join([*row.data_classes, *["specialist work"] * row.domain]))
    yield from _field("attested by", row.attested_by, "info")
    yield from _field("basis", row.basis)
    yield from _field("owner", row.owner)
    yield from next_step(row.hint)


def _review(row: ReviewRow) -> _Lines:
    about = _listed(row.reason if row.reason != row.stop else None, row.message)
    yield _marked("status", marks.STATUS[row.status], row.stop or row.status, about)
    work = (
        row.subject
        if row.final_subject in (None, row.subject)
        else f"{row.subject} → {row.final_subject}"
    )
    yield from _field("work", work)
    yield from _field("objective", row.objective)
    yield from _field("owner", row.owner)
    for cycle in row.cycles:
        by = span(cycle.reviewed_by and f"by {cycle.reviewed_by}", "dim")
        heading = joined([marks.declared(cycle), by, marks.independence(cycle)])
        yield GAP
        yield Paragraph(heading, [Span(f"cycle {cycle.cycle}".ljust(_LABEL), "strong")])
        if cycle.verdict:
            yield from _verdict(cycle.verdict)
        if cycle.revise:
            yield from _field(
                "revision", _listed(cycle.revise, cycle.revised_by, cycle.revision_state), "dim"
            )
    yield from next_step(row.hint)


def _verdict(verdict: Verdict) -> _Lines:
    yield from _field("", verdict.summary)
    for finding in verdict.findings:
        lead = [Span(f"  {finding.severity}".ljust(_LABEL), marks.SEVERITY[finding.severity])]
        yield from paragraphs(finding.detail, "plain", lead)
    for question in verdict.clarifications:
        yield from _field("  asks", question, "warn")
    for checked in verdict.verified:
        yield from _field("  checked", checked, "dim")
    yield from _field("  incoherent", ", ".join(verdict.contradictions), "bad")


def _workflow(row: WorkflowRow, detail: Detail) -> _Lines:
    yield _marked("status", marks.STATUS[row.status], _listed(row.state, row.outcome), row.known_by)
    yield from _field("outcome", row.outcome_text)
    yield from _field("replaced by", row.superseded_by)
    yield from _field("session", row.owner)
    if detail.versions:
        yield from _plan(detail.versions[-1].spec)
    for version in reversed(detail.versions):
        yield GAP
        yield from _version(version)


def _plan(spec: Mapping[str, Any]) -> _Lines:
    yield from _field("analysis", spec.get("analysis"))
    for number, stage in enumerate(_items(spec.get("stages")), 1):
        if isinstance(stage, dict):
            after = ", ".join(map(str, _items(stage.get("dependsOn"))))
            parts = [span(stage.get("name"), "strong"), span(after and f"after {after}", "info")]
            body = joined([*parts, span(stage.get("detail"), "dim")])
            yield Paragraph(body, [Span(f"stage {number}".ljust(_LABEL), "dim")])
    for criterion in _items(spec.get("successCriteria")):
        yield from _field("success", criterion)


def _version(version: PlanVersion) -> _Lines:
    reason = version.reason or ("created" if version.version == 1 else "adapted")
    heading = joined([span(reason), Span(figures.timestamp(version.at), "dim")])
    yield Paragraph(heading, [Span(f"version {version.version}".ljust(_LABEL), "strong")])
    for line in (version.diff or "").splitlines():
        yield from _field("", line, _DIFF.get(line[:1], "dim"))


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []

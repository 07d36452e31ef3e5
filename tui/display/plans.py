"""Formats a plan, ours or the harness's: its stages' progress, its versions and its text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from routedeck.core.plans.graph import in_order, needs_of
from routedeck.core.plans.spec import MAX_STAGES, Stage
from routedeck.core.plans.validation import readable_stages
from routedeck.core.views.rows import Detail, PlanVersion, StageRow, WorkflowRow
from routedeck.tui.display import readiness
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.fields import LABEL_WIDTH, field, lead_of, listed
from routedeck.tui.display.layout.text import (
    GAP,
    Line,
    Paragraph,
    Span,
    Tone,
    blank,
    fit,
    joined,
    paragraphs,
    span,
    width_of,
)
from routedeck.tui.display.plan_graph import graph

_MAX_NAME_WIDTH = 28
_DIFF: dict[str, Tone] = {"+": "ok", "-": "bad", "~": "info"}
_WORDS = {"gated": "waits for you", "unchecked": "not yet checked", "uncertain": "cut off"}
_PLACES = {"folder": "in your folder", "worktree": "in its worktree", "plan": "merged"}
_CHECK_LINES = 12
_NOT_RUN = Span("◇", "dim")
_Lines = Iterator[Paragraph]


def plan_lines(row: WorkflowRow, detail: Detail) -> _Lines:
    yield from field("outcome", row.outcome_text)
    yield from field("replaced by", row.superseded_by)
    yield from progress_lines(row, detail)
    yield GAP
    for version in reversed(detail.versions):
        yield version_heading(version)
        yield from diff_lines(version.diff or "", LABEL_WIDTH)
    yield GAP
    permission = glyphs.PERMISSION_WORDS.get(row.permission or "", row.permission)
    yield from field("ran in", row.cwd and listed(formats.short_path(row.cwd), permission))
    yield from field("tokens", detail.facts.get("usage") and formats.spent(detail.facts["usage"]))
    yield from field("session", row.owner)
    if detail.versions:
        yield from _text(detail.versions[-1].spec, detail.texts.get("criteria") or ())


def stage_lines(row: WorkflowRow, detail: Detail) -> _Lines:
    stages = readable_stages(detail.versions[-1].spec) if detail.versions else []
    if stages:
        yield from _stages(stages, {stage.name: stage for stage in row.progress})
    else:  # its text is hidden
        for number, stage in enumerate(row.progress, 1):
            yield Paragraph(stage_state(stage), lead_of(f"stage {number}"))


def progress_lines(row: WorkflowRow, detail: Detail) -> _Lines:
    yield from stage_lines(row, detail)
    yield from _work_lines(row)
    yield from field("stopped", detail.texts.get("message"), "warn")
    for stage in row.progress:
        if stage.why:
            tone = "warn" if stage.state == "done" else glyphs.STATUS[stage.status].tone
            yield from paragraphs(f"{stage.name}: {stage.why}", tone, lead_of(""))
    if row.hint:
        yield from paragraphs(row.hint, "plain", [*lead_of(""), Span("→ ", "accent")])


def stage_state(stage: StageRow) -> Line:
    tone = glyphs.STATUS[stage.status].tone
    state = _WORDS.get(stage.state, stage.state)
    if stage.state in ("running", "reviewing") and stage.status != "working":
        state = "asks you" if stage.status == "waiting" else stage.status
    if stage.state == "unmerged":
        state = {"working": "merging", "waiting": "asks you"}.get(stage.status, "not merged")
    parts = [
        Span(state, "dim" if stage.state == "done" else tone),
        span(stage.branch and f"chose {stage.branch}", "info"),
        span((stage.outdated and f"as it was in v{stage.version}") or "", "warn"),
        span(" ▸ ".join(stage.verdicts), "ok" if stage.state == "done" else "warn"),
        Span("not independent" if stage.independent is False else "", "warn"),
        *_changes(stage),
        span(listed(stage.route, stage.run, *stage.reviews[-1:]), "dim"),
    ]
    return joined(parts)


def _changes(stage: StageRow) -> Line:
    """What a writing stage's checks say, and where its changes are."""
    if stage.only_read:
        return [Span("read-only", "dim")]
    if not stage.writes or (stage.state == "running" and stage.check_state != "running"):
        return []
    files = (
        "changes" if stage.changed_files is None else formats.plural(stage.changed_files, "file")
    )
    where = _PLACES.get(stage.work_in or "")
    changed = "no change" if stage.changed_files == 0 else where and f"{files} {where}"
    repairs = stage.repairs and f"sent back {formats.plural(stage.repairs, 'time')}"
    return [readiness.check_result(stage.check_state), span(listed(changed, repairs or ""), "dim")]


def _work_lines(row: WorkflowRow) -> _Lines:
    """Where the plan's changes are, and the commands that really ran on them."""
    for stage in row.progress:
        if stage.worktree and stage.status != "working":
            yield from field("not merged", f"{stage.name}: {formats.short_path(stage.worktree)}")
    if work := row.work:
        files = formats.plural(work.changed_files or 0, "file")
        where = f"in {formats.short_path(work.worktree)}" if work.worktree else work.fate
        yield from field("work", listed(f"{files} changed", where))
        if work.checks:
            yield from readiness.check_lines(work.checks, "checks", _CHECK_LINES)
            return
    ran = dict.fromkeys(command for stage in row.progress for command in stage.checks)
    if ran:
        due = "On the merged work they have yet to run." if row.work else ""
        yield from field("checks", "\n".join([*ran, due]).strip())
    elif any(stage.writes for stage in row.progress) and not row.running:
        yield from field(
            "checks", "None ran. Nothing confirms what a stage says about tests.", "warn"
        )


def version_heading(version: PlanVersion) -> Paragraph:
    reason = version.reason or ("created" if version.version == 1 else "adapted")
    unchanged = Span("no change" if version.diff == "" else "", "dim")
    body = joined([span(reason), unchanged, Span(formats.timestamp(version.at), "dim")])
    return Paragraph(body, [Span(f"version {version.version}".ljust(LABEL_WIDTH), "strong")])


def diff_lines(diff: str, indent: int = 0) -> _Lines:
    for line in diff.split("\n") if diff else ():
        text, tone = line[1:].lstrip(" "), _DIFF.get(line[:1], "dim")
        lead = [blank(indent), span(line[: min(len(line) - len(text), 8)], tone)]
        yield from paragraphs(text, tone, lead)


def _stages(stages: Sequence[Stage], progress: Mapping[str, StageRow]) -> _Lines:
    shown = {stage.name: stage for stage in stages[:MAX_STAGES]}
    needs = needs_of(list(shown.values()))
    marks = {
        name: glyphs.STATUS[progress[name].status] if name in progress else _NOT_RUN
        for name in shown
    }
    drawn = graph(needs, marks)
    width = min(max(width_of([span(name)]) for name in shown), _MAX_NAME_WIDTH)
    for number, name in enumerate(in_order(needs)):
        lanes = drawn.get(name) or [marks[name], blank(1)]
        lead = [*lead_of("" if number else "stages"), *lanes, *fit([span(name, "strong")], width)]
        after = span((not drawn and needs[name] and f"after {', '.join(needs[name])}") or "", "dim")
        state = stage_state(progress[name]) if name in progress else _terms(shown[name])
        yield Paragraph([*state, blank(bool(state)), after], [*lead, blank(2)])
    if len(stages) > MAX_STAGES:
        yield from field("", f"… and {len(stages) - MAX_STAGES:,} more", "dim")


def _terms(stage: Stage) -> Line:
    terms = [
        stage.gate and "waits for you first",
        stage.branches and f"chooses {' or '.join(stage.branches)}",
        stage.review and "reviewed",
        stage.permission
        and glyphs.PERMISSION_WORDS.get(stage.permission, f"needs {stage.permission}"),
        stage.role,
        stage.route and f"on {stage.route}",
    ]
    return joined([span(listed(*terms), "info")])


def _text(spec: Mapping[str, Any], outcomes: Sequence[Mapping[str, Any]]) -> _Lines:
    yield from field("analysis", spec.get("analysis"))
    yield from field("also", ", ".join(map(str, _items(spec.get("secondary_patterns")))))
    for stage in readable_stages(spec):
        if stage.detail or stage.success or stage.primitives:
            yield Paragraph(
                [span(stage.name, "strong"), blank(2), *_terms(stage)], lead_of("stage")
            )
            yield from field("", stage.detail.strip())
            yield from field("  aim", stage.success.strip(), "dim")
            hints = stage.primitives and f"{', '.join(stage.primitives)} (not run by routedeck)"
            yield from field("  tools", hints or None, "dim")
    for role in _items(spec.get("roles")):
        if isinstance(role, dict):
            yield from field("role", f"{role.get('label')}: {role.get('prompt')}")
    for number, criterion in enumerate(_items(spec.get("success_criteria"))):
        outcome = outcomes[number] if number < len(outcomes) else None
        mark = [glyphs.STATUS["done" if outcome["met"] else "failed"], blank(1)] if outcome else []
        yield from paragraphs(str(criterion), "plain", [*lead_of(f"success {number + 1}"), *mark])
        yield from field("", outcome and outcome["note"], "dim")
    if outcomes:
        yield from field("", "These results are as reported. No check confirmed them.", "dim")
    yield from field("watch for", spec.get("monitoring"))
    if isinstance(budget := spec.get("budget"), dict):
        limits = (f"{key.replace('_', ' ')} {value}" for key, value in budget.items())
        yield from field("budget", listed(*limits))


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []

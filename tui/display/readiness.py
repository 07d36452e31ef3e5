"""Formats a run's check results and review verdict."""

from collections.abc import Iterable, Iterator

from routedeck.core.model.check_states import CheckState, ReviewState
from routedeck.core.model.verdicts import Check
from routedeck.core.views.rows import ReviewRow, RunRow, WorkflowRow
from routedeck.tui.display.layout import glyphs
from routedeck.tui.display.layout.fields import lead_of
from routedeck.tui.display.layout.text import Paragraph, Span, paragraphs, span

CHECKS_PASS = Span("checks pass", "ok")
_CHECKS: dict[CheckState, Span] = {
    "running": Span("checking", "accent"),
    "passed": CHECKS_PASS,
    "failed": Span("check failed", "bad"),
    "unfinished": Span("not checked yet", "warn"),
}
_REVIEW: dict[ReviewState, Span] = {
    "under-review": Span("under review", "accent"),
    "verified": Span("verified", "ok"),
    "not-verified": Span("not verified", "bad"),
    "stale": Span("verdict stale", "warn"),
}


def results(row: RunRow) -> list[Span]:
    """Return the verdict and the check result, problems first."""
    if row.solved is not None:
        return [Span("solved", "ok") if row.solved else Span("not solved", "bad")]
    if row.fate in ("discarded", "undone"):
        return []
    parts = [_REVIEW[row.review_state]] if row.review_state else []
    parts += [_CHECKS[row.check_state]] if row.check_state else []
    if (row.review_state, row.check_state) == ("not-verified", "failed"):
        parts.reverse()  # The check says more.
    return sorted(parts, key=lambda part: part.tone == "ok")


def check_result(state: CheckState | None) -> Span:
    """Return what a writer's checks say, or that there were none."""
    return _CHECKS[state] if state else Span("no check ran", "warn")


def plan_results(row: WorkflowRow) -> list[Span]:
    """Return the worst check result of a plan that wrote, and what became of its work."""
    if row.work and row.work.changed_files:
        if row.work.fate:
            return [span(row.work.fate, "dim")]
        due = [Span("to land", "info")] if row.work.ready else []
        return [check_result(row.work.check_state), *due]
    states = {stage.check_state for stage in row.progress if stage.writes and stage.work_in}
    order = ("failed", "unfinished", "running", None, "passed")
    return [check_result(min(states, key=order.index))] if states else []


def row_mark(row: RunRow | ReviewRow | WorkflowRow) -> Span:
    """Return a row's glyph: a tick only if its checks and review found no problem."""
    tone = "warn" if isinstance(row, ReviewRow) and row.stale else "ok"
    if isinstance(row, RunRow):
        tone = next((part.tone for part in results(row)), "ok")
    if row.status != "done" or tone == "ok":
        return glyphs.STATUS[row.status]
    return glyphs.STATUS["failed" if tone == "bad" else "partial" if tone == "warn" else "working"]


def check_lines(
    checks: Iterable[Check], label: str = "", output_lines: int = 0
) -> Iterator[Paragraph]:
    """Yield a line for each check, and the last output lines of those that failed."""
    for check in checks:
        mark = glyphs.STATUS["done" if check.passed else "failed"]
        body = [span(f"{mark.text} {check.outcome}", mark.tone), span(f"  {check.command}")]
        yield Paragraph(body, lead_of(label) if label else [])
        if output_lines and not check.passed and check.output.strip():
            last_lines = check.output.rstrip().split("\n")[-output_lines:]
            indent = lead_of("") if label else [Span("  ", "dim")]
            yield from paragraphs("\n".join(line[:200] for line in last_lines), "dim", indent)

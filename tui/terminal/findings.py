"""Prints open findings as `file:line: severity: text`, which editors can jump to."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from routedeck.core.config.project_file import checkout_top
from routedeck.core.model.findings import Finding
from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.core.views.rows import ReviewRow, RunRow
from routedeck.core.views.views import Views
from routedeck.tui.display.layout import glyphs
from routedeck.tui.display.layout.text import Line, Span, span


def finding_lines(views: Views, row: ReviewRow) -> list[Line]:
    """One line for each open finding. Paths start from the current folder."""
    if not row.open_findings:
        return []
    work = views.local.find(row.final_subject or "")
    folder = Path((work.worktree or work.cwd or "") if isinstance(work, RunRow) else "")
    root, panel = checkout_top(folder) or folder, any(cycle.panel for cycle in row.cycles)
    return [_line(finding, root, panel) for finding in row.open_findings]


def without_open_findings(row: ReviewRow) -> ReviewRow:
    """The row without the findings of its last cycle that `finding_lines` prints."""
    if not (row.cycles and row.open_findings):
        return row
    *earlier, last = row.cycles
    printed = {finding.id for finding in row.open_findings}

    def rest(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
        return tuple(finding for finding in findings if finding.id not in printed)

    verdict = last.verdict and replace(last.verdict, findings=rest(last.verdict.findings))
    last = replace(last, verdict=verdict, other_findings=rest(last.other_findings))
    return replace(row, cycles=(*earlier, last))


def _line(finding: Finding, root: Path, panel: bool) -> Line:
    place = ""
    if finding.file:
        path = str(root / finding.file)
        with suppress(FileNotFoundError):  # The current folder was deleted.
            if Path.cwd().is_relative_to(root):
                path = os.path.relpath(path)
        place = terminal_safe(path).replace("\n", " ") + f":{finding.line or 1}: "
    return [
        Span(place, "strong"),
        Span(f"{finding.severity}: ", glyphs.SEVERITY[finding.severity]),
        Span(terminal_safe(" ".join(finding.detail.split()), one_line=True), "plain"),
        Span(f" [{finding.id}]" if finding.id else "", "dim"),
        Span(" still open" if finding.status == "open" else "", "warn"),
        span(f" by {', '.join(finding.reviewers)}" if panel else "", "dim"),
    ]

"""Formats a review's findings."""

from collections.abc import Iterable, Iterator

from routedeck.core.model.findings import Finding, severity_rank
from routedeck.tui.display.layout import glyphs
from routedeck.tui.display.layout.fields import LABEL_WIDTH, field
from routedeck.tui.display.layout.text import Paragraph, Span, Tone, joined, paragraphs, span

_STATUS: dict[str, tuple[str, Tone]] = {
    "new": ("new", "dim"),
    "open": ("still open", "warn"),
    "fixed": ("fixed", "ok"),
    "dismissed": ("dismissed", "dim"),
}


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda one: (not one.is_open, severity_rank(one.severity)))


def finding_lines(findings: Iterable[Finding], *, panel: bool = False) -> Iterator[Paragraph]:
    """Yield each finding's detail, below its place, id and status. A panel's names who found it."""
    for finding in worst_first(findings):
        tone = glyphs.SEVERITY[finding.severity] if finding.is_open else "dim"
        lead = [Span(f"  {finding.severity}".ljust(LABEL_WIDTH), tone)]
        if not (finding.id or finding.file):
            yield from paragraphs(finding.detail, "plain", lead)
            continue
        about = [
            span(finding.place, "strong" if finding.is_open else "dim"),
            span(finding.id, "dim"),
            span(*_STATUS[finding.status]) if finding.id else None,
            span(f"by {', '.join(finding.reviewers)}", "dim") if panel else None,
        ]
        yield Paragraph(joined(about), lead)
        yield from field("", finding.detail, "plain" if finding.is_open else "dim")
        yield from field("", finding.reason and f"Reason: {finding.reason}", "info")

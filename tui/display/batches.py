"""Formats a batch and the result of each item."""

from collections.abc import Iterator

from routedeck.core.views.rows import BatchRow
from routedeck.tui.display.layout import glyphs
from routedeck.tui.display.layout.code_words import in_words
from routedeck.tui.display.layout.text import Paragraph, Span, Tone, blank, joined, paragraphs, span

_TONES: dict[str, Tone] = {"COMPLETED": "ok", "QUEUED": "dim", "RUNNING": "accent"}


def batch_lines(row: BatchRow) -> Iterator[Paragraph]:
    mark = glyphs.STATUS[row.status]
    brief = "Its text was forgotten." if row.forgotten else row.brief[:200]
    yield Paragraph(
        [span(f"{mark.text} {in_words(row.state)}", mark.tone), span(f"  {brief}", "dim")]
    )
    for item in row.tasks:
        state = span(in_words(item.state), _TONES.get(item.state, "warn"))
        yield Paragraph([])
        yield Paragraph(
            joined([span(item.id, "strong"), state, span(item.route, "dim"), span(item.run, "dim")])
        )
        if item.result:
            yield from paragraphs(item.result.summary, "plain", [blank(2)])
            for finding in item.result.findings:
                body = [span(finding.detail), span(f"  {finding.evidence}", "dim")]
                yield Paragraph(body, [Span("  - ", "dim")])
            for doubt in item.result.uncertainties:
                yield from paragraphs(doubt, "warn", [Span("  ? ", "warn")])
        elif item.why:
            yield from paragraphs(item.why, "dim", [blank(2)])

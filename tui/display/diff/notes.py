"""Findings and comments, as they show between lines of code."""

from collections.abc import Sequence
from typing import NamedTuple

from routedeck.core.model.findings import Finding
from routedeck.core.rules.line_comments import LineComment
from routedeck.tui.display.layout import glyphs
from routedeck.tui.display.layout.text import Paragraph, Span, joined, paragraphs, span


class Note(NamedTuple):
    about: Finding | LineComment
    mark: Span
    labels: Sequence[Span]
    text: str
    file: str | None
    line: int | None
    removed: bool = False
    """Whether `line` is a number in the old file."""
    settled: bool = False
    """Whether it is a finding that was fixed or dismissed."""

    def with_place(self, *, file: bool = False) -> "Note":
        """Return the note with its place named, for where it cannot stand at its line."""
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        label = span(place if file else f"line {self.line}", "dim")
        return self._replace(labels=[*self.labels, label])

    @property
    def paragraphs(self) -> list[Paragraph]:
        lead = [Span(f"{self.mark.text} ", self.mark.tone)]
        first, *rest = paragraphs(self.text.strip(), "dim" if self.settled else "plain", lead)
        return [Paragraph([*joined(self.labels), Span("  ", "plain"), *first.body], lead), *rest]


def finding_note(finding: Finding, reviewer: str | None, *, outdated: bool) -> Note:
    """`outdated` means that the files have changed since the review, so its line may be off."""
    settled = not finding.is_open
    tone = "dim" if settled else glyphs.SEVERITY[finding.severity]
    mark = Span("✓", "ok") if finding.status == "fixed" else Span("■" if settled else "▲", tone)
    labels = [Span(finding.severity, tone), span(", ".join(finding.reviewers) or reviewer, "dim")]
    labels += [span(finding.status, "dim")] if finding.status != "new" else []
    labels += [Span("outdated", "warn")] if outdated and not settled else []
    text = finding.detail + (f"\nReason: {finding.reason}" if finding.reason else "")
    return Note(finding, mark, labels, text, finding.file, finding.line, settled=settled)


def comment_note(comment: LineComment) -> Note:
    mark, labels = Span("✎", "accent"), [Span("you", "accent")]
    return Note(comment, mark, labels, comment.text, comment.file, comment.line, comment.removed)

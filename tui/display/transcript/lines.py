"""Builds a transcript for commands to print, as entries arrive."""

from collections.abc import Iterable
from itertools import islice

from routedeck.core.model.records.status import EntryKind
from routedeck.core.views.rows import TranscriptEntry
from routedeck.tui.display.layout.formats import plural
from routedeck.tui.display.layout.text import Paragraph, Span, Tone, paragraphs, span

STREAMED: dict[EntryKind, Tone] = {"text": "plain", "thought": "dim"}
_RESULT_LINES = 3
_MAX_LINE = 8000
_INDENT = [Span("  ", "plain")]


class TranscriptText:
    def __init__(self) -> None:
        self._kind: EntryKind | None = None
        # The streamed line that has not ended, kept raw: an escape sequence may be split in it.
        self._open = ""
        self._unanswered: dict[str | None, TranscriptEntry] = {}
        """Tool calls by their ids, where they have any."""
        self._last: TranscriptEntry | None = None

    @property
    def open_line(self) -> list[Paragraph]:
        """The unfinished last line, which is replaced as it grows."""
        return self._streamed(self._open) if self._open else []

    def add(self, entries: Iterable[TranscriptEntry]) -> list[Paragraph]:
        """Add entries, and return the paragraphs that they finish."""
        finished: list[Paragraph] = []
        for entry in entries:
            if entry.kind != self._kind:
                finished += self.finish()
            if entry.kind == "prompt" and self._kind:
                finished.append(Paragraph([]))
            self._kind = entry.kind
            if entry.kind in STREAMED:
                lines, newline, self._open = (self._open + entry.text).rpartition("\n")
                finished += self._streamed(lines) if newline else []
                finished += self.finish() if len(self._open) > _MAX_LINE else []
            else:
                if entry.kind == "tool" and entry.call:
                    self._unanswered[entry.call] = entry
                elif (call := self._unanswered.pop(entry.call, None)) and call is not self._last:
                    finished += whole(call)  # Printed lines cannot move, so repeat the call.
                finished += whole(entry)
            self._last = entry
        return finished

    def finish(self) -> list[Paragraph]:
        last, self._open = self.open_line, ""
        return last

    def _streamed(self, text: str) -> list[Paragraph]:
        return paragraphs(text, STREAMED[self._kind or "text"], _INDENT)


def whole(entry: TranscriptEntry) -> list[Paragraph]:
    if entry.kind == "prompt":
        return paragraphs(entry.text.strip(), "strong", [Span("❯ ", "accent")])
    if entry.kind == "tool":
        name, _, target = entry.text.partition(" ")
        return [Paragraph([span(name, "info"), span(f" {target[:400]}")], [Span("▸ ", "info")])]
    if entry.kind == "note":
        return paragraphs(entry.text, "dim", [Span("· ", "dim")])
    lines = entry.text.strip("\n").split("\n")
    filled = list(islice((at for at, line in enumerate(lines) if line.strip()), _RESULT_LINES))
    shown = [lines[at][:200] for at in filled]
    if rest := len(lines) - 1 - max(filled, default=len(lines) - 1):
        shown.append(f"… {plural(rest, 'more line')}")
    failed = entry.kind == "error"
    lead = Span("  ✗ ", "bad") if failed else Span("  └ ", "dim")
    return paragraphs("\n".join(shown), "bad" if failed else "dim", [lead])

"""The selected row in full. For a run, that ends in its live transcript."""

from collections.abc import Sequence

from routedeck.core.clock import now
from routedeck.core.views.rows import Detail, Row, RunRow
from routedeck.core.views.source import Transcript
from routedeck.core.views.views import Views
from routedeck.tui.console.pager import Pager, bounded
from routedeck.tui.display import details
from routedeck.tui.display.text import Line, Paragraph, Span, joined, paragraphs, span
from routedeck.tui.display.transcripts import TranscriptText

_MOST_PARAGRAPHS = 5000
_MOST_BATCHES = 20


class DetailPane(Pager):
    def __init__(self, views: Views) -> None:
        super().__init__(id="detail", classes="pane")
        self._views = views
        self._row: Row | None = None
        self._head: list[Paragraph] = []
        self._foot: list[Paragraph] = []
        self._transcript: Transcript | None = None
        self._text = TranscriptText()
        self._body: list[Paragraph] = []
        self._cut = False

    def show_notes(self, title: str, notes: Sequence[Paragraph]) -> None:
        if self._row:
            self._row, self._top = None, (0, 0)
        self.caption([Span(title, "strong")])
        self.show(notes)

    def show_row(self, row: Row, *, records_changed: bool = True) -> None:
        if self._row is None or row.key != self._row.key:
            self._open(row)
            records_changed = True
        if records_changed or getattr(row, "status", None) != getattr(self._row, "status", None):
            self._describe(row)
        self._row = row
        dropped = self._read_on()
        gap = [details.GAP] if isinstance(row, RunRow) else []
        body = [*self._notice(row), *self._body, *self._text.open_line]
        self.show([*self._head, *gap, *body, *self._foot], dropped=dropped)

    def _open(self, row: Row) -> None:
        self._transcript = (
            self._views.transcript(row, tail=True) if isinstance(row, RunRow) else None
        )
        self._text, self._body = TranscriptText(), []
        self._cut = False
        self._top = None if self._transcript else (0, 0)

    def _describe(self, row: Row) -> None:
        detail = self._views.detail(row, brief=True)
        self._head = list(bounded(details.describe(row, detail, now())))
        self._foot = details.outcome(row, detail) if isinstance(row, RunRow) else []
        self.caption(details.title(row), _grounds(row, detail))

    def _read_on(self) -> int:
        """Returns how many old paragraphs made room."""
        if not self._transcript:
            return 0
        for _ in range(_MOST_BATCHES):
            if not (entries := self._transcript.read()):
                break
            self._body += bounded(self._text.add(entries))
        excess = max(0, len(self._body) - _MOST_PARAGRAPHS)
        del self._body[:excess]
        self._cut |= bool(excess) or self._transcript.cut
        return excess

    def _notice(self, row: Row) -> list[Paragraph]:
        if isinstance(row, RunRow) and self._views.metadata_only:
            return paragraphs("This monitor hides prompts, answers and transcripts.", "dim")
        earlier = f"… the earlier part is in `routedeck logs {row.id}`"
        return paragraphs(earlier, "dim") if self._cut else []


def _grounds(row: Row, detail: Detail) -> Line:
    if not isinstance(row, RunRow):
        return ()
    evidence = row.evidence_id and f"evidence {row.evidence_id[:8]} {row.evidence_link or ''}"
    parts = (row.route, details.routing(detail.facts), evidence)
    return joined([span(part, "dim") for part in parts])

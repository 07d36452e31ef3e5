"""The selected row in full. A run, or the step that a review is at, streams its transcript."""

from collections.abc import Sequence

from routedeck.core.clock import now
from routedeck.core.views.rows import ACTIVE, Detail, RequestRow, ReviewRow, Row, RunRow
from routedeck.core.views.source import Transcript
from routedeck.core.views.views import Views
from routedeck.tui.console.widgets.pager import Pager, bounded
from routedeck.tui.display import details
from routedeck.tui.display.text import GAP, Line, Paragraph, Span, joined, paragraphs, span
from routedeck.tui.display.transcripts import TranscriptText

_MOST_PARAGRAPHS = 5000
_MOST_BATCHES = 20
_TWO_COLUMNS_FROM = 110


class DetailPane(Pager):
    def __init__(self, views: Views) -> None:
        super().__init__(id="detail", classes="pane")
        self._views = views
        self.waiting: Sequence[RequestRow] = ()
        self.asks: Sequence[RequestRow] = ()
        """Those of the waiting requests that the row shown has made."""
        self._row: Row | None = None
        self._run: RunRow | None = None
        """The run whose transcript shows."""
        self._head: list[Paragraph] = []
        self._foot: list[Paragraph] = []
        self._transcript: Transcript | None = None
        self._text = TranscriptText()
        self._body: list[Paragraph] = []
        self._cut = self._zoomed = False
        self._changes: tuple[object, list[Paragraph]] = None, []

    def show_notes(self, title: str, notes: Sequence[Paragraph]) -> None:
        if self._row:
            self._row, self._top, self.aside = None, (0, 0), ()
        self.asks = ()
        self.caption([Span(title, "strong")])
        self.show(notes)

    def show_row(self, row: Row, *, records_changed: bool = True) -> None:
        # What was read of a transcript must leave the screen when it is forgotten.
        another = not self._row or (row.key, row.forgotten) != (self._row.key, self._row.forgotten)
        moved_on = getattr(row, "status", None) != getattr(self._row, "status", None)
        if another or moved_on or records_changed:
            run = self._streaming(row)
            if another or (run and run.key) != (self._run and self._run.key):
                self._open(run, at_end=not another)
            self._describe(row)
        self._row = row
        dropped = self._read_on()
        body = [*self._notice(), *self._body, *self._text.open_line, *self._foot]
        gap = [GAP] * bool(self._head and body and body[0] != GAP)
        whole = [*self._head, *gap, *body]
        was_zoomed, self._zoomed = self._zoomed, self.has_class("zoomed")
        if self._zoomed != was_zoomed and isinstance(row, RunRow) and self._views.changes_of(row):
            # The end of a long diff is no place to begin reading it.
            self._top = (len(whole) - len(self._foot), 0) if self._zoomed and self._foot else None
        self.show(whole, dropped=dropped)

    def on_resize(self) -> None:
        if self._row:
            self.show_row(self._row)

    def _streaming(self, row: Row) -> RunRow | None:
        if isinstance(row, ReviewRow):
            return self._views.current_step(row)
        return row if isinstance(row, RunRow) else None

    def _open(self, run: RunRow | None, *, at_end: bool) -> None:
        self._run = run
        self._transcript = self._views.transcript(run, tail=True) if run else None
        self._text, self._body, self._cut = TranscriptText(), [], False
        self._top = None if self._transcript or at_end else (0, 0)

    def _describe(self, row: Row) -> None:
        detail = self._views.detail(row, brief=True)
        two_columns = self.size.width >= _TWO_COLUMNS_FROM and not self.has_class("zoomed")
        beside = two_columns and self._transcript is not None
        facts = list(bounded(details.describe(row, detail, now(), brief=beside)))
        self._head, self.aside = ([], facts) if beside else (facts, [])
        self._foot = details.outcome(row, detail) if isinstance(row, RunRow) else []
        self.asks = [one for one in self.waiting if self._is_from(one, row)]
        for part in (self._about_changes(row), self._about_asks()):
            self._foot += [GAP, *part] if part else []
        if self._run and not isinstance(row, RunRow):
            self._head += [*[GAP] * bool(self._head), details.step_heading(self._run)]
        self.caption(details.title(row), () if beside else _grounds(row, detail))

    def _is_from(self, request: RequestRow, row: Row) -> bool:
        asker = request.requested_by or ""
        stages = (stage.run for stage in getattr(row, "progress", ()))
        own = asker in (row.id, (self._run or row).id, *stages) or asker.startswith(f"{row.id}.")
        return row.source == "local" and own

    def _about_asks(self) -> list[Paragraph]:
        from routedeck.tui.display.proposals import in_short

        return [line for request in self.asks for line in in_short(request, self.size.height - 3)]

    def _about_changes(self, row: Row) -> list[Paragraph]:
        from routedeck.tui.display import changes

        work = self._views.changes_of(row)
        if work is None:
            return changes.about_changes(row, by_keys=True) if isinstance(row, RunRow) else []
        if work.status in ACTIVE:
            return []
        # Beside a review's findings, and in a small pane, a diff would push all else out of sight.
        room = self.size.height - 5 if isinstance(row, RunRow) else 0
        room = _MOST_PARAGRAPHS if self.has_class("zoomed") else room
        state = row.key, work.key, work.finished_at, work.fate, work.forgotten, room
        if state != self._changes[0]:
            whole_by = f"`routedeck diff {work.id}`" if self.has_class("zoomed") else "enter"
            diff = changes.diff_within(self._views.detail(work), room, whole_by)
            revised = bool(diff) and isinstance(row, RunRow) and row.id != work.id
            lines = [*paragraphs("With its revisions:", "dim") * revised, *bounded(diff)]
            self._changes = state, [*lines, *changes.about_changes(work, by_keys=True)]
        return self._changes[1]

    def _read_on(self) -> int:
        """Returns how many old paragraphs made room."""
        if not self._transcript:
            return 0
        for _ in range(_MOST_BATCHES):
            if not (entries := self._transcript.read()):
                break
            if isinstance(self._row, ReviewRow):
                # The brief is long, and says what the review's own lines do.
                entries = [entry for entry in entries if entry.kind != "prompt"]
            self._body += bounded(self._text.add(entries))
        excess = max(0, len(self._body) - _MOST_PARAGRAPHS)
        del self._body[:excess]
        self._cut |= bool(excess) or self._transcript.cut
        return excess

    def _notice(self) -> list[Paragraph]:
        if self._run and self._views.metadata_only:
            return paragraphs("This monitor hides prompts, answers and transcripts.", "dim")
        if self._run and self._cut:
            return paragraphs(f"… the earlier part is in `routedeck logs {self._run.id}`", "dim")
        return []


def _grounds(row: Row, detail: Detail) -> Line:
    if not isinstance(row, RunRow):
        return ()
    parts = (row.route, details.routing(detail.facts), details.short_evidence(row))
    return joined([span(part, "dim") for part in parts])

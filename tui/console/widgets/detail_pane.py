"""The pane with the selected row's details, and the live transcript of a run or a review step."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from textual.timer import Timer

from routedeck.core.base.clock import now
from routedeck.core.base.fixes import Hint
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.views.rows import Detail, RequestRow, ReviewRow, Row, RunRow
from routedeck.core.views.views import Views
from routedeck.tui.console.widgets.pager import Pager, bounded
from routedeck.tui.display import details
from routedeck.tui.display.layout.blocks import Block, SideBySide, text_of
from routedeck.tui.display.layout.text import GAP, Line, Paragraph, Span, joined, paragraphs, span

if TYPE_CHECKING:
    from routedeck.tui.console.widgets.transcript_buffer import TranscriptBuffer

_MAX_DIFF = 5000
_TWO_COLUMNS_FROM = 110
_MIN_CYCLE_WIDTH = 36
_RECOUNT_SECONDS = 1


class DetailPane(Pager):
    def __init__(self, views: Views, key_of: Callable[[str], str]) -> None:
        super().__init__(id="detail", classes="pane")
        self._views, self._key_of = views, key_of
        self.waiting: Sequence[RequestRow] = ()
        self.asks: Sequence[RequestRow] = ()
        """The waiting requests that the shown row has made."""
        self.row: Row | None = None
        self._identity: object = None
        self.advice = Hint()
        """The next step that a row of ours names."""
        self.unfolded = self.as_written = False
        self._run: RunRow | None = None
        """The run whose transcript shows."""
        self._buffer: TranscriptBuffer | None = None
        self._head: list[Block] = []
        self._foot: list[Paragraph] = []
        self._title: Line = ()
        self._subtitle: Line = ()
        self._zoomed = False
        self._changes: tuple[object, list[Paragraph]] = None, []
        self._asked_for = self._phrase = ""
        self._found = 0
        self._on_loaded: Callable[[], None] | None = None
        self._reading: Timer | None = None
        self._recount: Timer | None = None

    @property
    def has_transcript(self) -> bool:
        return self._buffer is not None

    @property
    def streams(self) -> bool:
        return bool(self._buffer and self._run and self._run.status in ACTIVE)

    def show_notes(self, title: str, notes: Sequence[Paragraph]) -> None:
        if self.row:
            self.row, self._top, self.aside = None, (0, 0), ()
        self.asks, self.advice, self._buffer = (), Hint(), None
        self._title, self._subtitle = [span(title, "strong")], ()
        self.show(notes)
        self._caption()

    def show_row(self, row: Row, phrase: str, *, records_changed: bool = True) -> None:
        """Show a row, scrolled to the phrase `phrase` if it occurs."""
        # What was read of a transcript must leave the screen when it is forgotten.
        identity = row.key, row.forgotten, self._views.openings(row)
        another, self._identity = not self.row or identity != self._identity, identity
        status_changed = getattr(row, "status", None) != getattr(self.row, "status", None)
        self.row = row
        if another or status_changed or records_changed:
            run = row if isinstance(row, RunRow) else None
            run = self._views.current_step(row) if isinstance(row, ReviewRow) else run
            switched = another or (run and run.key) != (self._run and self._run.key)
            self._run = run
            if switched:
                self._open(whole=False)
                self._top = None if self._buffer or not another else (0, 0)
            self._describe_safely(row)
        self._read()
        if another or phrase != self._asked_for:
            self._asked_for = phrase
            self.find(phrase)

    def find(self, phrase: str) -> None:
        self._phrase = phrase.strip()
        self.seek(phrase)
        self._load_all(self._go_to_first) if self._phrase else self._caption()

    def jump(self, *, to_end: bool) -> None:
        if to_end:
            super().jump(to_end=True)
        else:
            self._load_all(lambda: Pager.jump(self, to_end=False))

    def restyle(self, *, unfolded: bool | None = None, as_written: bool | None = None) -> None:
        self.unfolded = self.unfolded if unfolded is None else unfolded
        self.as_written = self.as_written if as_written is None else as_written
        if self._buffer:
            self._buffer.content.restyle(unfolded=self.unfolded, as_written=self.as_written)
        self._top = self._top and (self._top[0], 0)
        self.draw()

    def last_answer(self) -> str:
        return self._buffer.content.last_answer() if self._buffer else ""

    def text(self) -> str:
        return "\n".join(map(text_of, [*self.aside, *self._blocks]))

    def on_resize(self) -> None:
        if self.row:
            self.show_row(self.row, self._asked_for)

    def on_pager_scrolled(self) -> None:
        self._caption()

    def _open(self, *, whole: bool) -> None:
        self._on_loaded = None
        transcript = self._views.transcript(self._run, tail=not whole) if self._run else None
        # A review's prompt is long, and repeats the details above it.
        prompts = not isinstance(self.row, ReviewRow)
        self._buffer = None
        if transcript and self._run:
            from routedeck.tui.console.widgets.transcript_buffer import TranscriptBuffer

            folder = self._run.worktree or self._run.cwd
            self._buffer = TranscriptBuffer(transcript, whole=whole, prompts=prompts, folder=folder)
            self._buffer.content.restyle(unfolded=self.unfolded, as_written=self.as_written)

    def _load_all(self, then: Callable[[], None]) -> None:
        """Load the whole transcript, then call `then`. At first only its end is loaded."""
        if self._buffer and (self._buffer.cut or self._buffer.loading) and not self._buffer.whole:
            self._open(whole=True)
        self._on_loaded = then
        self._read()

    def _go_to_first(self) -> None:
        self.go_to_found(1)
        self._count()

    def _count(self) -> None:
        self._found, self._recount = self.count_found(), None
        self._caption()

    def _read(self) -> None:
        if not self.row:
            self._finish_loading()
            return
        dropped = self._buffer.read() if self._buffer else 0
        rest = self._buffer.content.followed_by(self._foot) if self._buffer else self._foot
        body = [*self._notice(), *rest]
        whole = [*self._head, *([GAP] if self._head and body and body[0] != GAP else []), *body]
        was_zoomed, self._zoomed = self._zoomed, self.has_class("zoomed")
        writer = self._zoomed != was_zoomed and isinstance(self.row, RunRow) and not self._phrase
        if writer and self._views.changes_of(self.row):
            # When zoomed, start at the top of the diff.
            self._top = (len(whole) - len(self._foot), 0) if self._zoomed and self._foot else None
        self.show(whole, dropped=dropped)
        if self._phrase and self.streams:
            self._recount = self._recount or self.set_timer(_RECOUNT_SECONDS, self._count)
        if self._buffer and self._buffer.behind:
            self._reading = self._reading or self.set_timer(0.001, self._read_more)
        elif not (self._buffer and self._buffer.loading):
            self._finish_loading()

    def _read_more(self) -> None:
        self._reading = None
        self._read()

    def _finish_loading(self) -> None:
        then, self._on_loaded = self._on_loaded, None
        if then:
            then()

    def _describe_safely(self, row: Row) -> None:
        try:
            self._describe(row, self._views.detail(row, brief=True))
        except (AttributeError, LookupError, TypeError, ValueError):
            # A detail's values have no declared types, so another version's may be of any shape.
            if not row.host:
                raise
            self._head, self.aside, self._title = [], [], details.title(row)
            self._foot = paragraphs(f"Its details cannot be shown. Try `show --host {row.host}`.")

    def _describe(self, row: Row, detail: Detail) -> None:
        two_columns = self.size.width >= _TWO_COLUMNS_FROM and not self.has_class("zoomed")
        beside = two_columns and self._buffer is not None
        if isinstance(row, ReviewRow) and not beside:
            cycles = [list(bounded(details.cycle_lines(cycle))) for cycle in row.cycles]
            self._head, self.aside = [*bounded(details.review_heading(row))], []
            self._head += [GAP, SideBySide(cycles, _MIN_CYCLE_WIDTH)] if cycles else []
            self._head += details.next_step(row.hint)
        else:
            facts = list(bounded(details.describe(row, detail, now(), brief=beside)))
            self._head, self.aside = ([], facts) if beside else ([*facts], [])
        self._foot = list(bounded(details.outcome(row, detail))) if isinstance(row, RunRow) else []
        self.advice = details.hint_of(row, detail) if row.source == "local" else Hint()
        self.asks = [request for request in self.waiting if self._is_from(request, row)]
        for part in (self._about_changes(row), self._about_asks()):
            self._foot += [GAP, *part] if part else []
        if self._run and not isinstance(row, RunRow):
            self._head += [*([GAP] if self._head else []), details.step_heading(self._run)]
        self._title, self._subtitle = details.title(row), () if beside else _subtitle(row, detail)
        self._caption()

    def _caption(self) -> None:
        found = self._phrase and f"{self._found:,} found"
        following = Span("following", "dim") if self.follows else Span("paused", "warn")
        state = [span(found, "warn"), following if self.streams else None]
        self.caption(self._title, joined([*state, *self._subtitle]))

    def _is_from(self, request: RequestRow, row: Row) -> bool:
        if request.host != row.host:
            return False
        asker = request.requested_by or ""
        stages = (stage.run for stage in getattr(row, "progress", ()))
        if isinstance(row, ReviewRow) and request.kind == "checks" and asker == row.final_subject:
            return row.status in ACTIVE
        own = asker in (row.id, (self._run or row).id, *stages) or asker.startswith(f"{row.id}.")
        return row.source == "local" and own

    def _about_asks(self) -> list[Paragraph]:
        from routedeck.tui.display.approvals import in_short

        room, key = self.size.height - 3, self._key_of("inbox")
        return list(bounded(line for request in self.asks for line in in_short(request, room, key)))

    def _about_changes(self, row: Row) -> list[Paragraph]:
        from routedeck.tui.display import changes

        if row.last_seen is not None and getattr(row, "status", "") == "unknown":
            return []
        work = self._views.changes_of(row)
        if work is None:
            return changes.about_changes(row, by_keys=True) if isinstance(row, RunRow) else []
        if work.status in ACTIVE:
            return []
        # Beside a review's findings, and in a small pane, a diff would push all else out of sight.
        room = self.size.height - 5 if isinstance(row, RunRow) else 0
        room = _MAX_DIFF if self.has_class("zoomed") else room
        results = work.check_state, work.review_state
        fate = work.fate, work.landing, work.held_back, work.pull_request
        state: object = row.key, work.key, work.finished_at, fate, work.forgotten, results, room
        if state != self._changes[0] or row.host:
            shown_by = (
                f"`routedeck diff {work.id}`" if self.has_class("zoomed") else self._key_of("open")
            )
            detail = self._views.detail(work)
            if row.host and (state := (state, detail)) == self._changes[0]:  # It arrives later.
                return self._changes[1]
            diff = changes.diff_within(detail, room, shown_by)
            revised = bool(diff) and isinstance(row, RunRow) and row.id != work.id
            lines = [*(paragraphs("With its revisions:", "dim") if revised else []), *bounded(diff)]
            self._changes = state, [*lines, *changes.about_changes(work, by_keys=True)]
        return self._changes[1]

    def _notice(self) -> list[Paragraph]:
        if self.row and self.row.last_seen is not None:
            return paragraphs(f"{self.row.host} is down. This is as it was last seen.", "warn")
        if self._run and self._views.hides_text(self._run):
            return paragraphs("This monitor hides prompts, answers and transcripts.", "dim")
        if self._run and self._buffer and self._buffer.cut:
            logs, top = f"is in `routedeck logs {self._run.id}`", f"shows on {self._key_of('top')}"
            return paragraphs(f"… the earlier part {logs if self._buffer.whole else top}", "dim")
        return []


def _subtitle(row: Row, detail: Detail) -> Line:
    if not isinstance(row, RunRow):
        return ()
    missing = "evidence missing" if row.evidence_link == "missing" else None
    parts = (row.route, details.routing(detail.facts), missing)
    return [span(part, "dim") for part in parts]

"""A list of any length that fetches and draws only the rows in view."""

from collections.abc import Sequence

from textual import events
from textual.binding import Binding
from textual.message import Message

from routedeck.core.clock import now
from routedeck.core.views.listing import Listed, Listing, index_of
from routedeck.core.views.rows import Row
from routedeck.core.views.views import Kind, Views
from routedeck.tui.console.painting import PALETTE, Canvas, scrollbar, strip
from routedeck.tui.display.tables import COLUMNS, lay_out
from routedeck.tui.display.text import Line, Paragraph, Span, Tone, blank, span, wrap

MOVES = [
    Binding("up,k", "move(-1)", show=False),
    Binding("down,j", "move(1)", show=False),
    Binding("pageup", "page(-1)", show=False),
    Binding("pagedown", "page(1)", show=False),
    Binding("home,g", "jump(False)", show=False),
    Binding("end,G", "jump(True)", show=False),
]


class RowList(Canvas, can_focus=True):
    BINDINGS = [*MOVES]

    class Moved(Message):
        """The cursor is on another row, or this list got the focus."""

    def __init__(self, views: Views, kind: Kind, heading: str) -> None:
        super().__init__(id=kind, classes="pane")
        self.kind = kind
        self.heading = heading
        self.filter = ""
        self.when_empty: Sequence[Paragraph] = ()
        self.selected: Row | None = None
        self._views = views
        self._listing: Listing[Row] = Listed([])
        self._cursor = self._top = 0
        # Until the operator picks a row, the cursor stays at the top, where new work appears.
        self._picked = False
        self._window: Sequence[Row] = ()
        self._lines: Sequence[Line] = ()

    def reload(self) -> None:
        with self._views.local.journal.consistent():
            self._listing = self._views.listing(self.kind, self.filter)
            if self._picked and self.selected:
                index = index_of(self._listing, self.selected)
                self._cursor = self._cursor if index is None else index
            self._fetch()

    def select(self, row: Row) -> None:
        self.selected, self._picked, self.filter = row, True, ""
        self.reload()

    def set_filter(self, text: str) -> None:
        self.filter, self._picked, self._cursor = text, False, 0
        self.reload()

    def action_move(self, rows: int) -> None:
        self._picked = True
        self._cursor = min(max(self._cursor + rows, 0), max(len(self._listing) - 1, 0))
        if 0 <= self._cursor - self._top < len(self._window):
            self._draw()
        else:
            self._fetch()
        self.post_message(self.Moved())

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.size.height)

    def action_jump(self, to_end: bool) -> None:
        self.action_move(len(self._listing) * (1 if to_end else -1))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y < len(self._window):
            self.action_move(self._top + offset.y - self._cursor)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def on_resize(self) -> None:
        self.reload()
        self.post_message(self.Moved())

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self._draw()

    def _fetch(self) -> None:
        total, height = len(self._listing), max(self.size.height, 1)
        self._cursor = min(self._cursor, max(total - 1, 0))
        self._top = min(max(self._top, self._cursor - height + 1), self._cursor)
        self._top = min(self._top, max(total - height, 0))
        self._window = self._listing.rows(self._top, self._top + height)
        self._lines = lay_out(COLUMNS[self.kind], self._window, now(), max(self.size.width - 2, 1))
        self._draw()

    def _draw(self) -> None:
        width, height, total = self.size.width, self.size.height, len(self._listing)
        row_of_cursor = self._cursor - self._top
        self.selected = self._window[row_of_cursor] if row_of_cursor < len(self._window) else None
        tone: Tone = "accent" if self.has_focus else "dim"
        count = Span(f" {total:,}" if total else "", "dim")
        narrowed = span(self.filter and f" /{self.filter}", "warn")
        self.caption([Span(self.heading, tone), count, narrowed])
        strips = []
        for row, line in enumerate(self._lines):
            here = row == row_of_cursor
            background = PALETTE.cursor if here and self.has_focus else PALETTE.background
            pointer = Span("▎" if here else " ", tone)
            bar = scrollbar(row, height, self._top, total)
            strips.append(strip([pointer, *line, bar], width, background))
        if not strips:
            notes = (
                [Paragraph([Span("Nothing matches.", "dim")])] if self.filter else self.when_empty
            )
            lines = (line for note in notes for line in wrap(note, width - 2))
            strips = [strip([blank(1), *line], width) for line in lines]
        self.paint(strips)

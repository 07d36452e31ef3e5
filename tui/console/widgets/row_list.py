"""A list of any length that fetches and draws only the rows in view."""

from collections.abc import Sequence

from textual import events
from textual.binding import Binding
from textual.message import Message

from routedeck.core.clock import now
from routedeck.core.views.listing import Listed, Listing, index_of
from routedeck.core.views.rows import Row, RunRow
from routedeck.core.views.views import Kind, Views
from routedeck.tui.console.widgets.painting import PALETTE, Canvas, scrollbar, strip
from routedeck.tui.display.columns import lay_out
from routedeck.tui.display.tables import COLUMNS
from routedeck.tui.display.text import Line, Paragraph, Span, Tone, blank, span, wrap

_HEADINGS_FROM = 8
_LOOK_AHEAD = 200
# With priority they act at once, and do not first travel from the pane up to the app.
MOVES = [
    Binding("up,k", "move(-1)", show=False, priority=True),
    Binding("down,j", "move(1)", show=False, priority=True),
    Binding("pageup", "page(-1)", show=False, priority=True),
    Binding("pagedown", "page(1)", show=False, priority=True),
    Binding("home,g", "jump(False)", show=False, priority=True),
    Binding("end,G", "jump(True)", show=False, priority=True),
]


class RowList(Canvas, can_focus=True):
    BINDINGS = [*MOVES]

    class Moved(Message):
        """The cursor is on another row, or this list got the focus."""

    def __init__(self, views: Views, kind: Kind, number: int, name: str) -> None:
        super().__init__(id=kind, classes="pane")
        self.kind = kind
        self.most_rows = 0
        """The longest that it has been. A filter does not lower it."""
        self.filter = ""
        self.when_empty: Sequence[Paragraph] = ()
        self.selected: Row | None = None
        self._views, self._number, self._title = views, number, name
        self._listing: Listing[Row] = Listed([])
        self._cursor = self._top = 0
        # Until the operator picks a row, the cursor stays at the top, where new work appears.
        self._picked = False
        self._window: Sequence[Row] = ()
        self._lines: Sequence[Line] = ()

    def reload(self) -> None:
        with self._views.local.journal.consistent():
            self._listing = self._views.listing(self.kind, self.filter)
            self.most_rows = max(self.most_rows, len(self._listing))
            index = (
                index_of(self._listing, self.selected) if self._picked and self.selected else None
            )
            if index is not None:
                # Once scrolled, the row also keeps its line on the screen.
                self._top = self._top and max(0, self._top + index - self._cursor)
                self._cursor = index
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
        self.flush()
        self.post_message(self.Moved())

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self._room)

    def action_jump(self, to_end: bool) -> None:
        self.action_move(len(self._listing) * (1 if to_end else -1))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and 0 <= (row := offset.y - self._headed) < len(self._window):
            self.action_move(self._top + row - self._cursor)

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

    @property
    def _headed(self) -> bool:
        return self.size.height >= _HEADINGS_FROM

    @property
    def _room(self) -> int:
        return max(self.size.height - self._headed, 1)

    def _fetch(self) -> None:
        total, height = len(self._listing), self._room
        self._cursor = min(self._cursor, max(total - 1, 0))
        self._top = min(max(self._top, self._cursor - height + 1), self._cursor)
        self._top = min(self._top, max(total - height, 0))
        stop = self._top + height
        self._window = rows = self._listing.rows(self._top, stop)
        in_a_tree = any(isinstance(row, RunRow) and row.depth for row in rows[-1:])
        self._lines = lay_out(
            COLUMNS[self.kind],
            rows,
            now(),
            max(self.size.width - 2, 1),
            headings=self._headed and bool(rows),
            following=self._listing.places(stop, stop + _LOOK_AHEAD) if in_a_tree else (),
        )
        self._draw()

    def _draw(self) -> None:
        width, height, total = self.size.width, self._room, len(self._listing)
        row_of_cursor = self._cursor - self._top
        self.selected = self._window[row_of_cursor] if row_of_cursor < len(self._window) else None
        tone: Tone = "accent" if self.has_focus else "dim"
        narrowed = span(self.filter and f" /{self.filter}", "warn")
        title = [Span(f"[{self._number}] ", "dim"), Span(self._title, tone), narrowed]
        # Not the cursor's number: a new caption repaints the whole pane.
        self.caption(title, [Span(f"{total:,} rows", "dim")] if total > height else ())
        strips = []
        for row, line in enumerate(self._lines, -self._headed):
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

"""A list of any length that fetches and draws only the rows in view."""

from collections.abc import Sequence

from textual import events
from textual.message import Message
from textual.timer import Timer

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Refusal
from routedeck.core.views.filters.query import Query
from routedeck.core.views.listing import InMemoryListing, Listing, index_of
from routedeck.core.views.rows import Kind, Row, RunRow
from routedeck.core.views.views import Views
from routedeck.tui.console.widgets.canvas import Ground, Scroller, scrollbar, strip
from routedeck.tui.display.layout.columns import lay_out
from routedeck.tui.display.layout.text import (
    GAP,
    Line,
    Paragraph,
    Span,
    Tone,
    blank,
    joined,
    span,
    wrap,
)
from routedeck.tui.display.tables import COLUMNS
from routedeck.tui.display.timeline import beside_timeline

_HEADINGS_FROM = 8
_LOOK_AHEAD = 200
_TIMELINE_FROM, _TIMELINE_UNASKED_FROM = 70, 110
_WIDEST_BESIDE_TIMELINE = 100
_SEARCH_SECONDS = 0.025


class RowList(Scroller):
    class Moved(Message):
        """The cursor is on another row, or this list got the focus."""

    def __init__(self, views: Views, kind: Kind, number: int, name: str) -> None:
        super().__init__(id=kind, classes="pane")
        self.kind = kind
        self.most_rows = 0
        """The longest that it has been. A filter does not lower it."""
        self.filter = ""
        self.when_empty = GAP
        """Its first span must do where the whole has no room."""
        self.selected: Row | None = None
        self.wants_timeline: bool | None = None
        """None leaves it to the pane's width."""
        self._unmatched = ""
        self._searching: Timer | None = None
        self._views, self._number, self._title = views, number, name
        self._listing: Listing[Row] = InMemoryListing([])
        self._cursor = self._top = 0
        # Until the operator picks a row, the cursor stays at the top, where new work appears.
        self._picked = False
        self._window: Sequence[Row] = ()
        self._lines: Sequence[Line] = ()

    @property
    def phrase(self) -> str:
        """What the filter seeks in prompts and answers."""
        return Query.of(self.filter).said

    @property
    def has_room_for_timeline(self) -> bool:
        return self.size.width >= _TIMELINE_FROM

    @property
    def has_timeline(self) -> bool:
        unasked = self.wants_timeline is None and self.size.width >= _TIMELINE_UNASKED_FROM
        asked = bool(self.wants_timeline) and self.has_room_for_timeline
        return self.kind == "runs" and (unasked or asked)

    @property
    def page(self) -> int:
        return max(self.size.height - self._headed, 1)

    def reload(self) -> None:
        before = self.selected
        with self._views.local.journal.consistent():
            self._list()
            index = index_of(self._listing, before) if self._picked and before else None
            if index is not None:
                # Once scrolled, the row also keeps its line on the screen.
                self._top = self._top and max(0, self._top + index - self._cursor)
                self._cursor = index
            self._fetch()
        if self.filter and self.selected != before:
            self.post_message(self.Moved())

    def select(self, row: Row | None, within: str | None = None) -> None:
        """The filter becomes `within`. Without one it stays, unless it hides the row."""
        self.selected, self._picked = row, True
        hidden = row and self.filter and index_of(self._listing, row) is None
        self.filter = within if within is not None else "" if hidden else self.filter
        self.reload()

    def hold(self) -> None:
        """The row is being read or acted on, so new work must not take its place."""
        self._picked = self.selected is not None

    def release(self) -> None:
        """Back to the top of the whole list, where new work appears."""
        self._picked = False
        self.set_filter("")

    def set_filter(self, text: str) -> None:
        # Without a filter, the row that was picked within it stays selected.
        self._picked &= not text
        self.filter, self._cursor = text, 0
        self.reload()
        self.post_message(self.Moved())

    def move(self, lines: int) -> None:
        self._picked = True
        self._cursor = min(max(self._cursor + lines, 0), max(len(self._listing) - 1, 0))
        if 0 <= self._cursor - self._top < len(self._window):
            self.draw()
        else:
            self._fetch()
        self.flush()
        self.post_message(self.Moved())

    def jump(self, *, to_end: bool) -> None:
        self.move(len(self._listing) * (1 if to_end else -1))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and 0 <= (row := offset.y - self._headed) < len(self._window):
            self.move(self._top + row - self._cursor)

    def on_resize(self) -> None:
        self.reload()
        self.post_message(self.Moved())

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.draw()

    @property
    def _headed(self) -> bool:
        return self.size.height >= _HEADINGS_FROM

    def _list(self) -> None:
        try:
            self._listing = self._views.listing(self.kind, self.filter, seconds=_SEARCH_SECONDS)
            self._unmatched = "Nothing matches."
        except Refusal as refusal:
            self._listing, self._unmatched = InMemoryListing([]), refusal.message
        self.most_rows = max(self.most_rows, len(self._listing))
        if self._views.searching(self.kind):
            self._unmatched = "Searching…"
            # By a timer, so that keys and the screen get their turn in between.
            self._searching = self._searching or self.set_timer(0.001, self._search_on)

    def _search_on(self) -> None:
        self._searching = None
        self.reload()

    def _fetch(self) -> None:
        total, height = len(self._listing), self.page
        self._cursor = min(self._cursor, max(total - 1, 0))
        self._top = min(max(self._top, self._cursor - height + 1), self._cursor)
        self._top = min(self._top, max(total - height, 0))
        stop = self._top + height
        self._window = rows = self._listing.rows(self._top, stop)
        in_a_tree = any(isinstance(row, RunRow) and row.depth for row in rows[-1:])
        width = max(self.size.width - 2, 1)
        table = min(width * 3 // 5, _WIDEST_BESIDE_TIMELINE) if self.has_timeline else width
        self._lines = lay_out(
            COLUMNS[self.kind],
            rows,
            now(),
            table,
            headings=self._headed and bool(rows),
            following=self._listing.places(stop, stop + _LOOK_AHEAD) if in_a_tree else (),
        )
        if self.has_timeline and rows:
            self._lines = beside_timeline(self._lines, rows, now(), width - table)
        self.draw()

    def draw(self) -> None:
        width, height, total = self.size.width, self.page, len(self._listing)
        row_of_cursor = self._cursor - self._top
        self.selected = self._window[row_of_cursor] if row_of_cursor < len(self._window) else None
        tone: Tone = "accent" if self.has_focus else "dim"
        narrowed = span(self.filter and f" /{self.filter}", "warn")
        title = [Span(f"[{self._number}] ", "dim"), Span(self._title, tone), narrowed]
        # Not the cursor's number: a new caption repaints the whole pane.
        count = Span(f"{total:,} rows" * (total > height), "dim")
        self.caption(title, joined([Span("searching…" * bool(self._searching), "accent"), count]))
        strips = []
        for row, line in enumerate(self._lines, -self._headed):
            here = row == row_of_cursor
            ground: Ground = "cursor" if here and self.has_focus else "background"
            pointer = Span("▎" if here else " ", tone)
            bar = scrollbar(row, height, self._top, total)
            strips.append(strip([pointer, *line, bar], width, ground))
        if not strips:
            note = Paragraph([span(self._unmatched, "dim")]) if self.filter else self.when_empty
            lines: Sequence[Line] = list(wrap(note, width - 2))
            lines = [note.body[:1]] if len(lines) > self.size.height else lines
            strips = [strip([blank(1), *line], width) for line in lines]
        self.paint(strips)

"""A list of any length that fetches and draws only the rows in view."""

import time
from collections.abc import Sequence

from textual import events
from textual.message import Message
from textual.timer import Timer

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Refusal
from routedeck.core.model.sort_key import FINISHED, UNFINISHED
from routedeck.core.views.hosts.listing import ListingAcrossHosts
from routedeck.core.views.listing import InMemoryListing, Listing, index_of
from routedeck.core.views.query import Query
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
from routedeck.tui.display.tables import columns_of
from routedeck.tui.display.timeline import beside_timeline

_HEADINGS_FROM = 8
_LOOK_AHEAD = 200
_TIMELINE_FROM, _AUTO_TIMELINE_FROM = 70, 110
_MAX_TABLE_WIDTH = 100
_SEARCH_SECONDS = 0.025
_AWAITED_SECONDS = 3


class RowList(Scroller):
    class Moved(Message):
        """The cursor is on another row, or this list got the focus."""

    def __init__(self, views: Views, kind: Kind, number: int, name: str) -> None:
        super().__init__(id=kind, classes="pane")
        self.kind = kind
        self.max_rows = 0
        """The most rows that it has had. A filter does not lower it."""
        self.filter = ""
        self.when_empty = GAP
        """In a small pane only its first span shows."""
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
        self._awaited: Row | None = None
        """The selected row, while its host is asked for the rows around it."""
        self._awaited_until = 0.0
        self._window: Sequence[Row] = ()
        self._lines: Sequence[Line] = ()

    @property
    def phrase(self) -> str:
        """The phrase that the filter searches for in prompts and answers."""
        return Query.of(self.filter).said

    @property
    def picked(self) -> bool:
        return self._picked

    @property
    def rows_in_view(self) -> Sequence[Row]:
        return self._window

    @property
    def has_room_for_timeline(self) -> bool:
        return self.size.width >= _TIMELINE_FROM

    @property
    def has_timeline(self) -> bool:
        automatic = self.wants_timeline is None and self.size.width >= _AUTO_TIMELINE_FROM
        asked = bool(self.wants_timeline) and self.has_room_for_timeline
        return self.kind == "runs" and (automatic or asked)

    @property
    def page(self) -> int:
        return max(self.size.height - self._has_headings, 1)

    def reload(self) -> None:
        before = self.selected
        with self._views.consistent():
            self._list()
            picked = before if self._picked else None
            index = index_of(self._listing, picked) if picked else None
            if index is None and picked and self._ask_hosts_for(picked):
                self._awaited = picked
                return
            if index is not None or not picked or time.monotonic() > self._awaited_until:
                self._awaited = None
            if index is not None:
                # Once scrolled, the row also keeps its line on the screen.
                self._top = self._top and max(0, self._top + index - self._cursor)
                self._cursor = index
            self._fetch()
        if self.filter and self.selected != before:
            self.post_message(self.Moved())

    def select(self, row: Row | None, within: str | None = None) -> None:
        """Select a row and set the filter to `within`, or else clear it if it hides the row."""
        self.selected, self._picked = row, True
        # A host may tell of a new row before it sends the list that holds it.
        self._awaited = row if row and row.host else None
        self._awaited_until = time.monotonic() + _AWAITED_SECONDS
        hidden = row and self.filter and index_of(self._listing, row) is None
        if row and row.host and not (query := Query.of(self.filter)).narrows:
            hidden = row.host not in self._views.hosts_for(query)
        self.filter = within if within is not None else "" if hidden else self.filter
        self.reload()

    def hold(self) -> None:
        """Keep the cursor on this row when new work appears."""
        self._picked = self.selected is not None

    def release(self) -> None:
        """Clear the filter and return to the top, where new work appears."""
        self._picked = False
        self.set_filter("")

    def set_filter(self, text: str) -> None:
        # Without a filter, the row that was picked within it stays selected.
        self._picked &= not text
        self._awaited = None
        self.filter, self._cursor = text, 0
        self.reload()
        self.post_message(self.Moved())

    def move(self, lines: int) -> None:
        self._picked, self._awaited = True, None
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
        if offset and 0 <= (row := offset.y - self._has_headings) < len(self._window):
            self.move(self._top + row - self._cursor)

    def on_resize(self) -> None:
        self.reload()
        self.post_message(self.Moved())

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.draw()

    @property
    def _has_headings(self) -> bool:
        return self.size.height >= _HEADINGS_FROM

    @property
    def _across_hosts(self) -> ListingAcrossHosts | None:
        return self._listing if isinstance(self._listing, ListingAcrossHosts) else None

    def _ask_hosts_for(self, row: Row) -> bool:
        """Return whether the row may be among those that the hosts have yet to send."""
        if (listing := self._across_hosts) is None:
            return False
        # Work that ends moves down the list, perhaps out of its host's window.
        moves = row.host and row.place.startswith(UNFINISHED) and not Query.of(self.filter).narrows
        is_on_screen = any(shown.key == row.key for shown in self._window)
        place = FINISHED + row.place[1:] if moves and is_on_screen else row.place
        return listing.awaits(place, self.page)

    def _list(self) -> None:
        try:
            self._listing = self._views.listing(
                self.kind, self.filter, seconds=_SEARCH_SECONDS, with_hosts=True
            )
            self._unmatched = "Nothing matches."
        except Refusal as refusal:
            self._listing, self._unmatched = InMemoryListing([]), refusal.message
        self.max_rows = max(self.max_rows, len(self._listing))
        if self._views.searching(self.kind):
            self._unmatched = "Searching…"
            # By a timer, so that keys and the screen get their turn in between.
            self._searching = self._searching or self.set_timer(0.001, self._continue_search)

    def _continue_search(self) -> None:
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
        table = min(width * 3 // 5, _MAX_TABLE_WIDTH) if self.has_timeline else width
        self._lines = lay_out(
            columns_of(self.kind, across_hosts=bool(self._views.hosts)),
            rows,
            now(),
            table,
            headings=self._has_headings and bool(rows),
            following=self._listing.places(stop, stop + _LOOK_AHEAD) if in_a_tree else (),
        )
        if self.has_timeline and rows:
            self._lines = beside_timeline(self._lines, rows, now(), width - table)
        self.draw()

    def draw(self) -> None:
        width, height, total = self.size.width, self.page, len(self._listing)
        row_of_cursor = self._cursor - self._top
        self.selected = self._window[row_of_cursor] if row_of_cursor < len(self._window) else None
        self.selected = self._awaited or self.selected
        loading = self._across_hosts is not None and self._across_hosts.loading
        tone: Tone = "accent" if self.has_focus else "dim"
        narrowed = span(self.filter and f" /{self.filter}", "warn")
        title = [Span(f"[{self._number}] ", "dim"), Span(self._title, tone), narrowed]
        # Not the cursor's number: a new caption repaints the whole pane.
        count = Span(f"{total:,} rows" if total > height else "", "dim")
        searching = Span("searching…" if self._searching else "", "accent")
        if loading and (self.filter or (total and len(self._window) < min(height, total))):
            searching = Span("asking hosts…", "accent")
        self.caption(title, joined([searching, count]))
        strips = []
        for row, line in enumerate(self._lines, -self._has_headings):
            here = row == row_of_cursor
            ground: Ground = "cursor" if here and self.has_focus else "background"
            pointer = Span("▎" if here else " ", tone)
            bar = scrollbar(row, height, self._top, total)
            strips.append(strip([pointer, *line, bar], width, ground))
        if not strips:
            note = Paragraph([span(self._unmatched, "dim")]) if self.filter else self.when_empty
            note = GAP if loading and (self.filter or total) else note
            lines: Sequence[Line] = list(wrap(note, width - 2))
            lines = [note.body[:1]] if len(lines) > self.size.height else lines
            strips = [strip([blank(1), *line], width) for line in lines]
        self.paint(strips)

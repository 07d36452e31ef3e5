"""The two panes of the diff screen. Each lays out only what is in view."""

from collections.abc import Callable, Iterator
from itertools import islice

from textual import events
from textual.strip import Strip

from routedeck.core.model.patches import FilePatch
from routedeck.tui.console.widgets.canvas import Scroller, scrollbar, shaded_strip, strip
from routedeck.tui.display.diff.file_view import DiffRow, FileView
from routedeck.tui.display.diff.outline import Outline
from routedeck.tui.display.diff.shading import Shaded
from routedeck.tui.display.layout.text import Span, fit, span

_MARGIN = 3
"""Lines that stay in view beyond the cursor."""
_Position = tuple[int, int]
"""A row's index, and a screen line within it."""


class FileList(Scroller):
    def __init__(self, outline: Outline, choose: Callable[[int], None]) -> None:
        super().__init__(id="files", classes="pane")
        self.outline, self.index, self._top, self._choose = outline, 0, 0, choose

    @property
    def selected(self) -> FilePatch | None:
        return self.outline.files[self.index] if self.outline.files else None

    def move(self, lines: int) -> None:
        index = max(0, min(self.index + lines, len(self.outline.files) - 1))
        if index != self.index:
            self._choose(index)
            self.flush()

    def jump(self, *, to_end: bool) -> None:
        self.move(len(self.outline.files) * (1 if to_end else -1))

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.move(self._top + offset.y - self.index)

    def draw(self) -> None:
        (width, height), files = self.size, self.outline.files
        if width < 6:
            return
        top = max(min(self._top, self.index, len(files) - height), self.index - height + 1, 0)
        self._top, strips = top, []
        for row, file in enumerate(files[top : top + height]):
            chosen = top + row == self.index
            entry = fit(self.outline.entry(file, width - 2), width - 2)
            bar = scrollbar(row, height, top, len(files))
            line = [Span("▎" if chosen else " ", "accent"), *entry, bar]
            strips.append(strip(line, width, "cursor" if chosen else "background"))
        count = f"{len(files):,} in all" if len(files) > height else ""
        self.caption([Span("Files", "accent" if self.has_focus else "dim")], [Span(count, "dim")])
        self.paint(strips)


class CodePane(Scroller):
    """One file's rows, with a cursor."""

    WHEEL_LINES = 3

    def __init__(self, leave: Callable[[int], None], moved: Callable[[], None]) -> None:
        """`leave` is called with 1 or -1 when a key moves the cursor past an end."""
        super().__init__(id="code", classes="pane")
        self.view = FileView.empty()
        self.cursor = 0
        self._leave, self._moved = leave, moved
        self._top: _Position = (0, 0)
        self._in_view: list[_Position] = []
        self._width = 0
        self._painted: dict[tuple[int, int, bool, Span], Strip] = {}

    @property
    def row(self) -> DiffRow | None:
        return self.view.rows[self.cursor] if self.view.rows else None

    def show(self, view: FileView, cursor: int = 0) -> None:
        """Show a file. If it is the same one, the cursor keeps its place on the screen."""
        shift = cursor - self.cursor if view.file.name == self.view.file.name else -self._top[0]
        self.view, self._top = view, (max(0, min(self._top[0] + shift, cursor)), 0)
        self._painted = {}
        self.point_at(cursor)

    def point_at(self, index: int, *, centre: bool = False) -> None:
        self.cursor = max(0, min(index, len(self.view.rows) - 1))
        if self.view.rows and (height := self.size.height):
            here, margin = (self.cursor, 0), min(_MARGIN, height // 3)
            if centre:
                self._top = self._above(here, height // 3)
            # The end of the row and a margin come into view, unless that would hide its start.
            *_, end = islice(self._from(here), len(self._lines(self.cursor)) + margin)
            lowest = min(self._above(end, height - 1), here)
            self._top = max(min(self._top, self._above(here, margin), self._last_top()), lowest)
        self.draw()
        self._moved()

    def move(self, lines: int) -> None:
        step, rows = 1 if lines > 0 else -1, self.view.rows
        # A row that is taller than the pane scrolls before the cursor leaves it.
        if (
            rows
            and step > 0
            and (self.cursor, len(self._lines(self.cursor)) - 1) not in self._in_view
        ):
            self._scroll(lines)
        elif rows and step < 0 and self._top > (self.cursor, 0):
            self._scroll(max(lines, -self._top[1]))
        elif not 0 <= self.cursor + step < len(rows):
            self._leave(step)
        elif abs(lines) == 1:
            self.point_at(self.cursor + step)
        else:
            target = self._moved_by((self.cursor, 0), lines)[0]
            self._top = self._moved_by(self._top, lines)
            self.point_at(target if target != self.cursor else target + step)
        self.flush()

    def jump(self, *, to_end: bool) -> None:
        self.point_at(len(self.view.rows) if to_end else 0)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown | None = None) -> None:
        self._wheel(event, self.WHEEL_LINES)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp | None = None) -> None:
        self._wheel(event, -self.WHEEL_LINES)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y < len(self._in_view):
            self.cursor = self._in_view[offset.y][0]
            self.draw()
            self._moved()

    def on_resize(self) -> None:
        self._width, self._top = self.size.width - 2, (self._top[0], 0)
        self._painted = {}
        self.point_at(self.cursor)

    def draw(self) -> None:
        width, height = self.size
        rows = self.view.rows
        self._in_view = list(islice(self._from(self._top), height))
        # The bar counts rows: counting lines would mean laying them all out.
        hidden = len(rows) - len({index for index, _ in self._in_view})
        before, self._painted = self._painted, {}
        for y, (index, number) in enumerate(self._in_view):
            bar = scrollbar(y, height, min(self._top[0], hidden), hidden + height)
            look = index, number, index == self.cursor, bar
            self._painted[look] = before.get(look) or self._strip(*look)
        strips = list(self._painted.values())
        self.caption([span(self.view.file.name, "heading" if self.has_focus else "plain")])
        self.paint(strips if rows else [strip([Span(" Nothing changed.", "dim")], width)])

    def recolour(self) -> None:
        self._painted = {}
        super().recolour()

    def _strip(self, index: int, number: int, has_cursor: bool, bar: Span) -> Strip:
        gutter, *rest = self._lines(index)[number]
        pointer = gutter._replace(text=" ")
        if has_cursor:
            pointer, gutter = (
                Shaded("▎", "accent", "cursor"),
                Shaded(gutter.text, "strong", "cursor"),
            )
        # With 256 colours, the tints of added and removed lines would round to the same one.
        tinted = self.app.is_headless or self.app.console.color_system == "truecolor"
        return shaded_strip((pointer, gutter, *rest, Shaded(*bar)), self._width + 2, tinted=tinted)

    def _wheel(self, event: events.MouseEvent | None, lines: int) -> None:
        if event:
            event.prevent_default()
        if self.view.rows:
            self._scroll(lines)

    def _scroll(self, lines: int) -> None:
        """Move the view, and the cursor only as far as it would leave the view."""
        self._top = min(self._moved_by(self._top, lines), self._last_top())
        last = self._moved_by(self._top, self.size.height - 1)
        self.cursor = max(self._top[0], min(self.cursor, last[0]))
        self.draw()
        self._moved()

    def _lines(self, index: int) -> list[list[Shaded]]:
        return self.view.draw(index, self._width)

    def _from(self, position: _Position) -> Iterator[_Position]:
        for index in range(position[0], len(self.view.rows)):
            first = position[1] if index == position[0] else 0
            yield from ((index, number) for number in range(first, len(self._lines(index))))

    def _above(self, position: _Position, lines: int) -> _Position:
        index, number = position
        while number < lines and index > 0:
            index -= 1
            number += len(self._lines(index))
        return index, max(number - lines, 0)

    def _moved_by(self, position: _Position, lines: int) -> _Position:
        if lines < 0:
            return self._above(position, -lines)
        return max(islice(self._from(position), lines + 1), default=position)

    def _last_top(self) -> _Position:
        """Return the top at which the end is in view, or any later one if the end is far off."""
        end = len(self.view.rows), 0
        is_far = end[0] - max(self._top[0], self.cursor) > 2 * self.size.height
        return end if is_far else self._above(end, self.size.height)

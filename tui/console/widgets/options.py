"""A short list in memory, with a cursor."""

from collections.abc import Callable, Sequence

from textual import events

from routedeck.tui.console.widgets.canvas import Canvas, Ground, scrollbar, strip
from routedeck.tui.display.layout.text import Line, Span, blank, fit


class OptionList(Canvas):
    def __init__(self, on_pick: Callable[[int], object], ground: Ground = "background") -> None:
        super().__init__()
        self._on_pick, self._ground = on_pick, ground
        self._lines: Sequence[Line] = ()
        self._cursor: int | None = None
        self._top = 0

    def show(self, lines: Sequence[Line], cursor: int | None) -> None:
        self._lines, self._cursor = lines, cursor
        self.draw()

    def draw(self) -> None:
        (width, height), cursor = self.size, self._cursor or 0
        self._top = max(min(self._top, cursor, len(self._lines) - height), cursor - height + 1, 0)
        strips = []
        for row, line in enumerate(self._lines[self._top : self._top + height]):
            here = self._top + row == self._cursor
            pointer = Span("▎", "accent") if here else blank(1)
            bar = scrollbar(row, height, self._top, len(self._lines))
            text = fit(line, max(width - 2, 0))
            strips.append(strip([pointer, *text, bar], width, "cursor" if here else self._ground))
        self.paint(strips + [strip((), width, self._ground)] * (height - len(strips)))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and self._top + offset.y < len(self._lines):
            event.stop()
            self._on_pick(self._top + offset.y)

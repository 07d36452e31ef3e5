"""Lines of text whose parts can be clicked."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from textual import events

from routedeck.tui.console.widgets.canvas import Canvas, strip
from routedeck.tui.display.layout.text import Line, Span, blank, span, width_of


class Button(NamedTuple):
    line: Line
    press: Callable[[], object] | None = None


Sides = tuple[Sequence[Button], Sequence[Button]]
"""The buttons at the left of a line, and at its right."""


def in_a_row(buttons: Iterable[Button], between: Span) -> list[Button]:
    row = [
        part for button in buttons if width_of(button.line) for part in (Button([between]), button)
    ]
    return row[1:]


def line_of(buttons: Iterable[Button]) -> list[Span]:
    return [part for button in buttons for part in button.line]


def press_at(buttons: Iterable[Button], x: int) -> None:
    for button in buttons:
        if 0 <= x < width_of(button.line) and button.press:
            button.press()
        x -= width_of(button.line)


class Bar(Canvas):
    """Lines of buttons. In a narrow terminal the last buttons on the left are dropped first."""

    _lines: Sequence[Sides] = ()
    _shown: Sequence[Sequence[Button]] = ()

    def show(self, *lines: Sides) -> None:
        self._lines = lines
        self.draw()

    def draw(self) -> None:
        width = self.size.width
        self._shown = [_spread(*sides, width) for sides in self._lines]
        self.paint([strip(line_of(buttons), width, "surface") for buttons in self._shown])

    def on_click(self, event: events.Click) -> None:
        event.stop()
        if event.y < len(self._shown):
            press_at(self._shown[event.y], event.x)


def _spread(wanted: Sequence[Button], at_the_end: Sequence[Button], width: int) -> list[Button]:
    right = in_a_row(at_the_end, blank(2))
    while right and width_of(line_of(right)) > width - 2:
        del right[:2]
    room, left = width - width_of(line_of(right)) - 2, []
    for button in wanted:
        if 0 < (needed := width_of(button.line)) <= room - 2 * bool(right):
            left += [button, Button([blank(2)])]
            room -= needed + 2
    return [Button([blank(1)]), *left, Button([blank(max(room, 0))]), *right]


def key_hint(key: str, does: str, press: Callable[[], object] | None = None) -> Button:
    return Button([span(key, "accent"), span(f" {does}")], press)

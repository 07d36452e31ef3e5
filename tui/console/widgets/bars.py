"""A line of text whose parts can be clicked."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from textual import events

from routedeck.tui.console.widgets.painting import Canvas, strip
from routedeck.tui.display.text import Line, Span, blank, span, width_of


class Button(NamedTuple):
    line: Line
    press: Callable[[], object] | None = None


def in_a_row(buttons: Iterable[Button], between: Span) -> list[Button]:
    row = [
        one for button in buttons if width_of(button.line) for one in (Button([between]), button)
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
    """In a narrow terminal the last of the left buttons go first."""

    _left: Sequence[Button] = ()
    _right: Sequence[Button] = ()
    _shown: Sequence[Button] = ()

    def show(self, left: Sequence[Button], right: Sequence[Button] = ()) -> None:
        self._left, self._right = left, right
        self.draw()

    def draw(self) -> None:
        right = in_a_row(self._right, blank(2))
        while right and width_of(line_of(right)) > self.size.width - 2:
            del right[:2]
        room, left = self.size.width - width_of(line_of(right)) - 2, []
        for button in self._left:
            if 0 < (width := width_of(button.line)) <= room - 2:
                left += [button, Button([blank(2)])]
                room -= width + 2
        self._shown = [Button([blank(1)]), *left, Button([blank(max(room, 0))]), *right]
        self.paint([strip(line_of(self._shown), self.size.width, "surface")])

    def on_click(self, event: events.Click) -> None:
        event.stop()
        press_at(self._shown, event.x)


def key_hint(key: str, does: str, press: Callable[[], object] | None = None) -> Button:
    return Button([span(key, "accent"), span(f" {does}")], press)

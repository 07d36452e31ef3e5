"""The two lines at the top of each screen of the demo: its label, its steps and what happens."""

from typing import Literal, get_args

from textual.strip import Strip

from routedeck.tui.console.widgets.canvas import Canvas, strip
from routedeck.tui.display.layout.text import Line, Span, blank, width_of

Step = Literal["probe", "race", "review", "revise", "land", "limit"]
_LABEL = Span(" demo: scripted stand-ins ", "found")
_TAKE_OVER = Span("any key takes over ", "dim")


class Caption(Canvas):
    def __init__(self, step: Step | None, text: str) -> None:
        """Without a step, the tour is over."""
        super().__init__()
        self._step, self._text = step, text

    def show(self, step: Step | None, text: str) -> None:
        self._step, self._text = step, text
        self.draw()

    def draw(self) -> None:
        self.refresh()

    def render_line(self, y: int) -> Strip:
        # Not through `paint`, which would leave it blank in a new screen's first frame.
        line = [blank(1), Span(self._text, "heading")] if y else self._first_line()
        return strip(line, self.size.width)

    def _first_line(self) -> Line:
        if not self._step:
            return [_LABEL]
        steps = [
            Span(f"  {name}", "strong" if name == self._step else "dim") for name in get_args(Step)
        ]
        for left in ([_LABEL, *steps], [_LABEL]):
            if (room := self.size.width - width_of([*left, _TAKE_OVER])) > 0:
                return [*left, blank(room), _TAKE_OVER]
        return [_LABEL]

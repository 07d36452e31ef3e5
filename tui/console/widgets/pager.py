"""Scrolling text that wraps only the paragraphs in view."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from textual.message import Message

from routedeck.tui.console.widgets.painting import Canvas, scrollbar, strip
from routedeck.tui.console.widgets.row_list import MOVES
from routedeck.tui.display.text import Line, Paragraph, Span, blank, fit, run_on_mark, wrap

_LONGEST_PARAGRAPH = 8000
_ASIDE_SHARE = 0.4
_WIDEST_ASIDE = 70
_Spot = tuple[int, int]
"""A paragraph's index, and a line within it."""


def bounded(paragraphs: Iterable[Paragraph]) -> Iterator[Paragraph]:
    """Splits giant lines, since a paragraph is wrapped whole."""
    for paragraph in paragraphs:
        match paragraph.body:
            case [Span(text, tone)] if len(text) > _LONGEST_PARAGRAPH:
                for start in range(0, len(text), _LONGEST_PARAGRAPH):
                    part = Span(text[start : start + _LONGEST_PARAGRAPH], tone)
                    runs_on = start and paragraph.exact and [run_on_mark(paragraph)]
                    yield Paragraph([part], runs_on or paragraph.lead, paragraph.exact)
            case _:
                yield paragraph


class Pager(Canvas, can_focus=True):
    BINDINGS = [*MOVES]

    class Scrolled(Message):
        """`goes_on` has changed."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._paragraphs: Sequence[Paragraph] = ()
        self.aside: Sequence[Paragraph] = ()
        """Stands still, to the right of the text."""
        self._top: _Spot | None = (0, 0)
        """None follows the end as it grows."""
        self.goes_on = False
        """Whether there is more below the view."""

    def show(self, paragraphs: Sequence[Paragraph], *, dropped: int = 0) -> None:
        """`dropped` paragraphs were taken from above the view, which must not move for that."""
        self._paragraphs = paragraphs
        if self._top and dropped:
            self._top = max((self._top[0] - dropped, self._top[1]), (0, 0))
        self._draw()

    def action_jump(self, to_end: bool) -> None:
        self._top = None if to_end else (0, 0)
        self._draw()

    def action_page(self, pages: int) -> None:
        self.action_move(pages * (self.size.height - 1))

    def action_move(self, lines: int) -> None:
        last = self._last_top()
        top = min(self._top or last, last)
        spots = self._before(top) if lines < 0 else (spot for spot, _ in self._from(top))
        passed = [top, *islice(spots, abs(lines) + (lines > 0))]
        self._top = None if passed[-1] >= last and lines > 0 else passed[-1]
        self._draw()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)

    def on_resize(self) -> None:
        self._draw()

    @property
    def _aside_width(self) -> int:
        return min(int(self.size.width * _ASIDE_SHARE), _WIDEST_ASIDE) if self.aside else 0

    def _lines(self, index: int) -> list[list[Span]]:
        return list(wrap(self._paragraphs[index], self.size.width - self._aside_width - 2))

    def _from(self, spot: _Spot) -> Iterator[tuple[_Spot, Line]]:
        for index in range(spot[0], len(self._paragraphs)):
            for number, line in enumerate(self._lines(index)):
                if (index, number) >= spot:
                    yield (index, number), line

    def _before(self, spot: _Spot) -> Iterator[_Spot]:
        within = ((spot[0], number) for number in reversed(range(spot[1])))
        above = (
            (index, number)
            for index in reversed(range(spot[0]))
            for number in reversed(range(len(self._lines(index))))
        )
        return chain(within, above)

    def _last_top(self) -> _Spot:
        end = (len(self._paragraphs), 0)
        return min(islice(self._before(end), self.size.height), default=(0, 0))

    def _draw(self) -> None:
        width, height = self.size
        if width < 4:
            return
        last = self._last_top()
        top = min(self._top or last, last)
        if self.goes_on != (top < last):
            self.goes_on = top < last
            self.post_message(self.Scrolled())
        # The bar counts paragraphs: counting lines would mean wrapping them all.
        total = last[0] + bool(last[1]) + height
        at = total - height if top == last else top[0]
        lines = (line for _, line in self._from(top))
        aside = self._aside_lines(height)
        strips = []
        for row in range(height):
            text = fit(next(lines, ()), width - self._aside_width - 2)
            beside = [Span("│ ", "border"), *next(aside, ())] if self.aside else []
            strips.append(
                strip([blank(1), *text, scrollbar(row, height, at, total), *beside], width)
            )
        self.paint(strips)

    def _aside_lines(self, height: int) -> Iterator[Line]:
        wrapped = (line for one in self.aside for line in wrap(one, self._aside_width - 3))
        lines = list(islice(wrapped, height + 1))
        more = [Span("… enter shows the rest", "dim")]
        return iter([*lines[: height - 1], more] if len(lines) > height else lines)

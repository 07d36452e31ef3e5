"""Scrolling text that lays out only the blocks in view."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from textual import events
from textual.message import Message

from routedeck.tui.console.widgets.canvas import Scroller, scrollbar, strip
from routedeck.tui.display.layout.blocks import Block, Fold, lines_of, text_of, wrapped
from routedeck.tui.display.layout.highlight import marked, pattern_for
from routedeck.tui.display.layout.text import Line, Paragraph, Span, blank, fit, run_on_mark

_MAX_PARAGRAPH = 8000
_ASIDE_SHARE = 0.4
_MAX_ASIDE_WIDTH = 70
_Position = tuple[int, int]
"""A block's index, and a line within it."""


def bounded(paragraphs: Iterable[Paragraph]) -> Iterator[Paragraph]:
    """Splits giant lines, since a paragraph is wrapped whole."""
    for paragraph in paragraphs:
        match paragraph.body:
            case [Span(text, tone)] if len(text) > _MAX_PARAGRAPH:
                for start in range(0, len(text), _MAX_PARAGRAPH):
                    part = Span(text[start : start + _MAX_PARAGRAPH], tone)
                    runs_on = start and paragraph.exact and [run_on_mark(paragraph)]
                    yield Paragraph([part], runs_on or paragraph.lead, paragraph.exact)
            case _:
                yield paragraph


class Pager(Scroller):
    WHEEL_LINES = 3

    class Scrolled(Message):
        """`more_below` or `follows` has changed."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._blocks: Sequence[Block] = ()
        self.aside: Sequence[Paragraph] = ()
        """A fixed column to the right of the text."""
        self._top: _Position | None = (0, 0)
        """None follows the end as it grows."""
        self.more_below = False
        """Whether there is more below the view."""
        self._followed = False
        self._pattern = pattern_for("")
        self._hit: _Position | None = None
        self._in_view: list[_Position] = []

    @property
    def follows(self) -> bool:
        return self._top is None

    def show(self, blocks: Sequence[Block], *, dropped: int = 0) -> None:
        """Show the blocks. `dropped` were removed above the view, which must not move."""
        self._blocks = blocks
        if self._top and dropped:
            self._top = max((self._top[0] - dropped, self._top[1]), (0, 0))
            self._hit = self._hit and (self._hit[0] - dropped, self._hit[1])
        self.draw()

    def jump(self, *, to_end: bool) -> None:
        self._top = None if to_end else (0, 0)
        self.draw()

    def pause(self) -> None:
        self._top = self._first_in_view()
        self.draw()

    def move(self, lines: int) -> None:
        last, top = self._last_top(), self._first_in_view()
        positions = self._before(top) if lines < 0 else (at for at, _ in self._from(top))
        passed = [top, *islice(positions, abs(lines) + (lines > 0))]
        self._top = None if passed[-1] >= last and lines > 0 else passed[-1]
        self.draw()

    def seek(self, phrase: str) -> None:
        """Highlight this phrase wherever it shows."""
        self._pattern, self._hit = pattern_for(phrase), None
        self.draw()

    def count_found(self) -> int:
        pattern = self._pattern
        return sum(len(pattern.findall(text_of(block))) for block in self._blocks) if pattern else 0

    def go_to_found(self, step: int) -> None:
        """Go to the next or previous match, wrapping around, and open its fold."""
        if not (self._pattern and self._blocks):
            return
        index, line = self._hit or ((0, -1) if step > 0 else (len(self._blocks) - 1, 1 << 30))
        for turn in range(len(self._blocks) + 1):
            at = (index + turn * step) % len(self._blocks)
            if self._pattern.search(text_of(block := self._blocks[at])):
                if isinstance(block, Fold) and not block.is_open:
                    block.set_open(True)
                hits = marked(lines_of(block, self._width), self._pattern)[1] or [0]
                if ahead := [hit for hit in hits[::step] if turn or (hit - line) * step > 0]:
                    self._hit = at, ahead[0]
                    above = islice(self._before(self._hit), self.size.height // 3)
                    self._top = min(above, default=self._hit)
                    break
        self.draw()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y < len(self._in_view) and offset.x <= self._width:
            index = self._in_view[offset.y][0]
            if index < len(self._blocks) and isinstance(fold := self._blocks[index], Fold):
                self._top = min(self._first_in_view(), (index, 0))
                fold.set_open(not fold.is_open)
                self.draw()

    @property
    def _aside_width(self) -> int:
        return min(int(self.size.width * _ASIDE_SHARE), _MAX_ASIDE_WIDTH) if self.aside else 0

    @property
    def _width(self) -> int:
        return max(self.size.width - self._aside_width - 2, 2)

    def _from(self, position: _Position) -> Iterator[tuple[_Position, Line]]:
        for index in range(position[0], len(self._blocks)):
            lines = lines_of(self._blocks[index], self._width)
            lines = marked(lines, self._pattern)[0] if self._pattern else lines
            for number in range(position[1] if index == position[0] else 0, len(lines)):
                yield (index, number), lines[number]

    def _before(self, position: _Position) -> Iterator[_Position]:
        within = ((position[0], number) for number in reversed(range(position[1])))
        above = (
            (index, number)
            for index in reversed(range(position[0]))
            for number in reversed(range(len(lines_of(self._blocks[index], self._width))))
        )
        return chain(within, above)

    def _last_top(self) -> _Position:
        end = (len(self._blocks), 0)
        return min(islice(self._before(end), self.size.height), default=(0, 0))

    def _first_in_view(self) -> _Position:
        last = self._last_top()
        return min(self._top or last, last)

    def draw(self) -> None:
        width, height = self.size
        if width < 4:
            return
        last = self._last_top()
        top = min(self._top or last, last)
        if (self.more_below, self._followed) != (top < last, self.follows):
            self.more_below, self._followed = top < last, self.follows
            self.post_message(self.Scrolled())
        # The bar counts blocks: counting lines would mean laying them all out.
        total = last[0] + bool(last[1]) + height
        at = total - height if top == last else min(top[0], total - height - 1)
        in_view = dict(islice(self._from(top), height))
        self._in_view = list(in_view)
        lines, aside, strips = iter(in_view.items()), self._aside_lines(height), []
        for row in range(height):
            position, line = next(lines, (None, ()))
            pointer = Span("▶", "warn") if position and position == self._hit else blank(1)
            beside = [Span("│ ", "border"), *next(aside, ())] if self.aside else []
            bar = scrollbar(row, height, at, total)
            strips.append(strip([pointer, *fit(line, self._width), bar, *beside], width))
        self.paint(strips)

    def _aside_lines(self, height: int) -> Iterator[Line]:
        lines = list(islice(wrapped(self.aside, self._aside_width - 3), height + 1))
        more = [Span("… open the row for the rest", "dim")]
        return iter([*lines[: height - 1], more] if len(lines) > height else lines)

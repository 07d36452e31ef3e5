"""The blocks of a scrolling text: paragraphs, and blocks that lay themselves out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from routedeck.tui.display.layout.text import GAP, Line, Paragraph, Span, fit, wrap

_DIVIDER = Span(" │ ", "border")


class LazyBlock(ABC):
    """A block that is laid out only when it comes into view."""

    text = ""
    """The text that a search matches."""
    _cached: tuple[int, Sequence[Line]] | None = None

    @abstractmethod
    def lay_out(self, width: int) -> Iterable[Line]: ...

    def lines(self, width: int) -> Sequence[Line]:
        if not self._cached or self._cached[0] != width:
            self._cached = width, list(self.lay_out(width))
        return self._cached[1]

    def changed(self) -> None:
        self._cached = None


Block = Paragraph | LazyBlock


class Fold(LazyBlock):
    """A collapsible block."""

    is_open = False

    def set_open(self, is_open: bool) -> None:
        self.is_open = is_open
        self.changed()


class SideBySide(LazyBlock):
    """Columns of paragraphs, as many per row as fit."""

    def __init__(self, columns: Sequence[Sequence[Paragraph]], min_width: int) -> None:
        self._columns, self._min_width = columns, min_width
        self.text = "\n".join(text_of(paragraph) for column in columns for paragraph in column)

    def lay_out(self, width: int) -> Iterator[Line]:
        gap = len(_DIVIDER.text)
        across = max(1, min(len(self._columns), (width + gap) // (self._min_width + gap)))
        each = (width + gap) // across - gap
        for start in range(0, len(self._columns), across):
            yield from wrap(GAP, width) if start else ()
            row = self._columns[start : start + across]
            yield from abreast([list(wrapped(column, each)) for column in row], [each] * len(row))


def lines_of(block: Block, width: int) -> Sequence[Line]:
    return block.lines(width) if isinstance(block, LazyBlock) else list(wrap(block, width))


def text_of(block: Block) -> str:
    if isinstance(block, LazyBlock):
        return block.text
    return "".join(part.text for part in (*block.lead, *block.body))


def wrapped(paragraphs: Iterable[Paragraph], width: int) -> Iterator[Line]:
    return (line for paragraph in paragraphs for line in wrap(paragraph, width))


def abreast(
    columns: Sequence[Sequence[Line]], widths: Sequence[int], divider: Span = _DIVIDER
) -> Iterator[Line]:
    for cells in zip_longest(*columns, fillvalue=()):
        fitted = (fit(cell, width) for cell, width in zip(cells, widths, strict=True))
        yield [part for cell in fitted for part in (divider, *cell)][1:]

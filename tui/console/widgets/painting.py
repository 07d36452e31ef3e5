"""Puts lines of toned text on the screen, and repaints only the cells that changed."""

from collections.abc import Sequence
from functools import cache
from typing import get_args

from rich.console import Console
from rich.control import Control
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual._compositor import ChopsUpdate
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from routedeck.themes.palettes import DARK, Palette
from routedeck.tui.display.text import Line, Span, Tone, fit

PALETTE = DARK


@cache
def ink(palette: Palette, background: str | None) -> dict[Tone, Style]:
    return {
        tone: Style(color=getattr(palette, tone), bgcolor=background, bold=tone == "strong")
        for tone in get_args(Tone)
    }


def as_text(line: Line) -> Text:
    """For Textual's own widgets. A plain string there would be read as markup."""
    styles = ink(PALETTE, None)
    return Text.assemble(*((text, styles[tone]) for text, tone in line), end="")


def strip(line: Line, width: int, background: str = PALETTE.background) -> Strip:
    styles = ink(PALETTE, background)
    return Strip([Segment(text, styles[tone]) for text, tone in fit(line, width) if text], width)


def scrollbar(row: int, height: int, top: int, total: int) -> Span:
    """The cell of a thin scrollbar beside one row."""
    if total <= height:
        return Span(" ", "dim")
    length = max(1, height * height // total)
    start = round((height - length) * top / (total - height))
    return Span("▐" if start <= row < start + length else " ", "dim")


class Canvas(Widget):
    """Shows the strips that it was last given. Over SSH every repainted cell is traffic."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._strips: Sequence[Strip] = ()
        self._captions: tuple[Line, Line] = ((), ())

    def paint(self, strips: Sequence[Strip]) -> None:
        before, self._strips = self._strips, strips
        changed = []
        for row in range(max(len(before), len(strips))):
            old, new = (one[row] if row < len(one) else Strip([]) for one in (before, strips))
            if old is not new and (cells := _differing(old, new)):
                changed.append(Region(cells.start, row, len(cells), 1))
        if changed:
            self.refresh(*changed)

    def flush(self) -> None:
        """Send what was painted now. Textual would wait for its next frame, and for streams."""
        if self.screen.is_active:
            self.screen._dirty_widgets.add(self)
            self.screen._on_timer_update()

    def caption(self, title: Line, subtitle: Line = ()) -> None:
        # Setting a border's title repaints the whole widget.
        if (title, subtitle) != self._captions:
            self._captions = title, subtitle
            self.border_title, self.border_subtitle = as_text(title), as_text(subtitle)

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else strip((), self.size.width)


class LeanUpdate(ChopsUpdate):
    """Sends a changed line from the change on. Textual's own starts at the widget's left edge."""

    def render_segments(self, console: Console) -> str:
        sent = []
        for y, start, stop in self.spans:
            for x, chop in self.chops[y].items():
                kept: list[Segment] = []
                # Whole segments, since a cut could fall inside a wide character.
                for segment in chop or ():
                    if x < stop and x + segment.cell_length > start:
                        sent += [] if kept else [Control.move_to(x, y).segment.text]
                        kept.append(segment)
                    x += segment.cell_length
                sent.append(Strip(kept).simplify().render(console))
        return "".join(sent)


def _differing(old: Strip, new: Strip) -> range:
    if old.cell_length != new.cell_length:
        return range(max(old.cell_length, new.cell_length))
    start, stop = 0, new.cell_length
    for was, now in zip(old, new, strict=False):
        if was != now:
            break
        start += now.cell_length
    for was, now in zip(reversed(old), reversed(new), strict=False):
        if was != now:
            break
        stop -= now.cell_length
    return range(start, stop)

"""Draws styled lines, and repaints only the cells that changed."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Literal, get_args

from rich.console import Console
from rich.control import Control
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual._compositor import ChopsUpdate
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from routedeck.themes.palettes import PALETTES, Palette
from routedeck.tui.display.layout.text import Colour, Line, Span, Tone, fit

if TYPE_CHECKING:
    from routedeck.tui.display.diff.shading import Shade, Shaded

Ground = Literal["background", "surface", "cursor"]
_palette = PALETTES["dark"]


def paint_with(palette: Palette) -> None:
    global _palette
    _palette = palette


@cache
def _styles(palette: Palette, ground: Ground | None) -> dict[Tone, Style]:
    reverse = ground == "cursor" and palette.cursor == palette.background
    base = Style(bgcolor=ground and getattr(palette, ground), reverse=reverse or None)
    # Reversed, each colour would become a patch of background.
    styles: dict[Tone, Style] = {
        tone: base + Style(color=palette.plain if reverse else getattr(palette, tone))
        for tone in get_args(Colour)
    }
    for faint in ("dim", "border"):
        styles[faint] += Style(dim=(palette.dim == palette.plain and not reverse) or None)
    styles["strong"] += Style(bold=True)
    styles["heading"] = styles["accent"] + Style(bold=True)
    styles["emphasis"] = styles["plain"] + Style(italic=True)
    styles["found"] = styles["warn"] + Style(reverse=not reverse)
    return styles


def as_text(line: Line) -> Text:
    """Convert a line for Textual's own widgets, which would read a string as markup."""
    styles = _styles(_palette, None)
    return Text.assemble(*((text, styles[tone]) for text, tone in line), end="")


def strip(line: Line, width: int, ground: Ground = "background") -> Strip:
    styles = _styles(_palette, ground)
    return Strip([Segment(text, styles[tone]) for text, tone in fit(line, width) if text], width)


def shaded_strip(line: "Iterable[Shaded]", width: int, *, tinted: bool) -> Strip:
    """Return a line with shaded parts: by background if `tinted`, or else by text colour."""
    # Fewer segments are quicker to draw, and fewer bytes to send.
    runs = groupby((part for part in line if part.text), itemgetter(1, 2))
    parts = [
        Segment("".join(part.text for part in same), _shaded(_palette, tinted, *look))
        for look, same in runs
    ]
    return Strip(parts).adjust_cell_length(width, _styles(_palette, "background")["plain"])


@cache
def _shaded(palette: Palette, tinted: bool, tone: Tone, shade: "Shade") -> Style:
    from routedeck.tui.display.diff.shading import unshaded

    if shade == "background" or shade == "surface" or shade == "cursor":
        return _styles(palette, shade)[tone]
    styles, (colour, is_word) = _styles(palette, "background"), unshaded(tone, shade)
    if tinted and (tint := palette.tint(getattr(palette, colour), strong=is_word)):
        return styles[tone] + Style(bgcolor=tint)
    return styles[colour] + Style(reverse=is_word or None)


def scrollbar(row: int, height: int, top: int, total: int) -> Span:
    """Return the cell of a thin scrollbar beside one row."""
    if total <= height:
        return Span(" ", "dim")
    length = max(1, height * height // total)
    start = round((height - length) * top / (total - height))
    return Span("▐" if start <= row < start + length else " ", "dim")


class Canvas(Widget):
    """A widget that repaints only changed cells, since each one is traffic over SSH."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._strips: Sequence[Strip] = ()
        self._captions: tuple[Line, Line] = ((), ())

    def draw(self) -> None:
        """Paint the content at the current size."""
        raise NotImplementedError

    def on_resize(self) -> None:
        self.draw()

    def recolour(self) -> None:
        captions, self._captions = self._captions, ((), ())
        self.caption(*captions)
        self.draw()

    def paint(self, strips: Sequence[Strip]) -> None:
        before, self._strips = self._strips, strips
        changed = []
        for row in range(max(len(before), len(strips))):
            old, new = (side[row] if row < len(side) else Strip([]) for side in (before, strips))
            if old is not new and (cells := _differing(old, new)):
                changed.append(Region(cells.start, row, len(cells), 1))
        if changed:
            self.refresh(*changed)

    def flush(self) -> None:
        """Send the painted cells now. Textual would wait for its next frame."""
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


class Scroller(Canvas, can_focus=True):
    """A canvas that the movement keys and the mouse wheel scroll."""

    WHEEL_LINES = 1

    def move(self, lines: int) -> None:
        raise NotImplementedError

    def jump(self, *, to_end: bool) -> None:
        raise NotImplementedError

    @property
    def page(self) -> int:
        return max(self.size.height - 1, 1)

    def take(self, action: str) -> None:
        if action in ("top", "bottom"):
            self.jump(to_end=action == "bottom")
        else:
            lines = self.page if action.startswith("page") else 1
            self.move(-lines if action.endswith("up") else lines)

    def on_mouse_scroll_down(self) -> None:
        self.move(self.WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.move(-self.WHEEL_LINES)


class LeanUpdate(ChopsUpdate):
    """Sends a changed line from the change on. Textual's own starts at the widget's left edge."""

    def render_segments(self, console: Console) -> str:
        sent = []
        for y, start, stop in self.spans:
            for x, chop in self.chops[y].items():
                if not chop or x >= stop or x + chop.cell_length <= start:
                    continue
                kept: list[Segment] = []
                # Whole segments, since a cut could fall inside a wide character.
                for segment in chop:
                    if (end := x + segment.cell_length) > start:
                        sent += [] if kept else [Control.move_to(x, y).segment.text]
                        kept.append(segment)
                    if (x := end) >= stop:
                        break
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

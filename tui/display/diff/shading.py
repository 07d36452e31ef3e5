"""Text with a background shade, and how a line of code becomes such text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from rich.cells import cell_len, chop_cells

from routedeck.core.text.terminal_safe import spelled_out
from routedeck.tui.display.layout.text import Line, Span, Tone, fit

Shade = Literal["background", "surface", "cursor", "added", "removed", "added_word", "removed_word"]
_TAB = 4
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2028\u2029\u2060\ufeff]")
_TONES: dict[Shade, Tone] = {
    "added": "ok",
    "added_word": "ok",
    "removed": "bad",
    "removed_word": "bad",
}


class Shaded(NamedTuple):
    text: str
    tone: Tone
    shade: Shade = "background"


def unshaded(tone: Tone, shade: Shade) -> tuple[Tone, bool]:
    """Return a tone and whether to reverse it, for colours that cannot be blended."""
    return _TONES.get(shade, tone), shade.endswith("_word")


def shaded(line: Line, width: int, shade: Shade = "background") -> list[Shaded]:
    return [Shaded(text, tone, shade) for text, tone in fit(line, width)]


def code_parts(
    spans: Iterable[Span], marks: Sequence[range], shade: Shade, marked: Shade
) -> Iterator[Shaded]:
    """Yield terminal-safe code. Control characters are spelled out, so that none is hidden."""
    at = column = 0
    edges = [edge for mark in marks for edge in (mark.start, mark.stop)]
    for text, tone in spans:
        cuts = [at, *(edge for edge in edges if at < edge < at + len(text)), at + len(text)]
        for start, stop in pairwise(cuts):
            shown = _visible(text[start - at : stop - at], column)
            column += cell_len(shown)
            if any(start in mark for mark in marks):
                yield Shaded(shown, "plain" if tone == "dim" else tone, marked)
            else:
                yield Shaded(shown, tone, shade)
        at += len(text)


def _visible(text: str, column: int) -> str:
    if text.isprintable():
        return text
    text = _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], spelled_out(text))
    first, *others = text.split("\t")
    parts, column = [first], column + cell_len(first)
    for other in others:
        parts.append(" " * (_TAB - column % _TAB) + other)
        column += cell_len(parts[-1])
    return "".join(parts)


def folded(parts: Iterable[Shaded], width: int, shade: Shade) -> Iterator[list[Shaded]]:
    """Yield lines of exactly `width` cells, broken between tokens where they fit a line."""
    line: list[Shaded] = []
    room = width
    for part in parts:
        long = cell_len(part.text) > room
        words = re.findall(r"[^ ]+| ", part.text) if long else [part.text]
        for word in words:
            pieces = [word]
            if cell_len(word) > width:
                head = chop_cells(word[: 2 * room], room)[0] if room > 1 else ""
                pieces = [head, *chop_cells(word[len(head) :], width)]
            for piece in pieces:
                if (size := cell_len(piece)) > room:
                    yield [*line, Shaded(" " * room, "plain", shade)]
                    line, room = [], width
                line.append(part._replace(text=piece))
                room -= size
    yield [*line, Shaded(" " * room, "plain", shade)]

"""Styled text: spans, lines and paragraphs. All text is made terminal-safe, and none is markup."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from routedeck.core.text.terminal_safe import terminal_safe

Colour = Literal["plain", "strong", "dim", "accent", "info", "ok", "warn", "bad", "border"]
Tone = Colour | Literal["heading", "emphasis", "found"]
_WORDS = re.compile(r" *[^ ]+| +")


class Span(NamedTuple):
    text: str
    tone: Tone


Line = Sequence[Span]


class Paragraph(NamedTuple):
    """One line of any length. Wrapped lines are indented to the end of its `lead`."""

    body: Line
    lead: Line = ()
    exact: bool = False
    """Mark each wrap with ↪, for text in which line breaks matter."""


GAP = Paragraph([])


def span(text: object, tone: Tone = "plain") -> Span:
    """Return a terminal-safe span on one line."""
    safe = terminal_safe("" if text is None else str(text))
    return Span(safe.replace("\n", " ").replace("\t", " "), tone)


def paragraphs(text: str, tone: Tone = "plain", lead: Line = ()) -> list[Paragraph]:
    """Return a paragraph for each line. `lead` precedes the first; the rest are indented."""
    first, *rest = terminal_safe(text).expandtabs(4).split("\n")
    indent = [blank(width_of(lead))] if lead else []
    return [
        Paragraph([Span(first, tone)], lead),
        *(Paragraph([Span(line, tone)], indent) for line in rest),
    ]


def tagged(lines: list[Paragraph], code: str | None) -> list[Paragraph]:
    """Add a reason code after the text, as a dim tag that can be searched for."""
    *others, last = lines
    return [*others, last._replace(body=[*last.body, span(code and f" [{code}]", "dim")])]


def merged(spans: Iterable[Span]) -> list[Span]:
    """Join adjacent spans of the same tone, so that no line is broken between them."""
    by_tone = groupby(spans, attrgetter("tone"))
    return [Span("".join(part.text for part in same), tone) for tone, same in by_tone]


def split_lines(spans: Iterable[Span]) -> list[list[Span]]:
    lines: list[list[Span]] = [[]]
    for text, tone in merged(spans):
        first, *others = text.split("\n")
        lines[-1].append(Span(first, tone))
        lines += ([Span(other, tone)] for other in others)
    return lines


def blank(width: int) -> Span:
    return Span(" " * width, "plain")


def width_of(line: Line) -> int:
    return sum(cell_len(part.text) for part in line)


def joined(parts: Sequence[Span | None], separator: str = " · ") -> list[Span]:
    line: list[Span] = []
    for part in parts:
        if part and part.text:
            line += [Span(separator, "dim"), part] if line else [part]
    return line


def fit(line: Line, width: int, *, right: bool = False) -> list[Span]:
    """Pad the line to exactly `width`, or cut it with an ellipsis."""
    spare = width - width_of(line)
    if spare >= 0:
        return [blank(spare), *line] if right else [*line, blank(spare)]
    fitted: list[Span] = []
    for text, tone in line:
        if cell_len(text) >= width:
            return [*fitted, Span(set_cell_size(text, width - 1) + "…" if width else "", tone)]
        fitted.append(Span(text, tone))
        width -= cell_len(text)
    return fitted


def run_on_mark(paragraph: Paragraph) -> Span:
    return Span("↪".ljust(width_of(paragraph.lead)), "dim")


def wrap(paragraph: Paragraph, width: int) -> Iterator[list[Span]]:
    hang = width_of(paragraph.lead)
    if hang and hang + 2 > width:
        yield from wrap(Paragraph([*paragraph.lead, *paragraph.body]), width)
        return
    room = max(width - hang, 2)
    indent = run_on_mark(paragraph) if paragraph.exact and hang else blank(hang)
    line, used = list(paragraph.lead), 0
    for text, tone in paragraph.body:
        if used + (size := cell_len(text)) <= room:
            line.append(Span(text, tone))
            used += size
            continue
        held = ""
        for word in _WORDS.findall(text):
            for piece in chop_cells(word, room) if cell_len(word) > room else [word]:
                if used and used + cell_len(piece) > room:
                    yield [*line, Span(held, tone)]
                    line, held, used, piece = [indent], "", 0, piece.lstrip(" ")
                held += piece
                used += cell_len(piece)
        line.append(Span(held, tone))
    yield line

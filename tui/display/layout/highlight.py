"""Highlights a phrase in lines of text, even across line wraps."""

import re
from collections.abc import Sequence

from routedeck.core.views.query import MARKS, has_marks
from routedeck.tui.display.layout.text import Line, Span, merged

_WRAPPED = r"\n[ │↪]*+"


def pattern_for(phrase: str) -> re.Pattern[str] | None:
    """Return a pattern that matches the phrase both in source text and as it is drawn."""
    marks = "" if has_marks(phrase) else f"|[{MARKS}]"
    within, between = f"(?:{_WRAPPED}{marks})*+", rf"(?:[\s│↪]{marks})++"
    words = re.findall(r"[^\s│↪]+", phrase[:200])
    pattern = between.join(within.join(map(re.escape, word)) for word in words)
    return re.compile(pattern, re.IGNORECASE) if words else None


def marked(lines: Sequence[Line], pattern: re.Pattern[str]) -> tuple[Sequence[Line], list[int]]:
    """Return the lines with matches highlighted, and the line numbers where matches begin."""
    text = "\n".join("".join(part.text for part in line) for line in lines)
    marks = bytearray(len(text) + 1)
    for found in pattern.finditer(text):
        marks[found.start() : found.end()] = b"\2".ljust(len(found[0]), b"\1")
    toned, beginnings, at = list(lines), [], 0
    for number, line in enumerate(lines):
        own = marks[at : at + sum(len(part.text) for part in line)]
        at += len(own) + 1
        if any(own):
            toned[number] = _split(line, own)
            beginnings += [number] if 2 in own else []
    return toned, beginnings


def _split(line: Line, marks: bytearray) -> Line:
    characters = ((character, part.tone) for part in line for character in part.text)
    return merged(
        Span(character, "found" if mark else tone)
        for (character, tone), mark in zip(characters, marks, strict=True)
    )

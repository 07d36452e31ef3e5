"""Prints a change as the diff screen shows it, in the terminal's own colours."""

import sys
from collections.abc import Iterable

from routedeck.core.views.by_kind.changes import ChangeView
from routedeck.tui.display.diff.file_view import SIDE_BY_SIDE_FROM, FileView
from routedeck.tui.display.diff.outline import Outline
from routedeck.tui.display.diff.shading import Shaded, unshaded
from routedeck.tui.display.layout.text import Paragraph, Span, blank, span, width_of
from routedeck.tui.terminal import output

_LIST_WIDTH = 72


def print_change(change: ChangeView, width: int) -> None:
    outline = Outline(change)
    parts = (part for line in outline.summary() if width_of(line) for part in (*line, blank(2)))
    output.print_paragraphs([Paragraph(list(parts)[:-1])])
    if outline.files[1:]:
        output.print_lines(outline.entry(file, min(width, _LIST_WIDTH)) for file in outline.files)
    for file in outline.files:
        title = [Span("── ", "dim"), span(file.name, "strong"), blank(1)]
        output.print_lines([[], [*title, Span("─" * (width - width_of(title)), "dim")]])
        notes = outline.notes.get(file.name, ())
        view = FileView(file, notes, side_by_side=width >= SIDE_BY_SIDE_FROM)
        for index in range(len(view.rows)):
            print("\n".join(map(_rendered, view.draw(index, width))))


def _rendered(line: Iterable[Shaded]) -> str:
    parts = []
    for text, tone, shade in line:
        colour, reverse = unshaded(tone, shade)
        part = output.rendered([(text, colour if text.strip() or reverse else "plain")], sys.stdout)
        parts.append(f"\x1b[7m{part}\x1b[0m" if reverse and part != text else part)
    return "".join(parts).rstrip(" ")

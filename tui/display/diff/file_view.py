"""One file of a change as rows: its code, with findings and comments at their lines."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from routedeck.core.model.patches import FilePatch, PatchLine
from routedeck.tui.display.diff.notes import Note
from routedeck.tui.display.diff.shading import Shade, Shaded, code_parts, folded, shaded
from routedeck.tui.display.diff.syntax import Syntax
from routedeck.tui.display.diff.words import Pair, aligned, changed_words
from routedeck.tui.display.layout import highlight
from routedeck.tui.display.layout.text import Span, Tone, blank, span, wrap

SIDE_BY_SIDE_FROM = 140
_MAX_CACHED = 500
_STYLES: dict[str, tuple[Tone, Shade, Shade]] = {
    "+": ("ok", "added", "added_word"),
    "-": ("bad", "removed", "removed_word"),
    " ": ("dim", "background", "background"),
}


class CodeRow(NamedTuple):
    """Indexes into the file's lines. A row of one column has the same on both sides."""

    left: int | None
    right: int | None

    @property
    def main(self) -> int:
        return (self.left or 0) if self.right is None else self.right


DiffRow = CodeRow | Note | Span
"""A span is a remark on the whole file."""


class FileView:
    def __init__(
        self,
        file: FilePatch,
        notes: Sequence[Note],
        *,
        side_by_side: bool,
        sought: re.Pattern[str] | None = None,
    ) -> None:
        """What matches `sought` is highlighted."""
        self._sought = sought
        self.file, self._lines, self.side_by_side = file, file.lines, side_by_side
        # A new or a deleted file would leave one side empty.
        self._two_sides = side_by_side and len({line.sign for line in self._lines} - {"@"}) > 1
        self._syntax = Syntax(file.name, self._lines)
        self._partners: dict[int, int | None] = {}
        last = max((max(line.old, line.new) for line in self._lines), default=0)
        self._digits = max(len(str(last)), 2)
        self._drawn: dict[tuple[int, int], list[list[Shaded]]] = {}
        self.rows = self._with_notes(notes)

    @classmethod
    def empty(cls) -> "FileView":
        return cls(FilePatch(""), (), side_by_side=False)

    @property
    def first_row(self) -> int:
        """The row of the first changed line, or of a note before it."""
        rows = enumerate(self.rows)
        return next((at for at, row in rows if isinstance(row, Note) or self.starts_change(at)), 0)

    def line_at(self, index: int) -> PatchLine | None:
        """Return the line of code that a row shows, that a note follows or that a hunk begins."""
        for row in self.rows[index::-1]:
            if isinstance(row, CodeRow):
                is_heading = self._lines[row.main].sign == "@"
                return self._lines[min(row.main + is_heading, len(self._lines) - 1)]
        return None

    def row_of(self, note: Note) -> int | None:
        rows = enumerate(self.rows)
        return next(
            (at for at, row in rows if isinstance(row, Note) and row.about == note.about), None
        )

    def row_near(self, line: PatchLine) -> int:
        """Return the row that shows this line, or else the nearest line of the new file."""

        def distance(row: DiffRow) -> float:
            if not isinstance(row, CodeRow):
                return math.inf
            sides = [self._lines[at] for at in row if at is not None]
            return -1 if line in sides else abs(sides[-1].new - line.new) + (sides[-1].sign in "@-")

        return min(range(len(self.rows)), key=lambda at: distance(self.rows[at]), default=0)

    def starts_change(self, index: int) -> bool:
        def is_change(row: DiffRow) -> bool:
            return isinstance(row, CodeRow) and self._lines[row.main].sign in "+-"

        above = (self.rows[at] for at in reversed(range(index)))
        code = (row for row in above if isinstance(row, CodeRow))
        return is_change(self.rows[index]) and not is_change(next(code, blank(0)))

    def has_match(self, index: int) -> bool:
        row, sought = self.rows[index], self._sought
        lines = (
            (self._lines[at] for at in row if at is not None) if isinstance(row, CodeRow) else ()
        )
        return any(sought and line.sign != "@" and sought.search(line.text) for line in lines)

    def draw(self, index: int, width: int) -> list[list[Shaded]]:
        """Return a row's screen lines, each `width` wide. The first part is the gutter."""
        if (index, width) not in self._drawn:
            if len(self._drawn) > _MAX_CACHED:
                self._drawn.clear()
            self._drawn[index, width] = list(self._lay_out(self.rows[index], max(width, 30)))
        return self._drawn[index, width]

    def _lay_out(self, row: DiffRow, width: int) -> Iterator[list[Shaded]]:
        indent = (self._digits + 1) * (1 if self._two_sides else 2) if self._lines else 0
        gutter = Shaded(" " * indent, "dim")
        if isinstance(row, Note):
            lines = (line for text in row.paragraphs for line in wrap(text, width - indent))
            yield from ([gutter, *shaded(line, width - indent, "surface")] for line in lines)
        elif isinstance(row, Span):
            parts = folded([Shaded(*row)], width - indent, "background")
            yield from ([gutter, *line] for line in parts)
        elif (line := self._lines[row.main]).sign == "@":
            ranges, _, function = line.text[2:].partition("@@")
            heading = [span(f"@@{ranges}@@", "info"), span(function, "dim")]
            yield [gutter, *shaded(heading, width - indent)]
        elif self._two_sides:
            half = (width - 1) // 2
            widths = half, width - 1 - half
            left = self._side(row.left, widths[0], old=True, new=False)
            right = self._side(row.right, widths[1], old=False, new=True)
            for sides in zip_longest(left, right):
                one, other = (
                    side or self._filler(at, room)
                    for side, at, room in zip(sides, row, widths, strict=True)
                )
                yield [*one, Shaded("│", "border"), *other]
        else:
            yield from self._side(row.main, width, old=True, new=True)

    def _filler(self, index: int | None, width: int) -> list[Shaded]:
        shade = "background" if index is None else _STYLES[self._lines[index].sign][1]
        gutter = self._digits + 1
        return [Shaded(" " * gutter, "dim", shade), Shaded(" " * (width - gutter), "dim", shade)]

    def _side(
        self, index: int | None, width: int, *, old: bool, new: bool
    ) -> Iterator[list[Shaded]]:
        if index is None:
            return
        line = self._lines[index]
        tone, shade, marked = _STYLES[line.sign]
        numbers = [line.old if line.sign != "+" else ""] * old
        numbers += [line.new if line.sign != "-" else ""] * new
        gutter = "".join(f"{number:>{self._digits}} " for number in numbers)
        spans, marks = self._syntax.spans(index), self._marks(index)
        # A file's CRLF endings show only where they are the change.
        if line.text.endswith("\r") and not any(len(line.text) - 1 in mark for mark in marks):
            spans = [part for part in spans if part.text]
            spans[-1] = spans[-1]._replace(text=spans[-1].text[:-1])
        if self._sought:
            spans = list(highlight.marked([spans], self._sought)[0][0])
        parts = list(code_parts(spans, marks, shade, marked))
        if line.ends_without_newline:
            parts.append(Shaded("  (no newline at the end)", "dim", shade))
        lead = [Shaded(gutter, "dim", shade), Shaded(f"{line.sign} ", tone, shade)]
        for text in folded(parts, max(width - len(gutter) - 2, 2), shade):
            yield [*lead, *text]
            lead = [Shaded(" " * len(gutter), "dim", shade), Shaded("↪ ", "dim", shade)]

    def _marks(self, index: int) -> list[range]:
        lines = self._lines
        if lines[index].sign == " ":
            return []
        if index not in self._partners:
            start = stop = index
            while lines[start - 1].sign in "+-":
                start -= 1
            while stop < len(lines) and lines[stop].sign in "+-":
                stop += 1
            self._pair(range(start, stop))
        if (partner := self._partners[index]) is None:
            return []
        old, new = sorted((index, partner))
        return changed_words(lines[old].text, lines[new].text)[index == new]

    def _pair(self, block: Sequence[int]) -> list[Pair]:
        """Pair the removed and added lines of one block of changes."""
        olds, news = ([at for at in block if self._lines[at].sign == sign] for sign in "-+")
        texts = ([self._lines[at].text for at in side] for side in (olds, news))
        pairs = [
            (None if one is None else olds[one], None if other is None else news[other])
            for one, other in aligned(*texts)
        ]
        for pair in pairs:
            self._partners |= {at: other for at, other in (pair, pair[::-1]) if at is not None}
        return pairs

    def _code_rows(self) -> Iterator[CodeRow]:
        indexes = range(len(self._lines))
        for changed, block in groupby(indexes, lambda at: self._lines[at].sign in "+-"):
            if changed and self._two_sides:
                yield from map(CodeRow._make, self._pair(list(block)))
            else:
                yield from (CodeRow(at, at) for at in block)

    def _with_notes(self, notes: Sequence[Note]) -> list[DiffRow]:
        remarks = list(self.file.remarks)
        if self.file.left_out:
            who = "reviewers get only its name" if self._lines else "its content is not shown"
            remarks.append(f"{self.file.left_out}: {who}")
        rows: list[DiffRow] = [span(remark, "dim") for remark in remarks]
        below: dict[int | None, list[Note]] = {}
        for note in notes:
            at, is_exact = self._anchor(note)
            below.setdefault(at, []).append(note if is_exact else note.with_place())
        rows += below.pop(None, ())
        for row in self._code_rows():
            rows.append(row)
            if below:
                rows += (note for at in row if at is not None for note in below.pop(at, ()))
        return rows

    def _anchor(self, note: Note) -> tuple[int | None, bool]:
        """Return the line that a note follows, and whether that is the line which it names."""
        if not note.line:
            return None, True
        signs = "-" if note.removed else "+ "
        before = [
            at
            for at, line in enumerate(self._lines)
            if line.sign in signs and line.number <= note.line
        ]
        if not before:
            return None, False
        return before[-1], self._lines[before[-1]].number == note.line

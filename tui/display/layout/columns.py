"""Lays rows out in columns, giving up the least useful ones first when room is short."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from routedeck.core.model.sort_key import lineage
from routedeck.core.views.rows import Row
from routedeck.tui.display.layout.text import Line, Span, blank, fit, width_of

_GAP = 2
_DEEPEST_BRANCH = 6


@dataclass(frozen=True)
class Column:
    heading: str
    cell: Callable[[Any, int], Line]
    """From the row and the time."""
    least: int = 0
    """It is cut down to this width before any column is dropped; 0 is never cut."""
    most: int = 40
    fixed: int = 0
    """For figures: this wide whatever they are, so that nothing shifts as they change."""
    expendable: int = 0
    """In a narrow table the highest goes first; 0 stays."""
    fills: bool = False
    steady: bool = False
    """It keeps its least width however little it holds, as its cells change all the time."""
    tree: bool = False
    """Branches are drawn after the first two spans of its cells."""
    narrow: "Column | None" = None
    """Stands in for it in a table narrower than `needs`."""
    needs: int = 100
    shorten: Callable[[Line, int], Line] = lambda line, _width: line
    """For a cell whose end matters more than its start."""


def lay_out(
    columns: Sequence[Column],
    rows: Sequence[Row],
    now: int,
    width: int | None,
    *,
    headings: bool = False,
    following: Sequence[str] = (),
) -> list[list[Span]]:
    """Lines exactly `width` wide, or with None as wide as their content.

    `following` are the places after these rows, which tell whether a tree goes on.
    """
    if width is not None:
        columns = [one.narrow if one.narrow and width < one.needs else one for one in columns]
    cells: dict[Column, list[Line]] = {}
    for column in columns:
        lines = [column.cell(row, now) for row in rows]
        if column.tree:
            drawn = zip(lines, branches([*(row.place for row in rows), *following]), strict=False)
            lines = [[*line[:2], Span(branch, "dim"), *line[2:]] for line, branch in drawn]
        if column.fills or any(map(width_of, lines)):
            cells[column] = [[Span(column.heading, "dim")], *lines] if headings else lines
    sizes = {column: max(column.fixed, *map(width_of, lines), 0) for column, lines in cells.items()}
    if width is not None:
        sizes = _fitted(sizes, width)
    laid_out = []
    for number in range(len(rows) + headings):
        line: list[Span] = []
        for column, size in sizes.items():
            cell = column.shorten(cells[column][number], size)
            line += [*fit(cell, size, right=bool(column.fixed)), blank(_GAP)]
        laid_out.append(line[:-1] if width is None else fit(line[:-1], width))
    return laid_out


def branches(places: Sequence[str]) -> list[str]:
    """What stands before each name. A child whose parent was filtered out gets an arrow."""
    lineages = [lineage(place) for place in places]
    last_child = {parent: child for line in lineages for parent, child in pairwise(line)}
    drawn, detached = [], False
    for number, line in enumerate(lineages):
        if number and line[1:]:
            detached = line[-2] not in lineages[number - 1] or (detached and line[-2] not in places)
        goes_on = [last_child[parent] != child for parent, child in pairwise(line)]
        if not goes_on:
            drawn.append("")
        elif detached:
            drawn.append("↳ ")
        else:
            trunks = "".join("│ " if more else "  " for more in goes_on[-_DEEPEST_BRANCH:-1])
            drawn.append(trunks + ("├ " if goes_on[-1] else "└ "))
    return drawn


def _fitted(natural: dict[Column, int], width: int) -> dict[Column, int]:
    sizes = {
        column: column.least if column.steady else min(size, column.least or size)
        for column, size in natural.items()
    }

    def spare() -> int:
        return width - sum(sizes.values()) - _GAP * (len(sizes) - 1)

    for column in sorted(sizes, key=lambda column: -column.expendable):
        if column.expendable and spare() < 0:
            del sizes[column]
    while spare() < 0 and (cuttable := [one for one in sizes if one.least and sizes[one] > 1]):
        sizes[max(cuttable, key=sizes.__getitem__)] -= 1
    for column in sizes:
        if not column.fills:
            wanted = min(natural[column], column.most) - sizes[column]
            sizes[column] += max(0, min(wanted, spare() * 2 // 3 + 1, spare()))
    for column in sizes:
        if column.fills:
            sizes[column] = max(1, sizes[column] + spare())
    return sizes

"""Table layout. In a narrow terminal the least useful columns are dropped first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from routedeck.core.model.sort_key import lineage
from routedeck.core.views.rows import Row
from routedeck.tui.display.layout.text import Line, Span, blank, fit, width_of

_GAP = 2
_MAX_BRANCH_DEPTH = 6


@dataclass(frozen=True)
class Column:
    heading: str
    cell: Callable[[Any, int], Line]
    """Builds a cell from the row and the current time."""
    min_width: int = 0
    """It is cut down to this width before any column is dropped; 0 is never cut."""
    max_width: int = 40
    fixed: int = 0
    """For figures: this wide whatever they are, so that nothing shifts as they change."""
    drop_order: int = 0
    """In a narrow table the highest is dropped first; 0 is never dropped.

    One below 0 is dropped only if the table is still too wide with its `compact` columns shortened.
    """
    fills: bool = False
    steady: bool = False
    """Keep `min_width` even for short cells, because they change often."""
    tree: bool = False
    """Branches are drawn after the first two spans of its cells."""
    narrow: "Column | None" = None
    """Replaces it in a table narrower than `needs`."""
    needs: int = 100
    shorten: Callable[[Line, int], Line] = lambda line, _width: line
    """Shortens a cell whose end matters more than its start."""
    compact: bool = False
    """Its cells are shortened as far as they go before any column is cut."""


def lay_out(
    columns: Sequence[Column],
    rows: Sequence[Row],
    now: int,
    width: int | None,
    *,
    headings: bool = False,
    following: Sequence[str] = (),
) -> list[list[Span]]:
    """Return the table's lines, exactly `width` wide, or as wide as their content if None.

    `following` holds the sort keys after these rows, which show whether a tree continues.
    """
    if width is not None:
        columns = [col.narrow if col.narrow and width < col.needs else col for col in columns]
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
        shortest = {
            column: max((width_of(column.shorten(line, 0)) for line in lines), default=0)
            for column, lines in cells.items()
            if column.compact
        }
        sizes = _fit_widths(sizes, shortest, width)
    laid_out = []
    for number in range(len(rows) + headings):
        line: list[Span] = []
        for column, size in sizes.items():
            cell = column.shorten(cells[column][number], size)
            line += [*fit(cell, size, right=bool(column.fixed)), blank(_GAP)]
        laid_out.append(line[:-1] if width is None else fit(line[:-1], width))
    return laid_out


def branches(sort_keys: Sequence[str]) -> list[str]:
    """Return each row's tree prefix. A child whose parent is filtered out gets an arrow."""
    lineages = [lineage(key) for key in sort_keys]
    last_child = {parent: child for line in lineages for parent, child in pairwise(line)}
    drawn, detached = [], False
    for number, line in enumerate(lineages):
        if number and line[1:]:
            detached = line[-2] not in lineages[number - 1] or (
                detached and line[-2] not in sort_keys
            )
        continues = [last_child[parent] != child for parent, child in pairwise(line)]
        if not continues:
            drawn.append("")
        elif detached:
            drawn.append("↳ ")
        else:
            trunks = "".join("│ " if more else "  " for more in continues[-_MAX_BRANCH_DEPTH:-1])
            drawn.append(trunks + ("├ " if continues[-1] else "└ "))
    return drawn


def _fit_widths(
    natural: dict[Column, int], shortest: dict[Column, int], width: int
) -> dict[Column, int]:
    sizes = {
        column: column.min_width if column.steady else min(size, column.min_width or size)
        for column, size in natural.items()
    }

    def spare() -> int:
        return width - sum(sizes.values()) - _GAP * (len(sizes) - 1)

    for column in sorted(sizes, key=lambda column: -column.drop_order):
        if column.drop_order > 0 and spare() < 0:
            del sizes[column]
    for column in reversed(shortest):
        if column in sizes and spare() < 0:
            sizes[column] = min(sizes[column], shortest[column])
    for column in list(sizes):
        if column.drop_order < 0 and spare() < 0:
            del sizes[column]
    while spare() < 0 and (cuttable := [col for col in sizes if col.min_width and sizes[col] > 1]):
        sizes[max(cuttable, key=sizes.__getitem__)] -= 1
    for column in sizes:
        if not column.fills:
            wanted = min(natural[column], column.max_width) - sizes[column]
            sizes[column] += max(0, min(wanted, spare() * 2 // 3 + 1, spare()))
    for column in sizes:
        if column.fills:
            sizes[column] = max(1, sizes[column] + spare())
    return sizes

"""Prints rows: one in full, or many as a table that suits the terminal's width."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from routedeck.core.base.clock import now
from routedeck.core.views.by_kind.trials import TrialRow
from routedeck.core.views.rows import BatchRow, Kind, RaceRow, RequestRow, ReviewRow, Row, RunRow
from routedeck.core.views.views import Views
from routedeck.tui.display import details
from routedeck.tui.display.approvals import heading, how_to_answer, patterns, proposal
from routedeck.tui.display.batches import batch_lines
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.code import diff_lines
from routedeck.tui.display.layout.columns import Column, lay_out
from routedeck.tui.display.layout.text import (
    GAP,
    Line,
    Paragraph,
    Span,
    blank,
    fit,
    paragraphs,
    span,
    width_of,
)
from routedeck.tui.display.tables import COLUMNS, ID_COLUMN
from routedeck.tui.terminal import output
from routedeck.tui.terminal.findings import finding_lines, without_open_findings

_CHOICES = (
    Column("KEY", lambda row, _: [span(row.key, "accent")], max_width=sys.maxsize),
    Column("OWNER", lambda row, _: [span(row.owner)], min_width=17),
)
_BATCHES = (
    Column("  BATCH", lambda row, _: [glyphs.STATUS[row.status], span(f" {row.id}")]),
    Column("SOURCE", lambda row, _: [span(row.source != "local" and row.source, "info")]),
    Column("STATUS", lambda row, _: [span(row.status, glyphs.STATUS[row.status].tone)]),
    Column("TASKS", lambda row, _: [span(_completed(row), "dim")]),
    Column("WHEN", lambda row, at: [span(formats.moment(row.created_at, at), "dim")], fixed=6),
    Column(
        "BRIEF",
        lambda row, _: [span("forgotten" if row.forgotten else row.brief[:200], "dim")],
        min_width=12,
        fills=True,
    ),
)


def print_row(views: Views, row: Row) -> None:
    if isinstance(row, BatchRow):
        return output.print_paragraphs([Paragraph([span(row.id, "strong")]), *batch_lines(row)])
    if isinstance(row, TrialRow):
        from routedeck.tui.display.trials import trial_lines

        lines = trial_lines(row, output.width(sys.stdout) or 120)
        return output.print_paragraphs([*lines, *details.next_step(row.hint)])
    if isinstance(row, RaceRow):
        from routedeck.tui.terminal.races import print_race

        return print_race(views, row)
    if isinstance(row, RequestRow):
        return output.print_paragraphs(
            [*request_lines(row), *details.next_step(how_to_answer(row))]
        )
    detail = views.detail(row)
    if isinstance(row, ReviewRow) and (findings := finding_lines(views, row)):
        rest = without_open_findings(row)
        output.print_paragraphs(
            [Paragraph(details.title(row)), *details.describe(rest, detail, now())]
        )
        return output.print_lines([[], *findings])
    lines = [Paragraph(details.title(row)), *details.describe(row, detail, now())]
    if isinstance(row, RunRow):
        for name in ("prompt", "output"):
            if text := detail.texts.get(name):
                lines += [GAP, Paragraph([Span(name, "accent")]), *paragraphs(str(text))]
        if diff := detail.texts.get("diff"):
            lines += [GAP, Paragraph([Span("diff", "accent")]), *diff_lines(diff)]
        ending = details.outcome(row, detail)
        lines += [GAP, *ending] if details.own_checks(row, detail) else ending
        if row.source == "local" and (latest := views.latest_work(row.id)) and latest.id != row.id:
            lines += [GAP, *paragraphs("This is the work before its latest revision.", "warn")]
            lines += details.next_step(f"routedeck show {latest.id}")
    return output.print_paragraphs(lines)


def request_lines(row: RequestRow) -> list[Paragraph]:
    asked = details.statement(row) if row.kind == "attestation" else proposal(row)
    return [Paragraph(heading(row), [Span("! ", "warn")]), *asked, *patterns(row)]


def print_table(kind: Kind, rows: Sequence[Row], *, with_keys: bool = False) -> None:
    """Prints rows as a table. Ids are never cut, since the next command needs them."""
    first, *rest = COLUMNS[kind]
    if kind in ("runs", "reviews"):
        rest = [replace(column, fills=False, steady=False) for column in rest]
        columns = [replace(first, fills=True), ID_COLUMN, *rest]
    else:
        columns = [replace(first, min_width=0), *rest]
    if with_keys:
        columns = [*_CHOICES, *(column for column in columns if column.heading != "OWNER")]
    _print_columns(columns, rows)
    if any(getattr(row, "stand_in", False) for row in rows):
        output.remark("Scripted stand-in agents are among these.")


def print_batches(rows: Sequence[BatchRow]) -> None:
    _print_columns(_BATCHES, rows)


def _completed(row: BatchRow) -> str:
    return f"{sum(task.state == 'COMPLETED' for task in row.tasks)} of {len(row.tasks)} complete"


def _print_columns(columns: Sequence[Column], rows: Sequence[Row]) -> None:
    at, width = now(), output.width(sys.stdout)
    lines = lay_out(columns, rows, at, None, headings=True)
    if width is None or width_of(lines[0]) <= width:
        output.print_lines(lines)
    elif _least_width(columns, rows, at) <= width:
        output.print_lines(lay_out(columns, rows, at, width, headings=True))
    else:
        output.print_lines(_stacked(columns, rows, at, width))


def _least_width(columns: Sequence[Column], rows: Sequence[Row], at: int) -> int:
    """The smallest width at which the required columns are still readable."""
    total = -2
    for column in columns:
        size = width_of(lay_out([column], rows, at, None, headings=True)[0])
        if size and not column.drop_order:
            total += min(size, column.min_width or size) + 2
    return total


def _stacked(columns: Sequence[Column], rows: Sequence[Row], at: int, width: int) -> Iterator[Line]:
    """Lays out each row for a narrow terminal: its first column, then its main cells below."""
    first, *rest = columns
    names = lay_out([first], rows, at, width if first.min_width else None)
    kept = [column for column in rest if column.drop_order <= 1]
    for row, name in zip(rows, names, strict=True):
        yield name
        line: list[Span] = []
        for column in kept:
            cell = column.cell(row, at)
            if not (size := width_of(cell)):
                continue
            if line and width_of(line) + 2 + size > width:
                yield line
                line = []
            room = min(size, width - 2) if column.min_width else size
            line += [blank(2), *fit(column.shorten(cell, room), room)]
        yield line

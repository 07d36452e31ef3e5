"""Formats a trial: its progress, each task's results, and the totals of routes and reviewers."""

from collections.abc import Iterator, Sequence

from routedeck.core.model.records.trials import SKIPPED_BECAUSE
from routedeck.core.routing.statistics import rate
from routedeck.core.views.by_kind.trials import AttemptState, TrialRow
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.fields import field, listed
from routedeck.tui.display.layout.text import (
    GAP,
    Line,
    Paragraph,
    Span,
    blank,
    fit,
    joined,
    paragraphs,
    span,
    width_of,
)
from routedeck.tui.display.scores import interval_text

_MARKS: dict[AttemptState, Span] = {
    "solved": Span("✓ solved", "ok"),
    "failed": Span("✗ failed", "bad"),
    "unavailable": Span("▲ not run", "warn"),
    "pending": Span("·", "dim"),
    "working": Span("● working", "accent"),
    "limited": Span("▲ at a limit", "warn"),
    "judging": Span("● judging", "accent"),
}
_BAR = 20


def progress_text(row: TrialRow) -> str:
    tasks = len(row.tasks)
    skipped = sum(row.skipped.values())
    return listed(
        f"{tasks} of {row.commits} tasks" if tasks < row.commits else formats.plural(tasks, "task"),
        skipped and f"{formats.plural(skipped, 'commit')} skipped",
        tasks and f"{row.attempts_done} of {tasks * len(row.routes)} attempts done",
        formats.cost(row.usage),
    )


def trial_lines(row: TrialRow, width: int) -> list[Paragraph]:
    mark = glyphs.STATUS[row.status]
    state = span(f"{mark.text} {row.status}", mark.tone)
    lines = [Paragraph(joined([span(row.id, "strong"), state, span(progress_text(row), "dim")]))]
    if row.status == "working":
        done, rest = formats.bar(row.attempts_done / (row.commits * len(row.routes)), _BAR)
        lines.append(Paragraph([Span(done, "accent"), Span(rest, "dim")]))
    if row.tasks:
        for table in (_routes(row), _reviewers(row), _tasks(row)):
            rows = list(table)
            lines += [GAP, *_aligned(rows, width)] if rows[1:] else []
    skipped = (f"{count} {SKIPPED_BECAUSE[why]}" for why, count in row.skipped.items())
    lines += [GAP, *field("judged by", "; ".join(row.checks), "dim")]
    lines += field("skipped", row.tasks and ", ".join(skipped), "dim")
    for route, why in _first_outages(row).items():
        lines += field("not run", f"{route}: {why}", "warn")
    for one in row.reviewers:
        if one.missing and row.can_continue:
            lines += field(
                "not run", f"{one.route}: {formats.plural(one.missing, 'review')}", "warn"
            )
    if row.forgotten:
        lines += paragraphs("Its text was forgotten.", "dim")
    return lines + (paragraphs(row.message, "warn") if row.message else [])


def ended_attempts(row: TrialRow) -> Iterator[tuple[str, Paragraph]]:
    """A line for each attempt that has a result, with a key that stays the same."""
    for task in row.tasks:
        for one in task.results:
            if one.state in ("solved", "failed", "unavailable"):
                about = span(f"{task.commit[:8]} {task.subject[:50]}", "dim")
                line = joined([_MARKS[one.state], span(one.route), about])
                yield f"{task.commit} {one.route} {one.run}", Paragraph(line)


def summary_line(row: TrialRow, at: int) -> Paragraph:
    mark = glyphs.STATUS[row.status]
    results = ", ".join(f"{one.route} {one.solved}/{one.tasks}" for one in row.routes if one.tasks)
    about = listed(formats.moment(row.created_at, at), formats.short_path(row.cwd))
    state = span(f"{mark.text} {row.status}", mark.tone)
    return Paragraph(joined([span(row.id, "strong"), state, span(results), span(about, "dim")]))


def _routes(row: TrialRow) -> Iterator[Sequence[Line]]:
    yield _headings("ROUTE", "SOLVED", "COST")
    for one in row.routes:
        yield (
            [span(one.route, "strong")],
            _share(one.solved, one.tasks),
            [span(formats.cost(one.usage), "dim")],
        )


def _reviewers(row: TrialRow) -> Iterator[Sequence[Line]]:
    yield _headings("REVIEWER", "BROKEN ONES CAUGHT", "GOOD ONES REJECTED")
    for one in row.reviewers:
        shares = _share(one.caught, one.broken), _share(one.rejected, one.good)
        yield [span(one.route, "strong")], *shares


def _tasks(row: TrialRow) -> Iterator[Sequence[Line]]:
    yield _headings("COMMIT", *(result.route for result in row.tasks[0].results), "TASK")
    for task in row.tasks:
        marks = ([_MARKS[result.state]] for result in task.results)
        yield [span(task.commit[:8], "dim")], *marks, [span(task.subject)]


def _share(count: int, of: int) -> Line:
    if (found := rate(count, of)) is None:
        return [Span("–", "dim")]
    interval = "too few to tell" if found.too_few else interval_text(found)
    return [span(f"{count} of {of}"), span(f" ({interval})", "dim")]


def _first_outages(row: TrialRow) -> dict[str, str]:
    results = [result for task in reversed(row.tasks) for result in task.results]
    return {one.route: one.why for one in results if one.state == "unavailable" and one.why}


def _headings(*names: str) -> list[Line]:
    return [[span(name, "dim")] for name in names]


def _aligned(rows: Sequence[Sequence[Line]], width: int) -> Iterator[Paragraph]:
    """The last column is cut to what is left of the width."""
    sizes = [max(map(width_of, column)) for column in zip(*rows, strict=True)][:-1]
    room = max(width - sum(sizes) - 2 * len(sizes), 12)
    for *cells, last in rows:
        padded = (fit(cell, size) for cell, size in zip(cells, sizes, strict=True))
        line = [part for cell in padded for part in (*cell, blank(2))]
        yield Paragraph([*line, *fit(last, min(room, width_of(last)))])

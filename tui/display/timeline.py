"""Draws when each run waited and worked, as bars on one time axis."""

from collections.abc import Sequence

from routedeck.core.model.records.status import ACTIVE
from routedeck.core.views.rows import Row, RunRow
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.text import Line, Span, blank, fit

_MINUTE, _HOUR, _DAY = 60_000, 3_600_000, 86_400_000
# The possible durations of one cell. They are few, so that the scale seldom changes.
_STEPS = [100, 200, 400, *(1000 * count for count in (1, 2, 3, 4, 6, 10, 20, 30))]
_STEPS += [_MINUTE * count for count in (1, 2, 3, 4, 6, 10, 20, 30)]
_STEPS += [_HOUR * count for count in (1, 2, 3, 4, 6, 12)]
_TICKS = [unit * count for unit in (1000, _MINUTE) for count in (1, 2, 5, 10, 15, 30)]
_TICKS += [_HOUR * count for count in (1, 2, 3, 6, 12)]
_LABEL_WIDTH = 11


def beside_timeline(lines: Sequence[Line], rows: Sequence[Row], now: int, width: int) -> list[Line]:
    """Append a timeline bar to each row's line. `lines` may start with a heading."""
    heading, bars = _timeline([row for row in rows if isinstance(row, RunRow)], now, width - 2)
    beside = [heading, *bars][-len(lines) :]
    return [
        [*line, blank(2), *fit(bar, width - 2)] for line, bar in zip(lines, beside, strict=True)
    ]


def _timeline(rows: Sequence[RunRow], now: int, width: int) -> tuple[Line, list[Line]]:
    """Return the axis, and a bar for each row."""
    spans = [_span(row, now) for row in rows]
    known = [times for times in spans if times]
    if not known or width < 4:
        return [], [[] for _ in rows]
    first, last = min(times[0] for times in known), max(times[2] for times in known)
    min_ms = (last - first) / (width - 2)
    step = next((ms for ms in _STEPS if ms >= min_ms), None) or _DAY * (int(min_ms) // _DAY + 1)
    start = first - first % step

    def bar(row: RunRow, began: int, turn: int, ended: int) -> Line:
        began, turn, ended = ((moment - start) // step for moment in (began, turn, ended))
        if row.status == "queued":
            return [blank(began), Span("╌" * (ended - began + 1), "dim")]
        working = Span("━" * (ended - turn + 1), glyphs.STATUS[row.status].tone)
        return [blank(began), Span("╌" * (turn - began), "dim"), working]

    bars = [bar(row, *span) if span else [] for row, span in zip(rows, spans, strict=True)]
    return axis(start, step, width), bars


def axis(start: int, step_ms: float, width: int) -> Line:
    """Return an axis with ticks at round times. `step_ms` is the duration of one cell."""
    min_ms = step_ms * _LABEL_WIDTH
    every = next((ms for ms in _TICKS if ms >= min_ms), None) or _DAY * (int(min_ms) // _DAY + 1)
    pattern = "%H:%M" if step_ms * width <= _DAY + 1 else "%a %H:%M"
    pattern = "%T" if every < _MINUTE else "%b %d" if every >= _DAY else pattern
    first = start + -formats.on_the_clock(start) % min(every, _DAY)
    drawn = ""
    for tick in range(first, start + int(step_ms * width), every):
        label = f"╷{formats.formatted(pattern, tick)}"
        if (cell := int((tick - start) / step_ms)) + len(label) <= width:
            drawn = drawn.ljust(cell) + label
    return [Span(drawn, "dim")]


def _span(row: RunRow, now: int) -> tuple[int, int, int] | None:
    """Return the times of a run's creation, its latest turn's start, and its end."""
    if not (began := row.created_at or row.started_at):
        return None
    running = row.status in ACTIVE and row.state != "PLANNED"
    ended = max(began, now if running else row.finished_at or row.heard_at or began)
    return began, min(max(row.started_at or 0, began), ended), ended

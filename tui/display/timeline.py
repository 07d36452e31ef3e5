"""When each run waited and worked, as bars on one axis."""

from collections.abc import Sequence

from routedeck.core.model.status import ACTIVE
from routedeck.core.views.rows import Row, RunRow
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.text import Line, Span, blank, fit

_MINUTE, _HOUR, _DAY = 60_000, 3_600_000, 86_400_000
# What one cell stands for. With few steps, the picture seldom has to be drawn anew.
_STEPS = [100, 200, 400, *(1000 * count for count in (1, 2, 3, 4, 6, 10, 20, 30))]
_STEPS += [_MINUTE * count for count in (1, 2, 3, 4, 6, 10, 20, 30)]
_STEPS += [_HOUR * count for count in (1, 2, 3, 4, 6, 12)]
_TICKS = [unit * count for unit in (1000, _MINUTE) for count in (1, 2, 5, 10, 15, 30)]
_TICKS += [_HOUR * count for count in (1, 2, 3, 6, 12)]
_LABEL_WIDTH = 11


def beside_timeline(lines: Sequence[Line], rows: Sequence[Row], now: int, width: int) -> list[Line]:
    """`lines` are those of the rows, perhaps below a heading."""
    heading, bars = _timeline([row for row in rows if isinstance(row, RunRow)], now, width - 2)
    beside = [heading, *bars][-len(lines) :]
    return [
        [*line, blank(2), *fit(bar, width - 2)] for line, bar in zip(lines, beside, strict=True)
    ]


def _timeline(rows: Sequence[RunRow], now: int, width: int) -> tuple[Line, list[Line]]:
    """The axis, and a bar for each row."""
    spans = [_span(row, now) for row in rows]
    known = [one for one in spans if one]
    if not known or width < 4:
        return [], [[] for _ in rows]
    first, last = min(one[0] for one in known), max(one[2] for one in known)
    least = (last - first) / (width - 2)
    step = next((one for one in _STEPS if one >= least), None) or _DAY * (int(least) // _DAY + 1)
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
    """Ticks at round times. `step_ms` is the time of one cell."""
    least = step_ms * _LABEL_WIDTH
    every = next((one for one in _TICKS if one >= least), None) or _DAY * (int(least) // _DAY + 1)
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
    """Its creation, the start of its latest turn, and its end."""
    if not (began := row.created_at or row.started_at):
        return None
    running = row.status in ACTIVE and row.state != "PLANNED"
    ended = max(began, now if running else row.finished_at or row.heard_at or began)
    return began, min(max(row.started_at or 0, began), ended), ended

"""Tokens and cost over time, as a chart for each route."""

import math
from collections.abc import Iterator, Sequence

from routedeck.core.views.spending import RouteSpending
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.blocks import LazyBlock, abreast
from routedeck.tui.display.layout.text import Line, Span, Tone, blank, joined, span
from routedeck.tui.display.timeline import axis

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_GUTTER = 7
_TALLEST = 8


class RouteChart(LazyBlock):
    """All routes are drawn to the same `peaks`, so that their bars compare."""

    def __init__(
        self,
        route: str,
        spending: RouteSpending,
        peaks: tuple[float, float],
        since: int,
        step_ms: int,
        room: int,
    ) -> None:
        """`room` is the number of lines that its bars may take."""
        self._route, self._spending, self._peaks = route, spending, peaks
        self._since, self._step_ms, self._room = since, step_ms, room

    def lay_out(self, width: int) -> Iterator[Line]:
        spending, (most_tokens, most_cost) = self._spending, self._peaks
        yield joined([span(self._route, "strong"), *totals([spending])])
        charts: list[tuple[Sequence[float], float, str, Tone]] = [
            (spending.tokens, most_tokens, formats.count(round(most_tokens)), "accent")
        ]
        if any(spending.cost_usd):
            charts.append((spending.cost_usd, most_cost, formats.dollars(most_cost), "warn"))
        steps = len(spending.tokens)
        beside = bool(most_cost) and width >= 2 * (steps + _GUTTER + 2)
        each = width // (1 + beside) - beside
        cells = max(steps, each - _GUTTER - 1)
        height = min(max(self._room // (2 if most_cost and not beside else 1), 1), _TALLEST)
        drawn = [list(_chart(*chart, cells, height)) for chart in charts]
        foot = [blank(_GUTTER + 1), *axis(self._since, self._step_ms * steps / cells, cells)]
        if beside:
            yield from abreast([[*one, foot] for one in drawn], [each] * len(drawn), blank(2))
        else:
            yield from (*(line for one in drawn for line in one), foot)
        yield []


def _chart(
    values: Sequence[float], peak: float, label: str, tone: Tone, cells: int, height: int
) -> Iterator[Line]:
    stretched = (values[cell * len(values) // cells] for cell in range(cells))
    levels = [math.ceil(value / peak * height * 8) for value in stretched]
    for row in reversed(range(height)):
        bars = (_EIGHTHS[min(max(level - row * 8, 0), 8)] for level in levels)
        scale = label if row == height - 1 else ""
        yield [Span(f"{scale:>{_GUTTER}}│", "dim"), Span("".join(bars), tone)]


def totals(routes: Sequence[RouteSpending]) -> list[Span]:
    cost = sum(sum(one.cost_usd) for one in routes)
    unpriced = sum(one.unpriced_tokens for one in routes)
    covered = sum(one.subscription_tokens for one in routes)
    return [
        Span(f"{formats.count(sum(sum(one.tokens) for one in routes))} tokens", "accent"),
        Span(formats.dollars(cost) if cost else "", "warn"),
        Span(f"{formats.count(unpriced)} unpriced" if unpriced else "", "dim"),
        Span(f"{formats.count(covered)} on a subscription" if covered else "", "dim"),
    ]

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
_MAX_HEIGHT = 8


class RouteChart(LazyBlock):
    """One route's chart. All routes share the same `peaks`, so that their bars compare."""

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
        spending, (max_tokens, max_cost) = self._spending, self._peaks
        yield joined([span(self._route, "strong"), *totals([spending])])
        charts: list[tuple[Sequence[float], float, str, Tone]] = [
            (spending.tokens, max_tokens, formats.count(round(max_tokens)), "accent")
        ]
        if any(spending.cost_usd):
            charts.append((spending.cost_usd, max_cost, formats.dollars(max_cost), "warn"))
        steps = len(spending.tokens)
        beside = bool(max_cost) and width >= 2 * (steps + _GUTTER + 2)
        each = width // (1 + beside) - beside
        cells = max(steps, each - _GUTTER - 1)
        height = min(max(self._room // (2 if max_cost and not beside else 1), 1), _MAX_HEIGHT)
        drawn = [list(_chart(*chart, cells, height)) for chart in charts]
        foot = [blank(_GUTTER + 1), *axis(self._since, self._step_ms * steps / cells, cells)]
        if beside:
            yield from abreast([[*lines, foot] for lines in drawn], [each] * len(drawn), blank(2))
        else:
            yield from (*(line for lines in drawn for line in lines), foot)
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
    cost = sum(sum(route.cost_usd) for route in routes)
    unpriced = sum(route.unpriced_tokens for route in routes)
    covered = sum(route.subscription_tokens for route in routes)
    return [
        Span(f"{formats.count(sum(sum(route.tokens) for route in routes))} tokens", "accent"),
        Span(formats.dollars(cost) if cost else "", "warn"),
        Span(f"{formats.count(unpriced)} unpriced" if unpriced else "", "dim"),
        Span(f"{formats.count(covered)} on a subscription" if covered else "", "dim"),
    ]

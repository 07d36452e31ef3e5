"""Tokens and cost, as a chart for each route and as a table of totals."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from routedeck.core.views.spending import Share, Spent
from routedeck.core.views.usage_report import UsageReport
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.blocks import LazyBlock, abreast
from routedeck.tui.display.layout.text import Line, Span, Tone, blank, fit, joined, span, width_of
from routedeck.tui.display.timeline import axis

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_GUTTER = 7
_MAX_HEIGHT = 8


@dataclass
class RouteSpending:
    tokens: list[int]
    cost_usd: list[float]
    """Both hold one figure for each step of time."""
    total: Spent


def by_route(shares: Iterable[Share], steps: int) -> dict[str, RouteSpending]:
    routes: dict[str, RouteSpending] = {}
    for share in shares:
        if 0 <= share.step < steps:
            empty = RouteSpending([0] * steps, [0.0] * steps, Spent())
            route = routes.setdefault(share.route, empty)
            route.tokens[share.step] += share.spent.tokens
            route.cost_usd[share.step] += share.spent.cost_usd or 0
            route.total.add(share.spent)
    return routes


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
        yield joined([span(self._route, "strong"), *totals(spending.total)])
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
    levels = [math.ceil(value / (peak or 1) * height * 8) for value in stretched]
    for row in reversed(range(height)):
        bars = (_EIGHTHS[min(max(level - row * 8, 0), 8)] for level in levels)
        scale = label if row == height - 1 else ""
        yield [Span(f"{scale:>{_GUTTER}}│", "dim"), Span("".join(bars), tone)]


def totals(spent: Spent) -> list[Span]:
    return [
        Span(f"{formats.count(spent.tokens)} tokens" if spent.tokens else "", "accent"),
        Span(formats.dollars(spent.cost_usd) if spent.cost_usd else "", "warn"),
        *_without_price(spent),
    ]


def usage_table(report: UsageReport) -> Iterator[Line]:
    """Yield a heading, a line for each group, and the total."""
    rows = [(Span(report.by, "dim"), Span("tokens", "dim"), Span("cost", "dim"), list[Span]())]
    for group in report.groups:
        name = formats.short_path(group.name or "") if report.by == "project" else group.name
        name = name if group.name else "no project"
        rows.append(_row(span(f"{name} on {group.host}" if group.host else name), group.spent))
    rows.append(_row(Span("total", "strong"), report.total))
    names, counts, costs = (max(width_of([row[:3][n]]) for row in rows) for n in range(3))
    for label, tokens, cost, notes in rows:
        figures = *fit([tokens], counts + 2, right=True), *fit([cost], costs + 2, right=True)
        yield [*fit([label], names), *figures, blank(2), *notes]


def _row(label: Span, spent: Spent) -> tuple[Span, Span, Span, list[Span]]:
    if spent.cost_usd is None:
        cost = "subscription" if spent.cost_is_complete else "unknown"
    else:
        cost = formats.dollars(spent.cost_usd) + ("" if spent.cost_is_complete else "+")
    tokens = f"{spent.tokens:,}{'+' if spent.unreported_runs else ''}"
    return label, Span(tokens, "accent"), Span(cost, "warn"), joined(_without_price(spent))


def _without_price(spent: Spent) -> list[Span]:
    parts = (
        (spent.unpriced_tokens, formats.count, "of unknown cost"),
        (spent.subscription_tokens, formats.count, "on a subscription"),
        (spent.unreported_runs, partial(formats.plural, noun="run"), "not fully reported"),
    )
    return [Span(f"{shown(count)} {what}", "dim") for count, shown, what in parts if count]

"""Tokens and cost over time, route by route."""

from functools import partial

from routedeck.core.base.clock import HOUR_MS, now
from routedeck.core.base.errors import Problem
from routedeck.core.views.spending import Spent
from routedeck.tui.console.background import Tell, run_in_thread
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.pages.page import TabbedPage
from routedeck.tui.display.details import problem_notes
from routedeck.tui.display.layout.formats import on_the_clock
from routedeck.tui.display.layout.text import GAP, Paragraph, Span, joined, paragraphs
from routedeck.tui.display.usage import RouteChart, RouteSpending, by_route, totals
from routedeck.tui.services.context import ReadOnlyContext
from routedeck.tui.services.totals import spending

# The length of a step in words and in milliseconds, and how many there are.
_SPANS = {
    "1 hour": ("a minute", HOUR_MS // 60, 60),
    "24 hours": ("half an hour", HOUR_MS // 2, 48),
    "7 days": ("3 hours", 3 * HOUR_MS, 56),
    "30 days": ("12 hours", 12 * HOUR_MS, 60),
}
_REFRESH_SECONDS = 5


class UsagePage(TabbedPage):
    def __init__(self, console: ConsoleHost) -> None:
        super().__init__("Usage", list(_SPANS))
        self._host, self.tab = console, "24 hours"
        self._asked: dict[str | None, object] = {}
        self._parts: dict[str | None, dict[str, RouteSpending]] = {}
        """What each host has reported for this tab. None is this machine."""
        self._tabs_shown = 0
        self._charted: tuple[int, dict[str, RouteSpending]] | None = None

    def on_mount(self) -> None:
        self.set_interval(_REFRESH_SECONDS, self._read)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def show_tab(self) -> None:
        self._charted, self._asked, self._parts = None, {}, {}
        self._tabs_shown += 1
        self.body.show(paragraphs("Reading the journal…", "dim"))
        self._read()

    def _read(self) -> None:
        _, step, steps = _SPANS[self.tab]
        at = now()
        since = at - on_the_clock(at) % step - (steps - 1) * step
        versions = self._host.views.rows_version()
        for host in (None, *(one.name for one in self._host.hosts.statuses if one.access)):
            own = [f"@{host}"] if host else ["local", *self._host.views.external]
            asked = self.tab, since, [versions[name] for name in own]
            if asked != self._asked.get(host):
                self._asked[host] = asked
                run_in_thread(
                    self._host,
                    partial(_spending, self._host.on(host).context, since, step, steps),
                    on_done=partial(self._show, host, self.tab, since),
                    on_problem=partial(self._failed, host),
                )

    def _show(self, host: str | None, tab: str, since: int, part: dict[str, RouteSpending]) -> None:
        if tab != self.tab or not self.is_active or (self._charted and since < self._charted[0]):
            return
        earlier = self._parts if self._charted and self._charted[0] == since else {}
        self._parts = earlier | {host: part}
        named = (
            (f"{route} on {name}" if name else route, spent)
            for name, routes in self._parts.items()
            for route, spent in routes.items()
        )
        routes = dict(sorted(named, key=lambda item: -sum(item[1].tokens)))
        just_begun = routes and not any(any(route.tokens[:-2]) for route in routes.values())
        if just_begun and self._tabs_shown == 1 and not (self._charted or self._host.views.hosts):
            self.choose("1 hour")
        else:
            self._charted = since, routes
            self._draw()

    def _failed(self, host: str | None, problem: Problem) -> None:
        if host is None:
            self.body.show(problem_notes(problem))

    def _left_out(self) -> list[Paragraph]:
        missing = ", ".join(name for name in self._host.views.hosts if name not in self._parts)
        return paragraphs(f"Not counted, for lack of an answer: {missing}.", "warn") * bool(missing)

    def _draw(self) -> None:
        if not self._charted:
            return
        (since, routes), (each, step, _) = self._charted, _SPANS[self.tab]
        if not routes:
            nothing = paragraphs(f"No route reported usage in the last {self.tab}.", "dim")
            self.body.show([*nothing, *self._left_out()])
            return
        spent = list(routes.values())
        max_tokens = max(max(route.tokens) for route in spent)
        peaks = max_tokens, max(max(route.cost_usd) for route in spent)
        total = Spent()
        for route in spent:
            total.add(route.total)
        scale = Span(f"one bar is {each}", "dim")
        room = (self.body.size.height - 2) // len(routes) - 3
        charts = [RouteChart(*route, peaks, since, step, room) for route in routes.items()]
        self.body.show(
            [Paragraph(joined([*totals(total), scale])), *self._left_out(), GAP, *charts]
        )


def _spending(
    context: ReadOnlyContext, since: int, step: int, steps: int, _tell: Tell
) -> dict[str, RouteSpending]:
    return by_route(spending(context, [since + n * step for n in range(steps)]), steps)

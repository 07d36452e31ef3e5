"""Tokens and cost over time, route by route."""

from routedeck.core.base.clock import HOUR_MS, now
from routedeck.core.views.spending import RouteSpending, spending_by_route
from routedeck.tui.console.background import run_in_thread
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.pages.page import TabbedPage
from routedeck.tui.display.details import problem_notes
from routedeck.tui.display.layout.formats import on_the_clock
from routedeck.tui.display.layout.text import GAP, Paragraph, Span, joined, paragraphs
from routedeck.tui.display.usage import RouteChart, totals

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
        self._asked: object = None
        self._tabs_shown = 0
        self._charted: tuple[int, dict[str, RouteSpending]] | None = None

    def on_mount(self) -> None:
        self.set_interval(_REFRESH_SECONDS, self._read)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def show_tab(self) -> None:
        self._charted, self._asked = None, None
        self._tabs_shown += 1
        self.body.show(paragraphs("Reading the journal…", "dim"))
        self._read()

    def _read(self) -> None:
        _, step, steps = _SPANS[self.tab]
        at = now()
        since = at - on_the_clock(at) % step - (steps - 1) * step
        asked = self.tab, since, self._host.views.rows_version()["local"]
        if asked == self._asked:
            return
        self._asked, context = asked, self._host.context

        def show(routes: dict[str, RouteSpending]) -> None:
            if asked[0] != self.tab or not self.is_active:
                return
            just_begun = routes and not any(any(route.tokens[:-2]) for route in routes.values())
            if just_begun and self._tabs_shown == 1 and not self._charted:
                self.choose("1 hour")
            else:
                self._charted = since, routes
                self._draw()

        run_in_thread(
            self._host,
            lambda _: spending_by_route(context.open_journal(), since, step, steps),
            on_done=show,
            on_problem=lambda problem: self.body.show(problem_notes(problem)),
        )

    def _draw(self) -> None:
        if not self._charted:
            return
        (since, routes), (each, step, _) = self._charted, _SPANS[self.tab]
        if not routes:
            self.body.show(paragraphs(f"No route reported usage in the last {self.tab}.", "dim"))
            return
        spent = list(routes.values())
        max_tokens = max(max(route.tokens) for route in spent)
        peaks = max_tokens, max(max(route.cost_usd) for route in spent)
        scale = Span(f"one bar is {each}", "dim")
        room = (self.body.size.height - 2) // len(routes) - 3
        charts = [RouteChart(*route, peaks, since, step, room) for route in routes.items()]
        self.body.show([Paragraph(joined([*totals(spent), scale])), GAP, *charts])

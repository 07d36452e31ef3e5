"""Shows what happened since the operator last looked, in lines that take no key and no focus."""

from functools import partial

from routedeck.core.base.clock import clock_time, now
from routedeck.core.model.events import Event
from routedeck.core.views.events.decide import MAX_ENDINGS
from routedeck.core.views.spending import Spent
from routedeck.tui.console.background import Tell, run_in_thread
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.state.last_look import read_last_look, save_last_look
from routedeck.tui.console.widgets.bars import Bar, Button, Sides, key_hint
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.text import Span, fit, joined, span
from routedeck.tui.display.notifications import OUTCOMES, HostEvent, counts, event_line
from routedeck.tui.services.context import ReadOnlyContext

_AWAY_MS = 30 * 60_000
_SAVE_MS = 5000
_MAX_LINES = 6


class Recap:
    """Looking means opening the console, a key or a click. A console that is left open is not."""

    def __init__(self, console: ConsoleHost, bar: Bar, opened_at: int) -> None:
        self._console, self._bar = console, bar
        self._path = console.context.home.last_look
        self._looked_at, self._saved_at = opened_at, 0
        self._items: list[HostEvent] = []
        self._start(read_last_look(self._path), opened_at)

    def _start(self, marks: dict[str, int], until: int) -> None:
        self._marks, self._until = marks, until
        self._asked: set[str] = set()
        self._answered: set[str] = set()
        self._items, self._spent, self._since, self._cut = [], Spent(), until, False
        self._dismissed = False

    @property
    def has_items(self) -> bool:
        return bool(self._items)

    @property
    def is_read(self) -> bool:
        return self._console.views.local.name in self._answered

    @property
    def is_shown(self) -> bool:
        return self.has_items and not self._dismissed

    def looked(self) -> None:
        before, self._looked_at = self._looked_at, now()
        if self._looked_at - before > _AWAY_MS:
            self._start(self._marks | dict.fromkeys(self._answered, before), self._looked_at)
            self.draw()

    def tick(self) -> None:
        """Ask each source as soon as it can answer. One that never does keeps its old mark."""
        console, views = self._console, self._console.views
        ready = [views.local.name]
        ready += (name for name, one in views.external.items() if one.found and not one.pending)
        ready += (f"@{one.name}" for one in console.hosts.statuses if one.state == "connected")
        for name in set(ready) - self._asked:
            self._asked.add(name)
            if (since := self._marks.get(name, self._marks.get(views.local.name))) is None:
                self._answered.add(name)
                continue
            host = name[1:] if name.startswith("@") else None
            run_in_thread(
                console,
                partial(_read, console.on(host).context, since, None if host else name),
                on_done=partial(self._take, self._answered, name, host, since),
                on_problem=lambda problem: console.warn(problem.message),
            )
        if now() - self._saved_at > _SAVE_MS:
            self.save()

    def save(self) -> None:
        self._saved_at = now()
        views = self._console.views
        if ours := self._marks.get(views.local.name):  # It stands for any source that has none yet.
            save_last_look(self._path, views.sources.keys() - {*self._marks} - self._answered, ours)
        save_last_look(self._path, self._answered, self._looked_at)

    def dismiss(self) -> None:
        self._dismissed = True
        self.draw()

    def open_list(self) -> None:
        from routedeck.tui.console.widgets.menu import Menu, MenuItem

        entries = [
            MenuItem(clock_time(one.event.at), event_line(one), partial(self._go_to, one))
            for one in self._items
        ]
        self.dismiss()
        self._console.push_screen(Menu(f"Since {clock_time(self._since)}", entries))

    def draw(self) -> None:
        self._bar.display = self.is_shown
        if not self.is_shown:
            return
        console, (width, height) = self._console, self._console.app.size
        heading = [
            Button([Span(f"Since {clock_time(self._since)}:", "strong")]),
            *(Button([part], self.open_list) for part in counts(self._items)),
            Button(self._cost(), partial(console.run_named_action, "usage")),
            Button([Span(f"of the latest {MAX_ENDINGS:,}" * self._cut, "dim")]),
        ]
        keys = [
            key_hint(console.key_of("recap"), "list", self.open_list),
            key_hint(console.key_of("back"), "hide", self.dismiss),
        ]
        room = min(max((height - 18) // 3, 0), _MAX_LINES)
        lines: list[Sides] = [
            ([Button(fit(event_line(one), max(width - 3, 1)), partial(self._go_to, one))], [])
            for one in self._items[:room]
        ]
        # With a line to spare the keys move down, and leave the heading its full width.
        if lines:
            last = self._items[len(lines) - 1]
            text = fit(event_line(last), max(width - 26, 1))
            lines[-1] = [Button(text, partial(self._go_to, last))], keys
        self._bar.styles.height = 1 + len(lines)
        self._bar.show((heading, [] if lines else keys), *lines)

    def _cost(self) -> list[Span]:
        spent = self._spent
        if spent.cost_usd is None and spent.cost_is_complete:
            return [span("on a subscription" if spent.tokens else "", "dim")]
        known = "" if spent.cost_usd is None else formats.dollars(spent.cost_usd)
        unknown = "" if spent.cost_is_complete else "unknown costs" if known else "cost unknown"
        return joined([Span(known, "warn"), Span(unknown, "dim")], " + ")

    def _take(
        self,
        answered: set[str],
        name: str,
        host: str | None,
        since: int,
        found: tuple[list[Event], Spent],
    ) -> None:
        if answered is not self._answered:
            return  # It is the answer for an earlier absence.
        answered.add(name)
        events, spent = found
        self._spent.add(spent)
        self._cut |= len(events) >= MAX_ENDINGS
        # What has happened here since the console opened is on the screen already.
        if new := [HostEvent(host, one) for one in events if host or one.at <= self._until]:
            order = list(OUTCOMES)
            self._items += new
            self._items.sort(key=lambda one: (order.index(one.event.outcome), -one.event.at))
            self._since = min(self._since, since)
        self.draw()
        self.save()

    def _go_to(self, one: HostEvent) -> None:
        console, event = self._console, one.event

        def go() -> None:
            if event.row:
                console.history.point_at(console.on(one.host).views.find(event.row))
                console.panes.show_detail()
            asked = [row for row in console.waiting if (row.host, row.id) == (one.host, event.id)]
            if asked:
                console.open_inbox(asked[0])
            elif not event.row:
                console.notify_info(f"{event.id} is not in any list, and no longer waits for you.")

        if one.host is None or one.host in console.views.hosts:
            console.when_ready(go)


def _read(
    context: ReadOnlyContext, since: int, only: str | None, _tell: Tell
) -> tuple[list[Event], Spent]:
    from routedeck.tui.services.recap import happened

    return happened(context, since, only)

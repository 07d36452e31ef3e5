"""Tells the terminal of each source's new events."""

from collections.abc import Callable

from routedeck.core.base.clock import now
from routedeck.core.rules.new_events import NewEvents
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.display.notifications import HostEvent, notification

# Events that come together, as a limit and the run that it stops, make one notification.
_GATHER_SECONDS = 0.2


class TerminalNotifier:
    def __init__(self, console: ConsoleHost, write: Callable[[str], None]) -> None:
        self._console, self._write = console, write
        self._began, self._due = now(), False
        self._sources: dict[str, NewEvents] = {}

    def check_soon(self) -> None:
        if not self._due:
            self._due = True
            self._console.app.set_timer(_GATHER_SECONDS, self._check)

    def _check(self) -> None:
        self._due, console = False, self._console
        found: list[HostEvent] = []
        for name, source in console.views.sources.items():
            new = self._sources.setdefault(name, NewEvents(self._began))
            if (events := source.events(new.since)) is not None:
                host = name[1:] if name.startswith("@") else None
                found += (HostEvent(host, event) for event in new.among(events))
        if found:
            self._write(notification(found, console.preferences.notifications, console.context.env))

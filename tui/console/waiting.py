"""Runs an action once a host has sent what it needs, without making the console wait."""

import time
from collections.abc import Callable

from textual import events

from routedeck.core.base.errors import Problem
from routedeck.core.views.hosts.host import Pending, placeholders
from routedeck.tui.console.typeahead import TypeAheadApp

_SAID_AFTER_SECONDS = 0.4
_GIVEN_UP_AFTER_SECONDS = 5


class WaitingAction:
    """Keys typed meanwhile are meant for the dialog that will open, so they are kept for it."""

    def __init__(self, app: TypeAheadApp, report: Callable[[Problem], None]) -> None:
        self._app, self._report = app, report
        self._action: Callable[[], object] | None = None
        self._keys: list[events.Event] = []
        self._since = 0.0
        self._asking = ""
        self._keeps_keys = True

    def run(self, action: Callable[[], object], *, keeps_keys: bool = True) -> None:
        """Run it, and again at each answer until none is missing. It must read before it acts.

        Unless it `keeps_keys`, the next key cancels it.
        """
        self._since, self._keeps_keys = time.monotonic(), keeps_keys
        if not self._attempt(action) and keeps_keys:
            self._app.set_timer(_SAID_AFTER_SECONDS, self._say_so)

    def retry(self) -> None:
        if not (action := self._action):
            return
        if self._attempt(action):
            self._app.deliver_first(self._keys)
            self._keys = []
        elif self._keeps_keys and time.monotonic() - self._since > _GIVEN_UP_AFTER_SECONDS:
            self._give_up()
            self._report(Problem("HOST_SLOW", f"{self._asking} It has not answered. Try again."))

    def takes(self, event: events.Event) -> bool:
        if not (self._action and self._keeps_keys):
            self._action = None
            return False
        if isinstance(event, events.Key) and event.key in ("escape", "ctrl+c"):
            self._give_up()
        else:
            self._keys.append(event)
        return True

    def _attempt(self, action: Callable[[], object]) -> bool:
        self._action = None
        try:
            with placeholders(allowed=False):
                action()
        except Pending as pending:
            self._action, self._asking = action, pending.message
        except Problem as problem:
            self._give_up()
            self._report(problem)
        return self._action is None

    def _give_up(self) -> None:
        self._action, self._keys = None, []
        self._app.drop_held_keys()
        self._app.clear_notifications()

    def _say_so(self) -> None:
        if self._action:
            self._app.notify(f"{self._asking} Esc gives up.", timeout=2, markup=False)

"""Shows what takes space in the home, and frees it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from routedeck.core.base.clock import now
from routedeck.core.model.requests import Clean, Request
from routedeck.tui.console.dialogs.confirm import Confirmation
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.guarded_screen import GuardedKey
from routedeck.tui.display import space
from routedeck.tui.display.layout.text import Paragraph


class CleanDialog(Confirmation):
    def __init__(self, console: OperatorHost) -> None:
        super().__init__(console, "Free disk space?", "free it")
        self._survey: dict[str, Any] = {"items": []}
        self._unapplied: tuple[str, ...] = ()

    def on_mount(self) -> None:
        self.call_later(
            self._start, partial(self._operator.client.request, Clean(dry_run=True)), self._show
        )

    def request(self) -> Request:
        return Clean(unapplied=self._unapplied)

    def preview(self) -> Sequence[Paragraph]:
        return space.describe_space(self._survey, now(), planned=True)

    def accepted(self, result: dict[str, Any]) -> None:
        self._host.refresh_panes()
        self._host.notify_info(space.total(result))

    def _show(self, survey: dict[str, Any]) -> None:
        self._survey, self.in_flight = survey, False
        if not self.is_active:
            return
        self.changed()
        keys = self._host.keymap.keys
        offers = [GuardedKey(keys["yes"], self._verb, self.send)]
        if space.items_in(survey, "unapplied"):
            offers.append(GuardedKey(keys["yes_to_all"], "with the unapplied work", self._free_all))
        self.offer(offers)

    def _free_all(self) -> None:
        self._unapplied = tuple(item.id or "" for item in space.items_in(self._survey, "unapplied"))
        self.send()

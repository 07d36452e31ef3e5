"""The operator's race screen: compare two attempts, and act on one."""

from functools import partial
from typing import Any

from routedeck.core.model.records.status import ACTIVE
from routedeck.core.model.requests import Compare
from routedeck.tui.console.action_availability import is_open_to
from routedeck.tui.console.background import run_in_thread
from routedeck.tui.console.dialogs.confirm import CancelDialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.pages.diff import DiffScreen
from routedeck.tui.console.pages.race import RaceScreen
from routedeck.tui.console.state import keys

_OF_THE_PANES = ("land", "apply", "discard", "send", "review")
"""These act on the selected attempt."""


class ComparisonScreen(DiffScreen):
    """The difference between two attempts, as it was when it was asked for."""

    def reload(self, *, force: bool = False) -> None:
        if self._host.views.change(self._row) is None:
            super().reload()  # It was forgotten, so this closes the screen.


class OperatorRaceScreen(RaceScreen):
    _host: OperatorHost

    def acting_keys(self) -> dict[str, str]:
        labels = {name: keys.ACTIONS[name].label for name in _OF_THE_PANES if self._can(name)}
        compare = f"compare with {self.marked}" if self.marked else "compare"
        return {
            "versions": compare * (len(self._comparable) > 1),
            **labels,
            "cancel": "stop the race" * (self.race.status in ACTIVE),
        }

    def perform(self, name: str) -> None:
        if name not in _OF_THE_PANES:
            super().perform(name)
        elif self._can(name):
            self._host.history.point_at(self.attempt.run)
            self._host.perform(name)
        else:
            self._decline(keys.ACTIONS[name].needs)

    def do_diff(self) -> None:
        self._host.history.point_at(self.attempt.run)
        self._host.perform("diff")

    def do_cancel(self) -> None:
        if self.race.status in ACTIVE:
            self._host.push_screen(CancelDialog(self._host, self.race))

    def do_versions(self) -> None:
        """Compare with the marked attempt, or with the only other one. Else mark this one."""
        own = self.attempt.id
        others = [name for name in self._comparable if name != own]
        if own not in self._comparable or not others:
            return self._decline("It takes two attempts whose changes are on record.")
        against = self.marked or (None if others[1:] else others[0])
        self.marked = None if against else own
        self.reload()
        if against and against != own:
            request = partial(self._host.operator.client.request, Compare(id=own, against=against))
            run_in_thread(self._host, request, on_done=self._compared, on_problem=self._host.report)
        elif self.marked:
            self.select([one.id for one in self.race.attempts].index(others[0]))
        return None

    def _compared(self, result: dict[str, Any]) -> None:
        self._host.when_ready(partial(self._show_comparison, result))

    def _show_comparison(self, result: dict[str, Any]) -> None:
        change = self._host.views.comparison(result["id"], result["against"], result["diff"])
        if not result["diff"]:
            self._host.notify_info("They made the same change.")
        elif change and self.is_active:
            self._host.push_screen(ComparisonScreen(self._host, change.run, change))

    @property
    def _comparable(self) -> list[str]:
        return [one.id for one in self.race.attempts if one.run.changed_files is not None]

    def _can(self, action: str) -> bool:
        run = self.attempt.run
        is_free = run.review_state != "under-review"
        return is_free and is_open_to(action, run, self._host.views, None)

    def _decline(self, why: str) -> None:
        self._host.drop_held_keys()
        self._host.notify_info(why)

"""The operator's console: the monitor plus actions, each of which is a request to the engine."""

import signal
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from textual import events
from textual.app import ComposeResult
from textual.signal import Signal

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.views.rows import RequestRow, Row, WorkflowRow
from routedeck.tui.console.action_availability import is_open_to
from routedeck.tui.console.app import Console
from routedeck.tui.console.background import run_in_thread
from routedeck.tui.console.state import empty_states, keys
from routedeck.tui.console.state.preferences import remember_theme
from routedeck.tui.console.state.suggested_fix import SuggestedFix, suggest_fix
from routedeck.tui.console.widgets.bars import Bar
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.text import Line, Paragraph, span
from routedeck.tui.services.context import OperatorContext, absolute

if TYPE_CHECKING:
    from routedeck.core.model.requests import Request
    from routedeck.tui.console.dialogs.inbox import Inbox
    from routedeck.tui.console.recap import Recap
    from routedeck.tui.console.widgets.menu import MenuItem

_RECOVER_SECONDS = 2
_OFFER_SECONDS = 12
_ACTING = (*keys.ABOUT_A_ROW, *keys.OPERATING, *keys.SETTING_UP)
_NAMES = {action.name for action in _ACTING}


class OperatorConsole(Console):
    ACTIONS = (*_ACTING, keys.RECAP, *Console.ACTIONS)

    def __init__(self, context: OperatorContext, folder: Path | None = None) -> None:
        self.operator = context
        self.folder = context.views.local.folder = folder or Path(absolute("."))
        self.catalog: RouteCatalog | None = None
        self.drafts: dict[str, str] = {}
        """The unsent text of closed dialogs."""
        self._refused: tuple[float, SuggestedFix | None] = 0, None
        self._refused_on: str | None = None
        self.config_changed = Signal[None](self, "config")
        self._opened_at = now()
        self._recap: Recap | None = None
        super().__init__(context)
        self._recap_bar = Bar(id="recap")

    def compose(self) -> ComposeResult:
        header, *others = super().compose()
        yield from (header, self._recap_bar, *others)

    def _after_first_paint(self) -> None:
        super()._after_first_paint()
        from routedeck.tui.console.recap import Recap

        self._recap = Recap(self, self._recap_bar, self._opened_at)
        self._recap.tick()

    async def on_event(self, event: events.Event) -> None:
        if self._recap and isinstance(event, events.Key | events.MouseDown | events.Paste):
            self._recap.looked()
        await super().on_event(event)

    def on_resize(self) -> None:
        if self._recap:
            self.call_after_refresh(self._recap.draw)

    def on_unmount(self) -> None:
        if self._recap:
            self._recap.save()

    def tick(self) -> None:
        if self._recap:
            self._recap.tick()
        was_lost = self.watcher.engine_lost
        super().tick()
        if self.watcher.engine_lost and not was_lost:
            self.set_timer(_RECOVER_SECONDS, self._recover_lost_work)

    def identity(self) -> tuple[Line, Line]:
        return [], [span(formats.short_path(self.folder), "dim")]

    def welcome(self) -> Sequence[Paragraph]:
        if self.catalog is None:
            return ()
        config = formats.short_path(self.context.home.config)
        return empty_states.first_steps(self.catalog, config, self.key_of)

    def configure(self) -> None:
        self.config_changed.publish(None)
        self.catalog = self.operator.catalog()
        self.views.configured = list(self.catalog.routes.values())

    def save_palette(self) -> None:
        try:
            remember_theme(self.context.home, self.palette_name)
        except Problem as problem:
            self.report(problem)

    def _make_inbox(self, first: RequestRow) -> "Inbox":
        from routedeck.tui.console.dialogs.operator_inbox import AnsweringInbox

        return AnsweringInbox(self, first)

    def decisions(self, row: Row) -> "Sequence[MenuItem]":
        from routedeck.tui.console.dialogs.plan import decisions

        ours = row.source == "local" and self.views.can_act_on(row.host)
        return decisions(self.on(row.host), row) if ours and isinstance(row, WorkflowRow) else ()

    @property
    def suggested_fix(self) -> SuggestedFix | None:
        """The fix of the refusal that was just shown, or else of the selected row."""
        until, suggested = self._refused
        if suggested and time.monotonic() < until:
            return suggested
        if self.shows_config_errors:
            return suggest_fix([Fix("edit", next(iter(self.watcher.config_errors)))])
        suggested, row = suggest_fix(self.panes.detail.advice.fix), self.selected
        # The row has its own key for a plain action on itself.
        if suggested and row and suggested.fix.target == row.id and suggested.action != "fix":
            return suggested if suggested.fix.options.keys() - {"text", "stage"} else None
        return suggested

    def apply_fix(
        self, suggested: SuggestedFix, folder: str | None = None, on: Self | None = None
    ) -> None:
        from routedeck.tui.console.dialogs.apply_fix import apply_fix

        self.when_ready(partial(apply_fix, on or self, suggested, folder))

    def host_for(self, action: str) -> str | None:
        if action == "mend" and self._refused[1] and time.monotonic() < self._refused[0]:
            return self._refused_on
        return None if action == "mend" and self.shows_config_errors else super().host_for(action)

    def can(self, action: str) -> bool:
        if action == "recap":
            return bool(self._recap and self._recap.has_items)
        if action == "back" and self._recap and self._recap.is_shown:
            return True
        if action == "mend":
            return bool(self.suggested_fix) and self.views.can_act_on(self.host_for(action))
        if action in _NAMES:
            host = self.host_for(action)
            catalog = None if host else self.catalog
            return is_open_to(action, self.selected, self.on(host).views, catalog)
        return super().can(action)

    def perform(self, action: str, on: Self | None = None) -> None:
        if self._recap and action == "recap":
            return self._recap.open_list()
        if self._recap and action == "back" and not super().can("back"):
            return self._recap.dismiss()
        console = on or self.on(self.host_for(action))
        host = console.host_name
        if (action in _NAMES or action in ("diff", "race")) and (
            action in _NAMES or self.views.can_act_on(host)
        ):
            from routedeck.tui.console.operator_actions import OperatorActions

            self.when_ready(getattr(OperatorActions(console), action))
            self._refused = 0, None
        else:
            super().perform(action, console)
        return None

    def decline(self, action: keys.Action) -> None:
        if action == keys.RECAP and not (self._recap and self._recap.is_read):
            return self.notify_info("That is still being read.")
        host = self.host_for(action.name) if action.name in _NAMES else None
        if host and not self.views.can_act_on(host):
            return self.when_ready(self.views.host_named(host).check_access)
        if action.needs == keys.NO_ROUTE and self.views.hosts and not self.watcher.config_errors:
            choose = f"{self.key_of('hosts')} chooses another host."
            return self.notify_info(f"This machine has no route to a model. {choose}")
        error = action.needs == keys.NO_ROUTE and self.watcher.config_errors.get("config.toml")
        return self.report(error) if error else super().decline(action)

    def label_of(self, action: keys.Action) -> str:
        suggested = self.suggested_fix if action.name == "mend" else None
        return suggested.label if suggested else super().label_of(action)

    def report(self, problem: Problem, on: Self | None = None) -> None:
        if suggested := suggest_fix(problem.fix):
            self._refused_on = on.host_name if on else None
            self._refused = time.monotonic() + _OFFER_SECONDS, suggested
            offer = f"{problem.hint or ''}\n{self.key_of('mend')} {suggested.label}".lstrip()
            problem = Problem(problem.reason, problem.message, offer)
        super().report(problem)

    def ask(self, request: "Request", on: Self | None = None) -> None:
        console = on or self

        def refused(problem: Problem) -> None:
            from routedeck.tui.console.dialogs.dialog import MaskedTextDialog, with_masks_allowed

            if again := with_masks_allowed(request, problem.fix):
                self.push_screen(MaskedTextDialog(console, again, problem))
            else:
                console.report(problem)

        run_in_thread(
            self,
            lambda tell: console.operator.client.request(request, tell),
            on_done=lambda _: self.refresh_panes(),
            on_problem=refused,
        )

    def with_terminal(self, use: Callable[[], object]) -> None:
        """Suspend the console while `use` runs a program in the terminal."""
        self.clear_notifications()
        # Textual's handler of Ctrl-Z would give up a terminal that it no longer has.
        on_stop = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        with self.suspend():
            try:
                use()
            except Problem as problem:
                # If it left the block, the console would not get its terminal back.
                self.report(problem)
        signal.signal(signal.SIGTSTP, on_stop)
        self.tick()
        self.refresh_panes()

    def _recover_lost_work(self) -> None:
        """Start an engine, which ends a dead engine's processes and closes its runs."""
        if self.views.engine_lost():
            from routedeck.core.model.requests import Status

            self.ask(Status())

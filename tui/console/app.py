"""The read-only console (the monitor): every pane, filter and detail, and no action on work."""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

from rich.console import RenderableType
from textual import events
from textual._compositor import ChopsUpdate
from textual.app import ComposeResult
from textual.message import Message
from textual.screen import Screen
from textual.signal import Signal
from textual.timer import Timer

from routedeck.core.base.errors import Problem
from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.core.views.hosts.host import with_placeholders
from routedeck.core.views.query import Query
from routedeck.core.views.rows import RequestRow, Row, RunRow
from routedeck.core.views.watcher import TICK_SECONDS
from routedeck.themes.palettes import NO_COLOUR
from routedeck.tui.console import header_footer
from routedeck.tui.console.navigation import NavigationHistory
from routedeck.tui.console.notifications import TerminalNotifier
from routedeck.tui.console.state import empty_states, keys
from routedeck.tui.console.state.hosts import HostConnections
from routedeck.tui.console.state.preferences import Preferences, read_preferences
from routedeck.tui.console.state.watcher import ConsoleWatcher
from routedeck.tui.console.typeahead import TypeAheadApp
from routedeck.tui.console.view_actions import ViewActions
from routedeck.tui.console.waiting import WaitingAction
from routedeck.tui.console.widgets import bars
from routedeck.tui.console.widgets.canvas import Canvas, LeanUpdate, Scroller, paint_with
from routedeck.tui.console.widgets.guarded_screen import GuardedScreen
from routedeck.tui.console.widgets.panes import Panes
from routedeck.tui.console.widgets.row_list import RowList
from routedeck.tui.display.details import problem_notes
from routedeck.tui.display.layout.text import Line, Paragraph, Span, paragraphs
from routedeck.tui.services.context import ReadOnlyContext

if TYPE_CHECKING:
    from routedeck.tui.console.dialogs.inbox import Inbox
    from routedeck.tui.console.widgets.menu import MenuItem

_MOVES = {action.name for action in keys.MOVES}
_ON_THE_ROW = {*keys.ABOUT_A_ROW, *keys.READING}
_FOR_A_HOST = {action.name for action in (*keys.OPERATING, *keys.SETTING_UP)} | {"verify", "scores"}
_FOR_A_HOST -= {"configure", "preferences", "setup"}
_MIN_FRAME_SECONDS = 0.06
_DETAIL_DELAY_SECONDS = 0.03
_WIDE_FROM, _TALL_FROM = 130, 23


class SourceChanged(Message):
    pass


class Console(TypeAheadApp):
    TITLE = "routedeck"
    AUTO_FOCUS = "#runs"
    ENABLE_COMMAND_PALETTE = False
    ACTIONS: ClassVar[tuple[keys.Action, ...]] = (
        *keys.READING,
        *keys.FINDING,
        *keys.GENERAL,
        *keys.PANES,
    )
    host_name: str | None = None
    """Set only in what `on` returns."""

    def __init__(self, context: ReadOnlyContext) -> None:
        no_colour = os.environ.pop("NO_COLOR", "")
        super().__init__()
        if no_colour:
            # Textual would take it out of the environment, which children and editors inherit.
            os.environ["NO_COLOR"] = no_colour
        self.animation_level = "none"
        self.context = context
        self.views = context.views
        self.preferences = Preferences()
        self.keymap = keys.Keymap(keys.WITHOUT_LETTERS)
        self.palette_name = ""
        self.rows_changed = Signal[None](self, "rows")
        self.panes = Panes(self.views, self.key_of, self.show_detail)
        self.history = NavigationHistory(self.panes)
        self.failure: BaseException | None = None
        """The exception that ended the console, for `launch` to report."""
        self.waiting: Sequence[RequestRow] = ()
        self._inbox: Inbox | None = None
        self._view_actions = ViewActions(self)
        self.hosts = HostConnections(context, lambda: self.post_message(SourceChanged()))
        self._on_hosts: dict[str, Any] = {}
        self._waiting_action = WaitingAction(self, self.report)
        self._notifier = TerminalNotifier(self, self._write_raw)
        self._drawn = False
        self._header, self._footer = bars.Bar(), bars.Bar(id="footer")
        self._refreshed_at = 0.0
        self._refresh_is_due = False
        self._detail_timer: Timer | None = None
        self.watcher = ConsoleWatcher(
            context,
            self.configure,
            self._load_preferences,
            lambda: self.post_message(SourceChanged()),
        )
        if not self.palette_name:
            self.use_palette(self.preferences.theme)

    def compose(self) -> ComposeResult:
        self._size_footer()
        yield self._header
        yield from self.panes
        yield self._footer

    def on_mount(self) -> None:
        self.refresh_panes()
        self.set_interval(TICK_SECONDS, self.tick)
        self.screen_change_signal.subscribe(self, lambda _: self._show_keys())
        self.call_after_refresh(self._after_first_paint)

    def _after_first_paint(self) -> None:
        """Load what must not delay the first paint: the detail, the harness's work, the hosts."""
        self._drawn = True
        self.waiting = self.views.requests()
        self.show_detail()
        self.watcher.follow()
        if self.watcher.wanted_hosts:
            # Starting many ssh processes must not hold up the frame that is being written.
            self.set_timer(_MIN_FRAME_SECONDS, self._follow_hosts)

    def _follow_hosts(self) -> None:
        self.hosts.follow(self.watcher.wanted_hosts)
        self.refresh_panes()

    def on_unmount(self) -> None:
        self.hosts.follow({})
        self.watcher.stop()

    @property
    def selected(self) -> Row | None:
        return self.history.visited or self.panes.current.selected

    @property
    def shows_config_errors(self) -> bool:
        """Whether the detail pane shows the errors of config.toml or console.toml."""
        return bool(self.watcher.config_errors) and (
            self.panes.current.kind == "routes" or not self.selected
        )

    def identity(self) -> tuple[Line, Line]:
        """Return the header's mode, which always shows, and its folder, which may be dropped."""
        hidden = ", metadata only" if self.views.metadata_only else ""
        return [Span(f"watch: read-only{hidden}", "info")], []

    def welcome(self) -> Sequence[Paragraph]:
        return paragraphs("Work shows up here as it happens.", "dim")

    def configure(self) -> None:
        """Apply config.toml. Called at the start and whenever the file changes."""

    def save_palette(self) -> None:
        """Save the chosen palette. The monitor writes no file, so it does nothing."""

    def open_inbox(self, first: RequestRow) -> None:
        self._inbox = self._make_inbox(first)
        self.push_screen(self._inbox)

    def _make_inbox(self, first: RequestRow) -> "Inbox":
        from routedeck.tui.console.dialogs.inbox import Inbox

        return Inbox(self, first)

    def decisions(self, row: Row) -> "Sequence[MenuItem]":
        """Return the extra items of a row's "Go to" menu."""
        return ()

    def on(self, host: str | None) -> Self:
        """Return this console with its views, context and requests turned to a host."""
        if host is None:
            return self
        from routedeck.tui.console.on_host import ConsoleOnHost

        source = self.views.host_named(host)
        if host not in self._on_hosts or self._on_hosts[host].source is not source:
            self._on_hosts[host] = ConsoleOnHost(self, cast(Any, source))
        return cast(Self, self._on_hosts[host])

    def host_for(self, action: str) -> str | None:
        """Return the host of the selected row, if the action is about it.

        Other actions follow a row only once it was picked, since the top row changes by itself.
        """
        row, pane = self.selected, self.panes.current
        if keys.ACTIONS[action] in _ON_THE_ROW:
            return row.host if row else None
        if action not in _FOR_A_HOST or not self.views.hosts:
            return None
        named = self.views.hosts_for(Query.of(pane.filter))
        host = named[0] if len(named) == 1 else row.host if row and pane.picked else None
        reads = keys.ACTIONS[action] in Console.ACTIONS
        return host if reads or len(named) == 1 or self.views.can_act_on(host) else None

    def when_ready(self, action: Callable[[], object]) -> None:
        self._waiting_action.run(action)

    def keep_for_later(self, event: events.Event) -> bool:
        return self._waiting_action.takes(event)

    def can(self, action: str) -> bool:
        return self._view_actions.can(action)

    def perform(self, action: str, on: Self | None = None) -> None:
        console = on or self.on(self.host_for(action))
        self.when_ready(getattr(ViewActions(console), action))

    def label_of(self, action: keys.Action) -> str:
        return self._view_actions.label_of(action)

    def key_of(self, action: str) -> str:
        """Return an action's key for display, or the menu's key if it has none."""
        return self.keymap.shown(action) or self.keymap.shown("menu")

    def run_named_action(self, name: str) -> None:
        """Run an action. If it is unavailable, say why and drop the keys typed ahead."""
        action = keys.ACTIONS[name]
        if action not in self.ACTIONS or len(self.screen_stack) > 1:
            return
        self.show_detail(only_if_due=True)
        self.hosts.forget_previews()
        if action in _ON_THE_ROW and self.selected and self.selected.host:
            self.panes.current.hold()  # The host may have to be asked first.
        self.when_ready(partial(self._run_if_possible, action))

    def _run_if_possible(self, action: keys.Action) -> None:
        name = action.name
        if not (possible := self.can(name)):
            self.refresh_panes()  # one pane may be more up to date than the others
        if possible or self.can(name):
            if action in _ON_THE_ROW:
                self.panes.current.hold()
            self.perform(name)
            self._show_keys()
        elif action.needs:
            self.drop_held_keys()
            self.clear_notifications()
            self.decline(action)

    def decline(self, action: keys.Action) -> None:
        from_harness = self.selected and self.selected.source == "harness"
        view_only = from_harness and action in keys.ABOUT_A_ROW
        only_shown = "This was started in DeepSeek Harness, so routedeck cannot change it."
        self.notify_info(only_shown if view_only else action.needs)

    def take_key(self, event: events.Key) -> bool:
        action = self.keymap.action_of(event.key, event.character)
        on_the_panes = len(self.screen_stack) == 1
        target = self.focused or (self.panes.current if on_the_panes else None)
        answers = isinstance(self.screen, GuardedScreen) and self.screen.guarded_key_for(event)
        if answers or not (action and isinstance(target, Scroller)):
            return False
        if action in _MOVES:
            target.take(action)
        elif on_the_panes:
            self.run_named_action(action)
        return action in _MOVES or on_the_panes

    def notify_info(self, text: str) -> None:
        self.notify(terminal_safe(text), timeout=4, markup=False)

    def warn(self, text: str) -> None:
        self.notify(terminal_safe(text), severity="warning", timeout=12, markup=False)

    def report(self, problem: Problem) -> None:
        text = "\n".join(filter(None, [problem.message, problem.hint]))
        self.notify(terminal_safe(text), severity="error", timeout=12, markup=False)

    def use_palette(self, name: str) -> None:
        self.palette_name = name
        palette = NO_COLOUR if os.environ.get("NO_COLOR") else self.preferences.palettes()[name]
        paint_with(palette)
        # An edited palette keeps its own name.
        self.use_theme(palette.theme(f"deck{abs(hash(palette))}"))
        for screen in self.screen_stack:
            for canvas in screen.query(Canvas):
                canvas.recolour()

    def tick(self) -> None:
        if self.watcher.poll():
            self._follow_hosts()
            self.hosts.drop_unused()
        self._waiting_action.retry()

    @with_placeholders
    def refresh_panes(self, *, everything: bool = True) -> None:
        """Redraw from the sources. Streamed text alone updates only the runs and the detail."""
        self._refresh_is_due, self._refreshed_at = False, time.monotonic()
        everything |= self.watcher.catch_up()
        for kind, pane in self.panes.lists.items():
            if everything:
                pane.when_empty = empty_states.when_empty(kind, self._key_if_offered)
            if everything or kind == "runs":
                pane.reload()
        if everything:
            self.panes.update_sizes()
            self._show_header()
            self.rows_changed.publish(None)
            self._notifier.check_soon()
        self.show_detail(records_changed=everything)

    def on_source_changed(self) -> None:
        if not self._refresh_is_due:
            self._refresh_is_due = True
            wait = self._refreshed_at + _MIN_FRAME_SECONDS - time.monotonic()
            self.set_timer(wait, self._catch_up) if wait > 0 else self._catch_up()

    def _catch_up(self) -> None:
        self.refresh_panes(everything=False)
        self._waiting_action.retry()

    def on_row_list_moved(self) -> None:
        # The cursor is painted first, and a held key skips the rows that it passes.
        if self._detail_timer:
            self._detail_timer.stop()
        self._detail_timer = self.set_timer(_DETAIL_DELAY_SECONDS, self.show_detail)

    def on_pager_scrolled(self) -> None:
        self._show_keys()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, RowList) and event.widget.has_focus:
            self.panes.current = event.widget
        elif event.widget is self.panes.detail:
            self.panes.current.hold()
        self.show_detail()

    def on_mouse_scroll_up(self) -> None:
        self.panes.current.hold()

    def on_click(self, event: events.Click) -> None:
        if event.button == 3:
            self.run_named_action("menu")
        elif event.chain == 2 and isinstance(event.widget, RowList):
            self.run_named_action("open")

    def reveal(
        self, record_id: str, then: Callable[[], object] = lambda: None, on: Self | None = None
    ) -> None:
        """Select a run, review or plan of this home, or of the host that the console is `on`."""

        def select() -> None:
            if row := (on or self).views.find_work(record_id):
                self.history.point_at(row)
                self.refresh_panes()
            then()

        self.refresh_panes()
        self._waiting_action.run(select, keeps_keys=False)

    @with_placeholders
    def show_detail(self, *, records_changed: bool = True, only_if_due: bool = False) -> None:
        detail, errors, row = self.panes.detail, self.watcher.config_errors, self.selected
        if not self._drawn or (only_if_due and detail.row == row):
            return
        detail.waiting = self.waiting
        if self.shows_config_errors:
            notes = [line for error in errors.values() for line in problem_notes(error)]
            detail.show_notes(", ".join(errors), notes)
        elif row:
            searched = self.panes.current.phrase if isinstance(row, RunRow) else ""
            detail.show_row(row, self.history.stage or searched, records_changed=records_changed)
        elif self.panes.lists["runs"].max_rows:
            detail.show_notes("Detail", paragraphs("Nothing is selected.", "dim"))
        else:
            detail.show_notes("Welcome", self.welcome())
        if records_changed:
            self._show_keys()

    def _key_if_offered(self, action: str) -> str | None:
        offered = keys.ACTIONS[action] in self.ACTIONS and self.views.configured
        return self.key_of(action) if offered else None

    def _load_preferences(self) -> None:
        before, self.preferences = self.preferences, read_preferences(self.context.home.preferences)
        self.keymap = keys.Keymap(self.preferences.keys)
        if (before.theme, before.themes) != (self.preferences.theme, self.preferences.themes):
            self.use_palette(self.preferences.theme)

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        if isinstance(renderable, ChopsUpdate):
            renderable = LeanUpdate(renderable.chops, renderable.spans, renderable.chop_ends)
        super()._display(screen, renderable)

    def _write_raw(self, sequence: str) -> None:
        if self._driver and not self.is_headless:
            self._driver.write(sequence)

    def _fatal_error(self) -> None:
        # Textual would print every local variable, keys and hidden text among them.
        self.failure = self._exception
        self.panic()

    def _show_header(self) -> None:
        summary = self.views.summary()
        if self._drawn:
            self._take_requests(self.views.requests() if summary.needs_you else [])
        self._header.show(
            header_footer.header(self, summary, self.identity(), self.watcher.config_errors)
        )

    def _take_requests(self, waiting: Sequence[RequestRow]) -> None:
        self.waiting = waiting
        if self._inbox:
            self._inbox.catch_up()

    @with_placeholders
    def _show_keys(self) -> None:
        lines = self._size_footer()
        typing = any(box.has_focus and box.has_class("box") for box in self._footer.siblings)
        # In a box or a dialog the same keys mean other things.
        elsewhere = typing or len(self.screen_stack) > 1
        self._footer.show(*[((), ())] * lines if elsewhere else header_footer.footer(self, lines))

    def _size_footer(self) -> int:
        """Set and return the footer's height: two lines in a narrow terminal, else one."""
        tall = self.size.width < _WIDE_FROM and self.size.height >= _TALL_FROM
        self._footer.set_class(tall, "tall")
        return 1 + tall

"""The console as a monitor: every pane, filter and detail, and no way to act."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from textual import events
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding
from textual.containers import Horizontal
from textual.message import Message
from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget

from routedeck.core.config.tables import HarnessPlaces
from routedeck.core.problems import Problem
from routedeck.core.views.changes import TICK_SECONDS, Changes
from routedeck.core.views.rows import Row
from routedeck.core.views.views import Kind
from routedeck.themes.palettes import STYLESHEET
from routedeck.tui.console import bars, guidance
from routedeck.tui.console.detail_pane import DetailPane
from routedeck.tui.console.painting import PALETTE
from routedeck.tui.console.row_list import RowList
from routedeck.tui.display.text import Line, Paragraph, Span, paragraphs
from routedeck.tui.seats import Monitor

_HEADINGS: dict[Kind, str] = {
    "routes": "1 Routes",
    "runs": "2 Children",
    "reviews": "3 Reviews",
    "workflows": "4 Workflows",
}
_SHORTEST_FRAME_SECONDS = 0.06
_DETAIL_DELAY_SECONDS = 0.03
_AGES_MOVE_SECONDS = 5


class SourceChanged(Message):
    pass


class Console(App[None]):
    CSS_PATH = STYLESHEET
    TITLE = "routedeck"
    AUTO_FOCUS = "#runs"
    BINDINGS = [
        Binding("enter", "open", "open", tooltip="Show the selected row on the whole screen"),
        Binding("slash", "filter", "filter", tooltip="Keep the rows that hold some words"),
        Binding("z", "zoom", "zoom", tooltip="Give this pane the whole screen, or give it back"),
        Binding("escape", "retreat", "back", tooltip="Leave a zoom, or clear the filter"),
        *(
            Binding(heading[0], f"go('{pane}')", heading[2:], show=False, tooltip="Go to this pane")
            for pane, heading in [*_HEADINGS.items(), ("detail", "5 Detail")]
        ),
        Binding("question_mark,f1", "help", "help", show=False, tooltip="List the keys and marks"),
        Binding("q,ctrl+c", "quit", "quit", show=False, tooltip="Leave. Children go on working"),
    ]

    def __init__(self, seat: Monitor) -> None:
        super().__init__()
        self.register_theme(PALETTE.theme())
        self.theme = PALETTE.name
        self.animation_level = "none"
        self.seat = seat
        self.views = seat.views
        self.lists = {kind: RowList(self.views, kind, text) for kind, text in _HEADINGS.items()}
        self.current = self.lists["runs"]
        """The list whose selected row the detail pane shows."""
        self.detail = DetailPane(self.views)
        self.trouble: Problem | None = None
        """What is wrong with the config. The console goes on, and shows it."""
        self.failure: Exception | None = None
        """Why the journal cannot be read. The console ends with it."""
        self._header, self._footer = bars.Bar(), bars.Bar()
        self._zoomed: Widget | None = None
        self._changes: Changes | None = None
        self._places: HarnessPlaces | None = None
        self._config_stamp: object = ()
        self._seen_journal = self._seen_records = self._seen_life = object()
        self._looked_at = self._aged_at = 0.0
        self._look_is_due = False
        self._detail_timer: Timer | None = None
        self._read_config()

    def compose(self) -> ComposeResult:
        yield self._header
        yield Horizontal(self.lists["routes"], self.lists["runs"], id="top")
        yield Horizontal(self.lists["workflows"], self.lists["reviews"], id="middle")
        yield self.detail
        yield self._footer

    def on_mount(self) -> None:
        self.look()
        self.set_interval(TICK_SECONDS, self._tick)
        # The first rows are drawn before anything is read or loaded for the harness.
        self.call_after_refresh(self._follow_sources)

    def on_unmount(self) -> None:
        if self._changes:
            self._changes.stop()

    @property
    def selected(self) -> Row | None:
        return self.current.selected

    def identity(self) -> list[Line]:
        hidden = ", metadata only" * self.views.metadata_only
        return [[Span(f"watch: read-only{hidden}", "info")]]

    def welcome(self) -> Sequence[Paragraph]:
        return paragraphs("Nothing is selected. Work shows up here as it happens.", "dim")

    def configure(self) -> None:
        """Take in config.toml. Called at the start and whenever the file changes."""
        for kind, pane in self.lists.items():
            pane.when_empty = guidance.when_empty(kind, can_act=False)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        # Not Textual's own commands: one of them writes a screenshot to disk.
        for binding in self.described_bindings():
            if self.check_action(binding.action.partition("(")[0], ()):
                run = partial(self.call_later, self.run_action, binding.action)
                yield SystemCommand(binding.description.capitalize(), binding.tooltip, run)

    def described_bindings(self) -> list[Binding]:
        ours = (kind for kind in type(self).__mro__ if issubclass(kind, Console))
        return [binding for kind in ours for binding in vars(kind).get("BINDINGS", ())]

    def look(self, *, everything: bool = True) -> None:
        """Bring the screen up to date. Streamed text alone touches only two panes."""
        self._look_is_due, self._looked_at = False, time.monotonic()
        with self._reading():
            self._seen_journal = self.views.local.version()
            foreign = self.views.foreign
            records = self.views.local.records_version(), id(foreign and foreign.snapshot)
            everything |= records != self._seen_records
            self._seen_records = records
            for pane in self.lists.values() if everything else [self.lists["runs"]]:
                pane.reload()
            if everything:
                self._aged_at = self._looked_at
                self._show_header()
            self._show_detail(records_changed=everything)

    def on_source_changed(self) -> None:
        if not self._look_is_due:
            self._look_is_due = True
            wait = self._looked_at + _SHORTEST_FRAME_SECONDS - time.monotonic()
            look = partial(self.look, everything=False)
            self.set_timer(wait, look) if wait > 0 else look()

    def on_row_list_moved(self) -> None:
        # The cursor is painted first, and a held key skips the rows that it passes.
        if self._detail_timer:
            self._detail_timer.stop()
        self._detail_timer = self.set_timer(_DETAIL_DELAY_SECONDS, self._show_detail)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, RowList):
            self.current = event.widget
        self._show_detail()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        match action:
            case "open":
                return self.selected is not None and self._zoomed is not self.detail
            case "retreat":
                return bool(self._zoomed or self.current.filter)
        return True

    def action_go(self, name: str) -> None:
        pane = self.query_one(f"#{name}")
        self._zoom(pane if self._zoomed else None)
        pane.focus()

    def action_open(self) -> None:
        self._zoom(self.detail)
        self.detail.focus()

    def action_zoom(self) -> None:
        self._zoom(None if self._zoomed else self.focused)

    def action_retreat(self) -> None:
        if self._zoomed:
            self._zoom(None)
            self.current.focus()
        else:
            self.current.set_filter("")
            self._show_detail()

    def action_filter(self) -> None:
        from routedeck.tui.console.filter_box import FilterBox

        if self._zoomed is self.detail:
            self._zoom(None)
        if not self.screen.query(FilterBox):
            self.mount(FilterBox(self.current), before=self._footer)

    def action_help(self) -> None:
        from routedeck.tui.console.help import Help

        self.push_screen(Help(self.described_bindings()))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, Problem) as error:
            self.failure = error
            self.exit()

    def _zoom(self, pane: Widget | None) -> None:
        self._zoomed = pane
        kept = pane.ancestors_with_self if pane else []
        for widget in self.query(".pane, #top, #middle"):
            widget.set_class(bool(pane) and widget not in kept, "out-of-zoom")
            widget.set_class(widget in kept, "zoomed")
        self._show_keys()

    def _tick(self) -> None:
        local = self.views.local
        with self._reading():
            stale = self._read_config() or time.monotonic() - self._aged_at > _AGES_MOVE_SECONDS
            life, self._seen_life = self._seen_life, local.left_unsettled()
            if stale or life != self._seen_life or local.version() != self._seen_journal:
                self._follow_sources()
                self.look()

    def _read_config(self) -> bool:
        try:
            status = self.seat.home.config.stat()
            stamp: object = status.st_mtime_ns, status.st_size
        except OSError:
            stamp = None
        if stamp == self._config_stamp:
            return False
        self._config_stamp, self.trouble = stamp, None
        try:
            self.configure()
            self._wanted_places = self.seat.harness_places()
        except Problem as problem:
            self.trouble, self._wanted_places = problem, self._places or HarnessPlaces()
        return True

    def _follow_sources(self) -> None:
        if self._wanted_places == self._places:
            return
        self.on_unmount()
        self._places = self._wanted_places
        self.views.foreign = self.seat.harness(self._places)
        self._changes = Changes(
            self.seat.home.marker, self.views.foreign, lambda: self.post_message(SourceChanged())
        )
        self._changes.start()

    def _show_header(self) -> None:
        summary = self.views.summary()
        name, *where = [Span("routedeck", "strong")], *self.identity()
        broken = [Span("✗ config.toml has an error", "bad")] if self.trouble else []
        groups = [
            name,
            *where[:1],
            broken,
            bars.counts(summary),
            bars.spending(summary),
            *where[1:],
        ]
        self._header.show(groups, bars.harness_state(self.views.foreign))

    def _show_detail(self, *, records_changed: bool = True) -> None:
        if self.trouble and (self.current.kind == "routes" or not self.selected):
            self.detail.show_notes("config.toml", guidance.problem_notes(self.trouble))
        elif self.selected:
            self.detail.show_row(self.selected, records_changed=records_changed)
        else:
            self.detail.show_notes("Welcome", self.welcome())
        if records_changed:
            self._show_keys()

    def _show_keys(self) -> None:
        hints = [
            bars.key_hint(self.get_key_display(binding), binding.description)
            for binding in self.described_bindings()
            if binding.show and self.check_action(binding.action, ())
        ]
        self._footer.show(hints, [*bars.key_hint("?", "help  "), *bars.key_hint("q", "quit")])

"""The console as a monitor: every pane, filter and detail, and no way to act."""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType
from textual import events
from textual._compositor import ChopsUpdate
from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding
from textual.message import Message
from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget

from routedeck.core.views.changes import TICK_SECONDS
from routedeck.core.views.rows import RequestRow, Row, RunRow, WorkflowRow
from routedeck.core.views.views import Kind
from routedeck.themes.palettes import STYLESHEET
from routedeck.tui.console import guidance
from routedeck.tui.console.sources import Sources
from routedeck.tui.console.typeahead import TypeAheadApp
from routedeck.tui.console.widgets import bars
from routedeck.tui.console.widgets.painting import PALETTE, LeanUpdate
from routedeck.tui.console.widgets.panes import NAMES, Panes
from routedeck.tui.console.widgets.row_list import RowList
from routedeck.tui.display.text import Line, Paragraph, Span, paragraphs
from routedeck.tui.seats import Monitor

if TYPE_CHECKING:
    from routedeck.tui.console.dialogs.inbox import Inbox

# In a narrow terminal the last hints go.
_HINT_RANK = {"retreat": -2, "inbox": -1, "forget": 1}
_SHORTEST_FRAME_SECONDS = 0.06
_DETAIL_DELAY_SECONDS = 0.03


class SourceChanged(Message):
    pass


class Console(TypeAheadApp):
    CSS_PATH = STYLESHEET
    TITLE = "routedeck"
    AUTO_FOCUS = "#runs"
    BINDINGS = [
        Binding("n", "inbox", "needs you", tooltip="List what waits for a person"),
        Binding("enter", "open", "open", tooltip="Show all of the selected row"),
        Binding("o", "stages", "stages", tooltip="Go to a stage of the selected plan"),
        Binding("v", "versions", "versions", tooltip="Compare two versions of the selected plan"),
        Binding("slash", "filter", "filter", tooltip="Keep the rows that hold some words"),
        Binding("z", "zoom", "zoom", tooltip="Give this pane the whole screen, or give it back"),
        Binding("escape", "retreat", "back", tooltip="Leave a zoom, or clear the filter"),
        *(
            Binding(str(number), f"go('{pane}')", name, show=False, tooltip="Go to this pane")
            for number, (pane, name) in enumerate([*NAMES.items(), ("detail", "Detail")], 1)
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
        self.panes = Panes(self.views)
        self.current = self.panes.lists["runs"]
        """The list whose selected row the detail pane shows."""
        self.failure: BaseException | None = None
        """What ended the console, for its launcher to report."""
        self.waiting: Sequence[RequestRow] = ()
        self._inbox: Inbox | None = None
        self._drawn = False
        self._header, self._footer = bars.Bar(), bars.Bar(id="footer")
        self._looked_at = 0.0
        self._look_is_due = False
        self._detail_timer: Timer | None = None
        self.sources = Sources(seat, self.configure, lambda: self.post_message(SourceChanged()))

    def compose(self) -> ComposeResult:
        yield self._header
        yield from self.panes
        yield self._footer

    def on_mount(self) -> None:
        self.look()
        self.set_interval(TICK_SECONDS, self.tick)
        self.call_after_refresh(self._after_the_first_rows)

    def _after_the_first_rows(self) -> None:
        """They wait neither for their detail nor for anything of the harness."""
        self._drawn = True
        self.waiting = self.views.requests()
        self._show_detail()
        self.sources.follow()

    def on_unmount(self) -> None:
        self.sources.stop()

    @property
    def selected(self) -> Row | None:
        return self.current.selected

    def identity(self) -> tuple[Line, Line]:
        """For the header: what must always show, and what may give way."""
        hidden = ", metadata only" * self.views.metadata_only
        return [Span(f"watch: read-only{hidden}", "info")], []

    def welcome(self) -> Sequence[Paragraph]:
        return paragraphs("Work shows up here as it happens.", "dim")

    def configure(self) -> None:
        """Take in config.toml. Called at the start and whenever the file changes."""

    def can_delegate(self) -> bool:
        return False

    def is_hinted(self, action: str) -> bool:
        """Whether the footer names it now."""
        return bool(self.check_action(action, ()))

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        # Not Textual's own commands: one of them writes a screenshot to disk.
        for binding in self.described_bindings():
            if self.check_action(binding.action.partition("(")[0], ()):
                run = partial(self.call_later, self.run_action, binding.action)
                yield SystemCommand(binding.description.capitalize(), binding.tooltip, run)

    def described_bindings(self) -> list[Binding]:
        ours = (kind for kind in type(self).__mro__ if issubclass(kind, Console))
        return [binding for kind in ours for binding in vars(kind).get("BINDINGS", ())]

    def tick(self) -> None:
        if self.sources.poll():
            self.look()

    def look(self, *, everything: bool = True) -> None:
        """Bring the screen up to date. Streamed text alone touches only two panes."""
        self._look_is_due, self._looked_at = False, time.monotonic()
        everything |= self.sources.catch_up()
        for kind, pane in self.panes.lists.items():
            if everything or kind == "runs":
                pane.when_empty = guidance.when_empty(kind, can_act=self.can_delegate())
                pane.reload()
        if everything:
            self.panes.share_room()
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
        if isinstance(event.widget, RowList) and event.widget.has_focus:
            self.current = event.widget
            self._show_detail()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        match action:
            case "open":
                return self.selected is not None and self.panes.zoomed is not self.panes.detail
            case "inbox":
                return bool(self.waiting)
            case "stages":
                return any(stage.run for stage in getattr(self.selected, "progress", ()))
            case "versions":
                readable = not self.views.metadata_only and isinstance(self.selected, WorkflowRow)
                return readable and (getattr(self.selected, "version", None) or 0) > 1
            case "retreat":
                return bool(self.panes.zoomed or self.current.filter)
            case "command_palette":
                return len(self.screen_stack) == 1
        return True

    def action_go(self, name: str) -> None:
        pane = self.screen_stack[0].query_one(f"#{name}")
        self.current = pane if isinstance(pane, RowList) else self.current
        self._zoom(pane if self.panes.zoomed else None)
        pane.focus()

    def action_open(self) -> None:
        self._zoom(self.panes.detail)
        self.panes.detail.focus()

    def action_zoom(self) -> None:
        self._zoom(None if self.panes.zoomed else self.focused)

    def action_retreat(self) -> None:
        if not self.panes.zoomed:
            self.current.set_filter("")
        self._zoom(None)
        self.current.focus()

    async def action_filter(self) -> None:
        from routedeck.tui.console.widgets.filter_box import FilterBox

        if self.panes.zoomed is self.panes.detail:
            self._zoom(None)
        await self.screen.query(FilterBox).remove()
        await self.mount(box := FilterBox(self.current))
        box.focus()

    def action_inbox(self) -> None:
        about = self.panes.detail.asks
        self._inbox = self.inbox_on((about or self.waiting)[0])
        self.push_screen(self._inbox)

    def inbox_on(self, first: RequestRow) -> "Inbox":
        from routedeck.tui.console.dialogs.inbox import Inbox

        return Inbox(self, first)

    def action_stages(self) -> None:
        from routedeck.tui.console.dialogs.plan_views import StagesSheet

        if isinstance(row := self.selected, WorkflowRow):
            self.push_screen(StagesSheet(self, row, self.stage_acts(row)))

    def stage_acts(self, row: WorkflowRow) -> dict[str, Any]:
        return {}

    def action_versions(self) -> None:
        from routedeck.tui.console.dialogs.plan_views import VersionsSheet

        if isinstance(row := self.selected, WorkflowRow):
            self.push_screen(VersionsSheet(self, row))

    def reveal(self, record_id: str) -> None:
        """Put the cursor on a run, a review or a plan of ours."""
        self.look()
        if row := self.views.local.find(record_id):
            job: Kind = "workflows" if isinstance(row, WorkflowRow) else "reviews"
            pane = self.panes.lists["runs" if isinstance(row, RunRow) else job]
            pane.select(row)
            if self.current is not pane:
                self.action_go(pane.kind)
            self.look()

    def action_help(self) -> None:
        from routedeck.tui.console.dialogs.help import Help

        self.push_screen(Help(self.described_bindings()))

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        if isinstance(renderable, ChopsUpdate):
            renderable = LeanUpdate(renderable.chops, renderable.spans, renderable.chop_ends)
        super()._display(screen, renderable)

    def _fatal_error(self) -> None:
        # Textual would print every local variable, keys and hidden text among them.
        self.failure = self._exception
        self.panic()

    def _zoom(self, pane: Widget | None) -> None:
        self.panes.zoom(pane)
        self._show_detail()

    def _show_header(self) -> None:
        summary, (mode, place) = self.views.summary(), self.identity()
        broken = [Span("✗ config.toml has an error", "bad")] if self.sources.trouble else []
        if self._drawn:
            self._take_requests(self.views.requests() if summary.needs_you else [])
        groups = [
            bars.needs_you(summary),
            mode,
            broken,
            bars.counts(summary),
            bars.spending(summary),
            place,
        ]
        name = [Span("routedeck", "strong")]
        self._header.show([name, *groups], bars.harness_state(self.views.foreign))

    def _take_requests(self, waiting: Sequence[RequestRow]) -> None:
        for _ in {row.key for row in waiting} - {row.key for row in self.waiting}:
            self.bell()
        self.waiting = waiting
        if self._inbox:
            self._inbox.catch_up()

    def _show_detail(self, *, records_changed: bool = True) -> None:
        if not self._drawn:
            return
        detail, trouble = self.panes.detail, self.sources.trouble
        detail.waiting = self.waiting
        if trouble and (self.current.kind == "routes" or not self.selected):
            detail.show_notes("config.toml", guidance.problem_notes(trouble))
        elif self.selected:
            detail.show_row(self.selected, records_changed=records_changed)
        elif self.panes.lists["runs"].most_rows:
            detail.show_notes("Detail", paragraphs("Nothing is selected.", "dim"))
        else:
            detail.show_notes("Welcome", self.welcome())
        if records_changed:
            self._show_keys()

    def _show_keys(self) -> None:
        hinted = (one for one in self.described_bindings() if one.show)
        hints = [
            bars.key_hint(self.get_key_display(binding), binding.description)
            for binding in sorted(hinted, key=lambda one: _HINT_RANK.get(one.action, 0))
            if self.is_hinted(binding.action)
        ]
        self._footer.show(hints, [*bars.key_hint("?", "help  "), *bars.key_hint("q", "quit")])

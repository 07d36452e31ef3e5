"""The race screen: the attempts side by side, live. It only reads."""

from functools import partial
from itertools import islice

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import ModalScreen

from routedeck.core.views.rows import AttemptRow, RaceRow, RunRow
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.pages.diff import DiffScreen
from routedeck.tui.console.widgets.attempt_column import AttemptColumn
from routedeck.tui.console.widgets.bars import Bar, Button, key_hint
from routedeck.tui.console.widgets.form import TextBlock
from routedeck.tui.display import races
from routedeck.tui.display.layout.blocks import wrapped
from routedeck.tui.display.layout.text import Paragraph, Span, fit, span, width_of

_MIN_COLUMN, _WIDE_FROM = 26, 130
_STREAM_SECONDS = 0.15
_ALIASES = {"quit": "back", "race": "back", "open": "diff"}


class RaceScreen(ModalScreen[None], inherit_bindings=False):
    """Each action is the method `do_NAME`, named as in `keys`."""

    AUTO_FOCUS = ""

    def __init__(self, console: ConsoleHost, race: RaceRow, start: str | None = None) -> None:
        """`start` is the run to select."""
        super().__init__()
        self._host, self.race = console, race
        self.columns = [AttemptColumn(console.views, attempt) for attempt in race.attempts]
        self.index = next((n for n, one in enumerate(race.attempts) if one.id == start), 0)
        self.marked: str | None = None
        """The attempt that the next one is to be compared with."""
        self._first, self._fitting = 0, len(self.columns)
        self._transcripts = False
        self._version: object = None
        self._header, self._result, self._footer = Bar(), TextBlock(), Bar(id="footer")

    @classmethod
    def open(cls, console: ConsoleHost) -> None:
        """Show the race of the selected row."""
        row = console.selected
        race = console.views.find_work(row.race or "") if isinstance(row, RunRow) else None
        if isinstance(row, RunRow) and isinstance(race, RaceRow):
            console.push_screen(cls(console, race, row.id))

    @property
    def attempt(self) -> AttemptRow:
        return self.race.attempts[self.index]

    def acting_keys(self) -> dict[str, str]:
        """Return the label of each action on the work that is possible now."""
        return {}

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._result
        yield Horizontal(*self.columns)
        yield self._footer

    def on_mount(self) -> None:
        self.app.clear_notifications()
        self._streaming = self.set_interval(_STREAM_SECONDS, self._follow_streams)
        self._host.rows_changed.subscribe(self, lambda _: self.reload())
        self.select(self.index)
        self.reload()

    def on_resize(self) -> None:
        self.select(self.index)

    def on_descendant_focus(self) -> None:
        for index, column in enumerate(self.columns):
            if column.body is self.focused:
                self.select(index)

    def on_key(self, event: events.Key) -> None:
        if name := self._host.keymap.action_of(event.key, event.character):
            event.stop()
            self.perform(_ALIASES.get(name, name))

    def perform(self, name: str) -> None:
        if self.is_active and (action := getattr(self, f"do_{name}", None)):
            action()

    def reload(self) -> None:
        views = self._host.views
        self._version = views.version()
        if not isinstance(race := views.find_work(self.race.id), RaceRow):
            return self.do_back()  # The journal was replaced.
        self.race = race
        for column, attempt in zip(self.columns, race.attempts, strict=True):
            marked = attempt.id == self.marked
            column.show(race, attempt, transcript=self._transcripts, marked=marked)
        is_live = any(map(races.is_busy, race.attempts))
        self._streaming.resume() if is_live else self._streaming.pause()
        return self._show_bars()

    def select(self, index: int) -> None:
        """Move the focus to a column, and scroll sideways to it."""
        self.index, count = index % len(self.columns), len(self.columns)
        room = self._fitting = min(count, max(1, self.app.size.width // _MIN_COLUMN))
        self._first = max(min(self._first, self.index, count - room), self.index - room + 1)
        for number, column in enumerate(self.columns):
            column.display = self._first <= number < self._first + room
            column.set_class(number == self.index, "selected")
        self.set_focus(self.columns[self.index].body)
        self._show_bars()

    def do_back(self) -> None:
        if self.marked:
            self.marked = None
            self.reload()
        elif self.is_active:
            self.dismiss()

    def do_next_pane(self) -> None:
        self.select(self.index + 1)

    def do_previous_pane(self) -> None:
        self.select(self.index - 1)

    def do_follow(self) -> None:
        self._transcripts = not self._transcripts
        self.reload()

    def do_diff(self) -> None:
        self._host.history.point_at(self.attempt.run)
        DiffScreen.open(self._host)

    def do_inbox(self) -> None:
        if self._host.waiting:
            self._host.open_inbox(self._host.waiting[0])

    def do_help(self) -> None:
        from routedeck.tui.console.pages.help import Help

        self._host.push_screen(Help(self._host, in_a_race=True))

    def _follow_streams(self) -> None:
        if self.is_active and self._host.views.version() != self._version:
            self.reload()

    def _show_bars(self) -> None:
        race, waiting = self.race, len(self._host.waiting)
        hidden = self._first, len(self.columns) - self._first - self._fitting
        more = f"‹ {hidden[0]} more " * bool(hidden[0]) + f"{hidden[1]} more ›" * bool(hidden[1])
        label = [span(race.intent or race.excerpt)]
        label = fit(label, min(width_of(label), self.app.size.width // 3))
        left = [[span(race.id, "strong")], label, [span(races.total(race), "dim")]]
        right = [
            Button([Span(f"! {waiting} waiting" * bool(waiting), "warn")], self.do_inbox),
            Button([Span(more.strip(), "info")], self.do_next_pane),
        ]
        self._header.show((list(map(Button, left)), right))
        result = wrapped(races.result_lines(race), self.app.size.width - 2)
        self._result.show([Paragraph(line) for line in islice(result, 3)])
        changed = any(one.run.changed_files for one in race.attempts)
        reading = {
            "next_pane": "next attempt",
            "diff": "diff" * bool(self.attempt.run.changed_files),
            "follow": ("changes" if self._transcripts else "transcripts") * changed,
        }
        always = {"help": "help", "back": "back"}
        acting, others, last = map(self._hints, (self.acting_keys(), reading, always))
        tall = self.app.size.width < _WIDE_FROM
        self._footer.set_class(tall, "tall")
        self._footer.show(*[(acting, []), (others, last)] if tall else [([*acting, *others], last)])

    def _hints(self, labels: dict[str, str]) -> list[Button]:
        return [
            key_hint(key, label, partial(self.perform, name))
            for name, label in labels.items()
            if label and (key := self._host.keymap.shown(name))
        ]

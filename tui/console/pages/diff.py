"""The diff screen: a change file by file, with findings at their lines. It only reads."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import ModalScreen

from routedeck.core.model.findings import Finding
from routedeck.core.model.patches import FilePatch
from routedeck.core.rules.line_comments import LineComment
from routedeck.core.views.by_kind.changes import ChangeView
from routedeck.core.views.hosts.host import with_placeholders
from routedeck.core.views.rows import Row
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.widgets.bars import Bar, Button, key_hint
from routedeck.tui.console.widgets.diff_panes import CodePane, FileList
from routedeck.tui.console.widgets.search_boxes import FindBox
from routedeck.tui.display.diff.file_view import SIDE_BY_SIDE_FROM, FileView
from routedeck.tui.display.diff.notes import Note
from routedeck.tui.display.diff.outline import Outline
from routedeck.tui.display.layout.formats import plural
from routedeck.tui.display.layout.text import Span

_MIN_LIST, _MAX_LIST, _LIST_SHARE = 26, 42, 0.21
_WIDE_FROM = 150
_ALIASES = {"quit": "back", "diff": "back", "previous_pane": "next_pane"}


class DiffScreen(ModalScreen[None], inherit_bindings=False):
    """Each action is the method `do_NAME`, named as in `keys`."""

    AUTO_FOCUS = "CodePane"

    def __init__(self, console: ConsoleHost, row: Row, change: ChangeView) -> None:
        super().__init__()
        self._host, self._row, self.change = console, row, change
        self._recent = False
        self._sought: re.Pattern[str] | None = None
        self._side_by_side: bool | None = None
        """None leaves it to the width."""
        self._hinted: object = None
        self._header, self._footer = Bar(), Bar(id="footer")
        self.files = FileList(Outline(change, self.read_comments()), self._open_file)
        self.code = CodePane(self._cross, self._show_keys)

    @classmethod
    def open(cls, console: ConsoleHost) -> None:
        """Show the change of the selected row."""
        console.when_ready(partial(cls._open, console))

    @classmethod
    def _open(cls, console: ConsoleHost) -> None:
        if (row := console.selected) and (change := console.views.change(row)):
            console.push_screen(cls(console, row, change))
        else:
            console.drop_held_keys()
            console.notify_info("No diff is on record.")

    def read_comments(self) -> Sequence[LineComment]:
        return ()

    def acting_keys(self) -> dict[str, str]:
        """Return the label of each action on the work that is possible now."""
        return {}

    @property
    def note(self) -> Note | None:
        """The finding or the comment under the cursor."""
        return row if isinstance(row := self.code.row, Note) else None

    def compose(self) -> ComposeResult:
        self._fit()
        yield self._header
        yield Horizontal(self.files, self.code)
        yield self._footer

    def on_mount(self) -> None:
        self.app.clear_notifications()
        self._host.rows_changed.subscribe(self, lambda _: self.reload())
        self._open_file(0)
        self._show_header()

    def on_resize(self) -> None:
        self._fit()
        if self._splits() != self.code.view.side_by_side:
            self._reopen()
        self._show_keys()

    def on_descendant_focus(self) -> None:
        self.files.draw()
        self.code.draw()

    def on_key(self, event: events.Key) -> None:
        name = self._host.keymap.action_in_diff(event.key, event.character)
        if name and not isinstance(self.focused, FindBox):
            event.stop()
            self.perform(_ALIASES.get(name, name))

    def perform(self, name: str) -> None:
        if self.is_active and (action := getattr(self, f"do_{name}", None)):
            action()

    @with_placeholders
    def reload(self, *, force: bool = False) -> None:
        """Follow the record: a new turn, a verdict, a dismissal."""
        views, selected = self._host.views, self._host.selected
        # Starting a review or a fix from here selects the new review.
        if selected and selected.key == self._row.key:
            self._row = selected
        elif selected and selected.host == self._row.host:
            newer = views.change(selected)
            self._row = selected if newer and newer.thread == self.change.thread else self._row
        change = views.change(self._row)
        if change is None:  # It was forgotten.
            self.display = False
            return self.do_back()
        before, self.change = self.change, change
        self._recent &= change.diff.recent is not None
        if force or (before.diff, before.review) != (change.diff, change.review):
            name = self.code.view.file.name
            self.files.outline = Outline(change, self.read_comments(), recent=self._recent)
            names = [file.name for file in self.files.outline.files]
            self.files.index = names.index(name) if name in names else 0
            self._reopen()
        self.files.outline.change = change
        self.files.draw()
        self._show_header()
        return self._show_keys()

    def on_screen_resume(self) -> None:
        if not self.display:
            self.do_back()

    def do_back(self) -> None:
        if self.is_active:
            self.dismiss()

    def do_next_pane(self) -> None:
        (self.files if self.code.has_focus and self.files.display else self.code).focus()

    def do_open(self) -> None:
        self.code.focus()

    def do_zoom(self) -> None:
        self.files.display = not self.files.display
        self.code.focus()
        self.on_resize()

    def do_help(self) -> None:
        from routedeck.tui.console.pages.help import Help

        self._host.push_screen(Help(self._host, in_a_diff=True))

    def do_inbox(self) -> None:
        if self._host.waiting:
            self._host.open_inbox(self._host.waiting[0])

    def do_next_file(self) -> None:
        self.files.move(1)

    def do_previous_file(self) -> None:
        self.files.move(-1)

    def do_next_change(self, step: int = 1) -> None:
        self._seek(step, FileView.starts_change, lambda file: file.hunks)

    def do_previous_change(self) -> None:
        self.do_next_change(-1)

    def do_next_finding(self, step: int = 1) -> None:
        outline = self.files.outline
        if not outline.notes:
            self._host.notify_info("There is no finding or comment.")
        self._seek(
            step,
            lambda view, index: isinstance(view.rows[index], Note),
            lambda file: file.name in outline.notes,
        )

    def do_previous_finding(self) -> None:
        self.do_next_finding(-1)

    def do_filter(self) -> None:
        self.mount(box := FindBox(self.code, self))
        self.set_focus(box)

    def find(self, phrase: str) -> None:
        """Highlight a phrase in the code, and go to it."""
        self._sought = re.compile(re.escape(phrase), re.IGNORECASE) if phrase else None
        self._reopen()
        if self.code.row is None or not self.code.view.has_match(self.code.cursor):
            self.go_to_found(1)

    def go_to_found(self, step: int) -> None:
        if sought := self._sought:
            self._seek(step, FileView.has_match, lambda file: sought.search(file.hunks))

    def do_side_by_side(self) -> None:
        self._side_by_side = not self._splits()
        self._reopen()

    def do_last_cycle(self) -> None:
        if self.change.diff.recent is None:
            self._host.notify_info("There is no earlier cycle or turn to compare with.")
        else:
            self._recent = not self._recent
            self.reload(force=True)

    def _fit(self) -> None:
        width = self.app.size.width
        self._list_width = min(max(int(width * _LIST_SHARE), _MIN_LIST), _MAX_LIST, width // 3)
        self.files.styles.width = self._list_width
        self._footer.set_class(width < _WIDE_FROM, "tall")

    def _splits(self) -> bool:
        room = self.app.size.width - self._list_width * self.files.display
        return room >= SIDE_BY_SIDE_FROM if self._side_by_side is None else self._side_by_side

    def _view_of(self, index: int) -> FileView:
        outline = self.files.outline
        if not outline.files:
            return FileView.empty()
        file = outline.files[index]
        return FileView(
            file, outline.notes.get(file.name, ()), side_by_side=self._splits(), sought=self._sought
        )

    def _open_file(self, index: int) -> None:
        view = self._view_of(index)
        self._show(index, view, view.first_row)

    def _show(self, index: int, view: FileView, cursor: int) -> None:
        self.files.index = index
        self.files.draw()
        self.code.show(view, cursor)

    def _reopen(self) -> None:
        """Lay the file out anew, with the cursor on the same note or line."""
        old, view, note = self.code.view, self._view_of(self.files.index), self.note
        line = old.line_at(self.code.cursor) if old.file.name == view.file.name else None
        cursor = view.row_of(note) if note else None
        if cursor is None:
            cursor = view.row_near(line) if line else view.first_row
        self._show(self.files.index, view, cursor)

    def _cross(self, step: int) -> None:
        """Move the cursor on into the next or the previous file."""
        if 0 <= (index := self.files.index + step) < len(self.files.outline.files):
            view = self._view_of(index)
            self._show(index, view, 0 if step > 0 else len(view.rows) - 1)

    def _seek(
        self,
        step: int,
        wanted: Callable[[FileView, int], bool],
        in_file: Callable[[FilePatch], object],
    ) -> None:
        """Go to the next row that is wanted, through the files and round to the start."""
        count = len(self.files.outline.files)
        for turn in range(count + 1 if count else 0):
            index = (self.files.index + turn * step) % count
            if not in_file(self.files.outline.files[index]):
                continue
            view = self._view_of(index) if turn else self.code.view
            rows = range(len(view.rows))[::step]
            ahead = (at for at in rows if turn or (at - self.code.cursor) * step > 0)
            if (found := next((at for at in ahead if wanted(view, at)), None)) is not None:
                self._show(index, view, found)
                self.code.point_at(found, centre=True)
                if self.files.has_focus:
                    self.code.focus()
                return

    def _show_header(self) -> None:
        outline, diff = self.files.outline, self.change.diff
        since = f"since the last {'review' if diff.since_review else 'turn'}"
        unsent = f"✎ {plural(len(outline.comments), 'comment')} to send"
        waiting = len(self._host.waiting)
        right = [
            Button([Span(since * self._recent, "info")], self.do_last_cycle),
            Button(
                [Span(unsent * bool(outline.comments), "accent")], partial(self.perform, "send")
            ),
            Button([Span(f"! {waiting} waiting" * bool(waiting), "warn")], self.do_inbox),
        ]
        self._header.show(([Button(line) for line in outline.summary()], right))

    def _show_keys(self) -> None:
        notes = [note for notes in self.files.outline.notes.values() for note in notes]
        has_findings = any(isinstance(note.about, Finding) for note in notes)
        recent = "whole change" if self._recent else "last cycle"
        reading = {
            "next_finding": ("next finding" if has_findings else "next comment") * bool(notes),
            "next_file": "next file" * (len(self.files.outline.files) > 1),
            "last_cycle": recent * (self.change.diff.recent is not None),
            "next_change": "next change",
            "filter": "find",
            "side_by_side": "one column" if self._splits() else "side by side",
            "zoom": "hide files" if self.files.display else "show files",
        }
        acting, tall = self.acting_keys(), self._footer.has_class("tall")
        if self._hinted == (wanted := (acting, reading, tall, self._host.keymap)):
            return
        self._hinted = wanted
        first, second, always = map(
            self._hints, (acting, reading, {"help": "help", "back": "back"})
        )
        if not tall:
            self._footer.show(([*first, *second], always))
        else:
            self._footer.show((first or second[:3], []), (second if first else second[3:], always))

    def _hints(self, labels: dict[str, str]) -> list[Button]:
        return [
            key_hint(key, label, partial(self.perform, name))
            for name, label in labels.items()
            if label and (key := self._host.keymap.shown_in_diff(name))
        ]

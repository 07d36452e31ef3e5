"""The input boxes for a list's filter and for finding a phrase in a text."""

from typing import Protocol

from textual.binding import Binding
from textual.timer import Timer
from textual.widget import Widget

from routedeck.tui.console.widgets.form import TextField
from routedeck.tui.console.widgets.row_list import RowList

# In a long list each new text takes a while, so a burst of letters is taken as one.
_PAUSE_SECONDS = 0.04


class Searchable(Protocol):
    def find(self, phrase: str) -> None: ...
    def go_to_found(self, step: int) -> None: ...


class _Box(TextField):
    BINDINGS = [Binding("escape", "clear", show=False)]
    _pause: Timer | None = None
    _before = ""

    def __init__(self, pane: Widget, text: str, placeholder: str) -> None:
        super().__init__(text, placeholder)
        self.select_on_focus = False
        self.add_class("box")
        self._pane = pane

    def apply(self) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.cursor_position = len(self.value)

    def on_input_changed(self) -> None:
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(_PAUSE_SECONDS, self.apply)

    def on_input_blurred(self) -> None:
        self.apply()
        self.remove()

    def action_clear(self) -> None:
        self.value = self._before
        self.action_leave()

    def action_leave(self) -> None:
        self.apply()
        self._pane.focus()


class FilterBox(_Box):
    BINDINGS = [Binding("enter,down,up", "take", show=False)]

    def __init__(self, pane: RowList, text: str) -> None:
        super().__init__(pane, text, "words  state:failed  source:harness  project:shop  said:…")
        self._list, self._before = pane, pane.filter

    def apply(self) -> None:
        if self.value != self._list.filter:
            self._list.set_filter(self.value)

    def action_take(self) -> None:
        self.action_leave()
        # Its first hit stays selected when the filter is cleared.
        if self._list.phrase:
            self._list.hold()


class FindBox(_Box):
    BINDINGS = [
        Binding("enter,down", "step(1)", show=False),
        Binding("up", "step(-1)", show=False),
    ]

    def __init__(self, pane: Widget, text: Searchable) -> None:
        super().__init__(pane, "", "a phrase to find   ⏎ ↓ next  ↑ previous  esc close")
        self._text, self._applied = text, ""

    def apply(self) -> None:
        if self.value != self._applied:
            self._applied = self.value
            self._text.find(self.value)

    def action_step(self, by: int) -> None:
        if self.value == self._applied:
            self._text.go_to_found(by)
        else:
            self.apply()

"""The line in which a list's filter is typed."""

from textual.binding import Binding

from routedeck.tui.console.widgets.form import TextField
from routedeck.tui.console.widgets.row_list import RowList


class FilterBox(TextField):
    BINDINGS = [Binding("escape", "clear", show=False)]

    def __init__(self, pane: RowList) -> None:
        hint = "words to match, such as: failed, a route, harness"
        super().__init__(pane.filter, hint)
        self._pane = pane

    def on_input_changed(self) -> None:
        self._pane.set_filter(self.value)
        self._pane.post_message(RowList.Moved())

    def on_input_submitted(self) -> None:
        self._pane.focus()

    def on_input_blurred(self) -> None:
        self.remove()

    def action_clear(self) -> None:
        self.value = ""
        self._pane.set_filter("")
        self._pane.focus()

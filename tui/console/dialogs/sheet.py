"""A page to read, over the panes."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget

from routedeck.tui.console.widgets.bars import Bar, Button, key_hint
from routedeck.tui.console.widgets.pager import Pager
from routedeck.tui.console.widgets.painting import as_text
from routedeck.tui.display.text import Line, Span


class Sheet(ModalScreen[None]):
    AUTO_FOCUS = "Pager"
    BINDINGS = [Binding("escape,q", "close", show=False)]

    def __init__(self, *above: Widget) -> None:
        super().__init__()
        self.body, self._bar = Pager(), Bar()
        self.frame = Vertical(*above, self.body, self._bar, id="sheet")
        self._buttons: Sequence[Button] = ()

    def compose(self) -> ComposeResult:
        yield self.frame

    def entitle(self, title: Line) -> None:
        self.frame.border_title = as_text(title)
        self.on_pager_scrolled()

    def show_buttons(self, buttons: Sequence[Button]) -> None:
        self._buttons = buttons
        self.on_pager_scrolled()

    def on_pager_scrolled(self) -> None:
        more = Button(
            [Span("↓ more" * self.body.goes_on, "warn")], lambda: self.body.take("page_down")
        )
        self._bar.show(self._buttons, [more, key_hint("esc", "close", self.action_close)])

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()

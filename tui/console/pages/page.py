"""Base classes of the pages that open over the panes."""

from collections.abc import Sequence
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget

from routedeck.tui.console.widgets.bars import Bar, Button, key_hint
from routedeck.tui.console.widgets.canvas import as_text
from routedeck.tui.console.widgets.pager import Pager
from routedeck.tui.display.layout.text import Line, Span


class PageScreen(ModalScreen[None]):
    AUTO_FOCUS = "Pager"
    BINDINGS = [Binding("escape,q", "close", show=False)]

    def __init__(self, *above: Widget) -> None:
        super().__init__()
        self.body, self._bar = Pager(), Bar()
        self.frame = Vertical(*above, self.body, self._bar, id="sheet")
        self._buttons: Sequence[Button] = ()

    def compose(self) -> ComposeResult:
        yield self.frame

    def on_mount(self) -> None:
        self.app.clear_notifications()  # they would cover its keys

    def set_title(self, title: Line) -> None:
        self.frame.border_title = as_text(title)
        self.on_pager_scrolled()

    def show_buttons(self, buttons: Sequence[Button]) -> None:
        self._buttons = buttons
        self.on_pager_scrolled()

    def on_pager_scrolled(self) -> None:
        more = Button(
            [Span("↓ more" if self.body.more_below else "", "warn")],
            lambda: self.body.take("page_down"),
        )
        self._bar.show((self._buttons, [more, key_hint("esc", "close", self.action_close)]))

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()


class TabbedPage(PageScreen):
    BINDINGS = [
        Binding("right,tab,l", "step(1)", show=False),
        Binding("left,shift+tab,h", "step(-1)", show=False),
    ]

    def __init__(self, title: str, tabs: Sequence[str], others: Sequence[Button] = ()) -> None:
        super().__init__()
        self.tab = tabs[0]
        self._title, self._tabs, self._others = title, tabs, others

    def show_tab(self) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.set_title([Span(self._title, "accent")])
        self.choose(self.tab)

    def action_step(self, by: int) -> None:
        self.choose(self._tabs[(self._tabs.index(self.tab) + by) % len(self._tabs)])

    def choose(self, tab: str) -> None:
        self.tab = tab
        tabs = [
            Button(
                [Span(f"● {name}", "strong") if name == tab else Span(name, "dim")],
                partial(self.choose, name),
            )
            for name in self._tabs
        ]
        self.show_buttons([Button([Span("←→", "accent")]), *tabs, *self._others])
        self.body.jump(to_end=False)
        self.show_tab()

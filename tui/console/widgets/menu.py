"""A list to pick from, with the arrows, the mouse or a few letters."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen

from routedeck.tui.console.widgets.canvas import as_text
from routedeck.tui.console.widgets.form import TextField
from routedeck.tui.console.widgets.options import OptionList
from routedeck.tui.display.layout.text import Line, Span, blank, fit, span, width_of

_MAX_LABEL_WIDTH = 28
_PAGE = 8
_CHECK_SECONDS = 0.25


class MenuItem(NamedTuple):
    label: str
    about: Line
    act: Callable[[], object]
    key: str = ""
    preview: Callable[[], object] | None = None
    """Called when the cursor reaches the item."""


class Menu(ModalScreen[None]):
    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("escape", "cancel", show=False),
        Binding("enter", "pick", show=False, priority=True),
        Binding("down,tab", "step(1)", show=False),
        Binding("up,shift+tab", "step(-1)", show=False),
        Binding("pagedown", f"step({_PAGE})", show=False),
        Binding("pageup", f"step(-{_PAGE})", show=False),
    ]

    def __init__(
        self,
        title: str,
        entries: Sequence[MenuItem],
        *,
        first: int = 0,
        on_cancel: Callable[[], object] = lambda: None,
        is_valid: Callable[[], bool] = lambda: True,
    ) -> None:
        """The menu closes when `is_valid` returns False."""
        super().__init__()
        self._title, self._entries, self._on_cancel = title, entries, on_cancel
        self._is_valid = is_valid
        self._shown, self._cursor, self._typed = list(entries), first, ""
        self._field = TextField(placeholder="type to narrow")
        self._options = OptionList(self._pick, "surface")
        self._sheet = Vertical(self._field, self._options, id="sheet")

    def compose(self) -> ComposeResult:
        self._options.styles.height = max(len(self._entries), 1)
        yield self._sheet

    def on_mount(self) -> None:
        self.on_resize()
        self._show()
        self.set_interval(_CHECK_SECONDS, self._check)

    def on_resize(self) -> None:
        self._options.styles.max_height = max(self.app.size.height - 7, 1)

    def on_input_changed(self) -> None:
        self._narrow()

    def on_click(self, event: events.Click) -> None:
        event.stop()
        if event.widget is self:
            self.action_cancel()

    def on_mouse_scroll_down(self) -> None:
        self.action_step(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_step(-1)

    def action_step(self, by: int) -> None:
        count = len(self._shown) or 1
        at = self._cursor + by
        self._cursor = at % count if abs(by) == 1 else min(max(at, 0), count - 1)
        self._show()

    def action_pick(self) -> None:
        self._narrow()
        self._pick(self._cursor)

    def action_cancel(self) -> None:
        if self.is_active:
            self.dismiss()
            self._on_cancel()

    def _check(self) -> None:
        if self.is_active and not self._is_valid():
            self.dismiss()
            self.notify("The row that the menu was about has changed.", timeout=4)

    def _pick(self, index: int) -> None:
        self._check()
        if index < len(self._shown) and self.is_active:
            self.dismiss()
            self._shown[index].act()

    def _narrow(self) -> None:
        typed = self._field.value.casefold().strip()
        if typed != self._typed:
            matching = (item for item in self._entries if _matches(item, typed.split()))
            self._shown = sorted(matching, key=lambda item: not item.label.startswith(typed))
            self._typed, self._cursor = typed, 0
            self._show()

    def _show(self) -> None:
        if self._shown and (preview := self._shown[self._cursor].preview):
            preview()
        self._sheet.border_title = as_text([span(self._title, "accent")])
        self._sheet.border_subtitle = as_text([Span("↑↓ move · ⏎ pick · esc close", "dim")])
        keys = max(
            (width_of([span(item.key)]) + 2 for item in self._entries if item.key), default=0
        )
        labels = max((width_of([span(item.label)]) for item in self._entries), default=0)
        lines: list[Line] = [
            [
                *fit([span(item.key, "accent")], keys),
                *fit([span(item.label, "strong")], min(labels, _MAX_LABEL_WIDTH)),
                blank(2),
                *item.about,
            ]
            for item in self._shown
        ]
        nothing = [Span("Nothing matches." if self._entries else "There is none.", "dim")]
        self._options.show(lines or [nothing], self._cursor if lines else None)


def _matches(entry: MenuItem, words: Sequence[str]) -> bool:
    text = f"{entry.label} {''.join(part.text for part in entry.about)}".casefold()
    return all(word in text for word in words)

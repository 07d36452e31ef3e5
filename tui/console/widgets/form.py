"""Form widgets. Tab moves between fields, and Enter submits from any of them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Generic, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input, Label, Static, TextArea

from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.tui.console.widgets.bars import Button, in_a_row, key_hint, line_of, press_at
from routedeck.tui.console.widgets.canvas import as_text
from routedeck.tui.display.layout.text import Paragraph, Span, span, width_of, wrap

_BORDER_AFTER_SUBTITLE = 3
_ROOM_BESIDE_MOVES = 36
_Value = TypeVar("_Value")


class TextBlock(Static):
    _paragraphs: Sequence[Paragraph] = ()

    def show(self, paragraphs: Sequence[Paragraph]) -> None:
        self._paragraphs = paragraphs
        self.display = bool(paragraphs)
        self.on_resize()

    def on_resize(self) -> None:
        lines = (line for text in self._paragraphs for line in wrap(text, self.size.width or 72))
        self.update(Text("\n").join(map(as_text, lines)))


class Chooser(Widget, Generic[_Value], can_focus=True):
    """One of a few values, side by side. Left, right and space change it."""

    BINDINGS = [
        Binding("left", "step(-1)", show=False),
        Binding("right,space", "step(1)", show=False),
    ]

    def __init__(self, choices: Mapping[str, _Value]) -> None:
        super().__init__()
        self._choices = choices
        self._index = 0
        self.touched = False

    @property
    def value(self) -> _Value:
        return list(self._choices.values())[self._index]

    @property
    def label(self) -> str:
        return list(self._choices)[self._index]

    def offers(self, value: object) -> bool:
        return value in self._choices.values()

    def choose(self, value: _Value) -> None:
        self._index = list(self._choices.values()).index(value)
        self.refresh()

    def default_to(self, value: _Value) -> None:
        if not self.touched:
            self.choose(value)

    def action_step(self, by: int) -> None:
        self._index = (self._index + by) % len(self._choices)
        self.touched = True
        self.refresh()
        # Not by a message: a Tab that was typed ahead must find the fields that this brings.
        self.query_ancestor(Form).changed()

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            press_at(self._options(), offset.x)

    def render(self) -> Text:
        text = as_text(line_of(self._options()))
        text.rstrip()
        text.truncate(self.size.width, overflow="ellipsis")
        text.no_wrap = True
        return text

    def _options(self) -> list[Button]:
        """Return the options, skipping as many first ones as the chosen one needs to fit."""
        options = [
            Button(
                [span(f"● {name}  ", "strong") if at == self._index else span(f"{name}  ", "dim")],
                partial(self.action_step, at - self._index),
            )
            for at, name in enumerate(self._choices)
        ]
        first, room = 0, self.size.width - 2
        while first < self._index and width_of(line_of(options[first : self._index + 1])) > room:
            first += 1
        earlier = Button([Span("… " if first else "", "dim")], partial(self.action_step, -1))
        return [earlier, *options[first:]]


def one_of(values: Iterable[_Value]) -> Chooser[_Value]:
    return Chooser({str(value): value for value in values})


class Fold(TextBlock, can_focus=True):
    """A line that stands for some fields until it is opened."""

    BINDINGS = [Binding("right,space", "screen.unfold", show=False)]

    def __init__(self, fields: Sequence[Widget]) -> None:
        super().__init__()
        self.fields = fields
        self.is_open = False

    def on_click(self) -> None:
        self.query_ancestor(Form).action_unfold()


class PromptBox(TextArea):
    """A multi-line field. Enter submits the form, so Ctrl+J breaks a line."""

    def __init__(self, placeholder: str, text: str = "") -> None:
        super().__init__(text, placeholder=placeholder, highlight_cursor_line=False)
        self.cursor_blink = False

    def render_line(self, y: int) -> Strip:
        # Textual cannot wrap a placeholder in no room.
        return super().render_line(y) if self.content_size.width > 1 else Strip.blank(0)

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def on_key(self, event: events.Key) -> None:
        if event.key in ("ctrl+j", "shift+enter"):
            event.prevent_default()
            self.insert("\n")

    def on_paste(self, event: events.Paste) -> None:
        event.text = terminal_safe(event.text.replace("\r\n", "\n").replace("\r", "\n"))


class TextField(Input):
    def __init__(self, value: str = "", placeholder: str = "", longest: int = 0) -> None:
        super().__init__(terminal_safe(value), placeholder=placeholder, max_length=longest)
        self.cursor_blink = False

    def on_paste(self, event: events.Paste) -> None:
        # Spaces at its ends stay: it may be a part of what is being typed.
        event.text = terminal_safe(re.sub(r"(?<!\s)\s*[^\S ]\s*", " ", event.text.strip("\r\n")))


class Form(ModalScreen[None]):
    AUTO_FOCUS = "PromptBox, Input, Chooser"
    BINDINGS = [
        Binding("escape", "close", show=False),
        Binding("enter", "submit", show=False, priority=True),
        Binding("ctrl+o", "unfold", show=False),
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
        Binding("pagedown", "page(1)", show=False, priority=True),
        Binding("pageup", "page(-1)", show=False, priority=True),
    ]
    fold: Fold | None = None

    def __init__(self, title: str, fields: dict[str, Widget] | None = None) -> None:
        super().__init__()
        self.notes = TextBlock()
        self._title, self._fields = title, fields or {}
        self._sheet = Vertical(id="sheet")
        self._buttons: list[Button] = []
        self._not_applicable: set[Widget] = set()

    def compose(self) -> ComposeResult:
        self._sheet.border_title = as_text([span(self._title, "accent")])
        self.show_buttons()
        with self._sheet:
            if self._fields:
                with Vertical(id="fields"):
                    for label, field in self._fields.items():
                        row = Horizontal(Label(label), field, classes="field")
                        row.display = self._is_shown(field)
                        yield row
            yield self.notes

    def buttons(self) -> list[Button]:
        """Return this form's own buttons, for the lower border."""
        return []

    def show_buttons(self) -> None:
        own = self.buttons()
        chooses = any(isinstance(field, Chooser) for field in self._fields.values())
        moves = [key_hint("tab", "next")] if len(self._fields) > 1 else []
        if self.fold and not self.fold.is_open:
            more = key_hint("^o", "more", self.action_unfold)
            moves = [more] if width_of(line_of(own)) > _ROOM_BESIDE_MOVES else [more, *moves]
        elif chooses and len(own) < 2:
            moves += [key_hint("←→", "choose")]
        buttons = [*own, *moves, key_hint("esc", "close", self.action_close)]
        self._buttons = in_a_row(buttons, Span(" · ", "dim"))
        self._sheet.border_subtitle = as_text(line_of(self._buttons))

    def on_click(self, event: events.Click) -> None:
        event.stop()
        sheet = self._sheet.region
        if event.screen_y == sheet.bottom - 1:
            start = sheet.right - _BORDER_AFTER_SUBTITLE - width_of(line_of(self._buttons))
            press_at(self._buttons, event.screen_x - start)

    def action_page(self, pages: int) -> None:
        self._sheet.scroll_relative(y=pages * (self._sheet.size.height - 1), animate=False)

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()

    def on_mount(self) -> None:
        self.changed()

    def on_descendant_focus(self) -> None:
        # Not :focus-within, which Textual's style cache carries over from one field to the next.
        for field in self._fields.values():
            if field.parent:
                field.parent.set_class(field is self.focused, "focused")

    def on_input_changed(self) -> None:
        self.changed()

    @property
    def focus_chain(self) -> list[Widget]:
        # Textual goes by position, and a field that was just shown has none yet.
        return [field for field in self._fields.values() if field.parent and field.parent.display]

    def show_field(self, field: Widget, shown: bool) -> None:
        """Show or hide a field that depends on another's value."""
        (self._not_applicable.discard if shown else self._not_applicable.add)(field)
        if field.parent:
            field.parent.display = self._is_shown(field)

    def _is_shown(self, field: Widget) -> bool:
        if self.fold and field in ([self.fold] if self.fold.is_open else self.fold.fields):
            return False
        return field not in self._not_applicable

    def action_unfold(self) -> None:
        """Show the folded fields, and go to the first."""
        if fold := self.fold:
            fold.is_open = True
            for field in (*fold.fields, fold):
                self.show_field(field, field not in self._not_applicable)
            self.set_focus(fold.fields[0])
            self.show_buttons()

    def changed(self) -> None:
        """Update the notes after a field has changed."""

    def action_submit(self) -> None:
        self.action_close()

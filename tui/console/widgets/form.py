"""What dialogs are made of. Tab moves between fields, and Enter submits from any of them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Label, Static, TextArea

from routedeck.core.text.drawable import drawable
from routedeck.tui.console.widgets.painting import as_text
from routedeck.tui.display.text import Paragraph, Span, span, width_of, wrap

_Value = TypeVar("_Value")


class Prose(Static):
    _paragraphs: Sequence[Paragraph] = ()

    def show(self, paragraphs: Sequence[Paragraph]) -> None:
        self._paragraphs = paragraphs
        self.display = bool(paragraphs)
        self.on_resize()

    def on_resize(self) -> None:
        lines = (line for one in self._paragraphs for line in wrap(one, self.size.width or 72))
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

    def choose(self, value: _Value) -> None:
        self._index = list(self._choices.values()).index(value)
        self.refresh()

    def action_step(self, by: int) -> None:
        self._index = (self._index + by) % len(self._choices)
        self.touched = True
        self.refresh()
        # Not by a message: a Tab that was typed ahead must find the fields that this brings.
        self.query_ancestor(Form).changed()

    def on_click(self) -> None:
        self.action_step(1)

    def render(self) -> Text:
        options = [
            span(f"● {name}  ", "strong") if index == self._index else span(f"{name}  ", "dim")
            for index, name in enumerate(self._choices)
        ]
        first = 0
        while (
            first < self._index and width_of(options[first : self._index + 1]) > self.size.width - 2
        ):
            first += 1
        text = as_text([Span("… " if first else "", "dim"), *options[first:]])
        text.rstrip()
        text.truncate(self.size.width, overflow="ellipsis")
        text.no_wrap = True
        return text


def one_of(values: Iterable[_Value]) -> Chooser[_Value]:
    return Chooser({str(value): value for value in values})


class PromptBox(TextArea):
    """Several lines. Enter belongs to the form, so Ctrl+J breaks a line."""

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, highlight_cursor_line=False)
        self.cursor_blink = False

    def on_key(self, event: events.Key) -> None:
        if event.key in ("ctrl+j", "shift+enter"):
            event.prevent_default()
            self.insert("\n")

    def on_paste(self, event: events.Paste) -> None:
        event.text = drawable(event.text.replace("\r\n", "\n").replace("\r", "\n"))


class TextField(Input):
    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(drawable(value), placeholder=placeholder)
        self.cursor_blink = False

    def on_paste(self, event: events.Paste) -> None:
        event.text = drawable(event.text, one_line=True)


class Form(ModalScreen[None]):
    AUTO_FOCUS = "PromptBox, Input, Chooser"
    BINDINGS = [
        Binding("escape", "dismiss", show=False),
        Binding("enter", "submit", show=False, priority=True),
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(self, title: str, keys: str, fields: dict[str, Widget] | None = None) -> None:
        super().__init__()
        self.notes = Prose()
        self._title, self._keys, self._fields = title, keys, fields or {}

    def compose(self) -> ComposeResult:
        with Vertical(id="sheet") as sheet:
            sheet.border_title = as_text([span(self._title, "accent")])
            sheet.border_subtitle = as_text([span(self._keys, "dim")])
            if self._fields:
                with Vertical(id="fields"):
                    for label, field in self._fields.items():
                        yield Horizontal(Label(label), field, classes="field")
            yield self.notes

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
        return [one for one in self._fields.values() if one.parent and one.parent.display]

    def show_field(self, field: Widget, shown: bool) -> None:
        """For one that means something only beside another's value."""
        if field.parent:
            field.parent.display = shown

    def changed(self) -> None:
        """Bring the notes in line with the fields."""

    def action_submit(self) -> None:
        self.dismiss()

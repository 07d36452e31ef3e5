"""The keys and the marks."""

from collections.abc import Sequence

from textual.binding import Binding

from routedeck.tui.console.widgets.form import Form
from routedeck.tui.display import marks
from routedeck.tui.display.text import GAP, Paragraph, Span, Tone


class Help(Form):
    BINDINGS = [
        Binding("question_mark,q", "dismiss", show=False),
        Binding("down,j", "scroll(1)", show=False),
        Binding("up,k", "scroll(-1)", show=False),
    ]

    def __init__(self, bindings: Sequence[Binding]) -> None:
        super().__init__("Keys", "↑↓ scroll · esc close")
        self._described = bindings

    def changed(self) -> None:
        keys = {
            self.app.get_key_display(binding.with_key(binding.key.split(",")[0])): binding.tooltip
            for binding in self._described
            if not binding.key.isdigit() and binding.action != "help"
        }
        keys["1-5 tab"] = "Go to a pane"
        keys["↑↓ j k"] = "Move; also page up, page down, home, end and the mouse"
        keys["^p"] = "Find an action by its name"
        lines = [
            Paragraph([Span(does, "plain")], [Span(key.ljust(9), "accent")])
            for key, does in keys.items()
        ]
        meanings: dict[str, tuple[Tone, list[str]]] = {}
        for status, mark in marks.STATUS.items():
            meanings.setdefault(mark.text, (mark.tone, []))[1].append(status)
        meanings |= {"▲": ("warn", ["warning"]), "h": ("info", ["harness"])}
        # Spaces that do not break, so that a mark stays beside its meaning.
        legend = [
            Span(f"{glyph} {', '.join(names)}".replace(" ", "\u00a0") + "  ", tone)
            for glyph, (tone, names) in meanings.items()
        ]
        self.notes.show([*lines, GAP, Paragraph(legend)])

    def action_scroll(self, lines: int) -> None:
        self.query_one("#sheet").scroll_relative(y=lines, animate=False)

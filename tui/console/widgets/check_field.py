"""The dialog field for a check command."""

from collections.abc import Sequence

from routedeck.tui.console.widgets.form import TextField
from routedeck.tui.display.layout.text import Paragraph, Span, paragraphs
from routedeck.tui.services.context import OperatorContext
from routedeck.tui.services.previews import suggested_check


class CheckField(TextField):
    """Suggests a check while it is empty. The right arrow key accepts the suggestion."""

    _suggested: str | None = None
    _suggested_for: str | None = None

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.value.strip()]))

    def offer(
        self, defaults: Sequence[str], folder: str, context: OperatorContext, *, adds: bool = False
    ) -> None:
        """Set the placeholder. `defaults` run if the field is empty, or always with `adds`."""
        if defaults:
            self._suggested = self._suggested_for = None
            self.placeholder = (
                "a further check (optional)" if adds else "in place of the project's (optional)"
            )
            return
        if folder != self._suggested_for:
            self._suggested, self._suggested_for = suggested_check(context, folder), folder
        self.placeholder = (
            f"none; → takes {self._suggested}"
            if self._suggested
            else "a command that must pass, such as pytest -q (optional)"
        )

    def action_cursor_right(self, select: bool = False) -> None:
        if self._suggested and not self.value:
            self.insert_text_at_cursor(self._suggested)
        else:
            super().action_cursor_right(select)


def command_notes(label: str, commands: Sequence[str]) -> list[Paragraph]:
    lead = [Span(f"{label}: ", "dim")]
    return [line for command in commands for line in paragraphs(command, "plain", lead)]

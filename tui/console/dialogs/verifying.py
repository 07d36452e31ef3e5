"""Checks the journal, and shows its head."""

from typing import TYPE_CHECKING

from routedeck.core.journal import verifying
from routedeck.core.views.local import LocalSource
from routedeck.tui.console.errands import run_errand
from routedeck.tui.console.guidance import problem_notes
from routedeck.tui.console.widgets.form import Form
from routedeck.tui.display.facts import field
from routedeck.tui.display.figures import plural
from routedeck.tui.display.text import Span, paragraphs

if TYPE_CHECKING:
    from routedeck.tui.console.app import Console


class VerifySheet(Form):
    def __init__(self, console: "Console") -> None:
        super().__init__("Verify the journal")
        self._deck = console

    def on_mount(self) -> None:
        home = self._deck.seat.home
        self.notes.show(paragraphs("Checking every event…", "accent", [Span("● ", "accent")]))
        run_errand(
            self._deck,
            lambda _: verifying.verify(LocalSource(home).journal, None),
            on_done=self._show,
            on_problem=lambda problem: self.notes.show(problem_notes(problem)),
        )

    def _show(self, found: verifying.Verified) -> None:
        counts = f"{plural(found.events, 'event')} and {plural(found.records, 'record')}"
        self.notes.show(
            [
                *paragraphs(f"Verified {counts}.", "ok", [Span("✓ ", "ok")]),
                *field("head", found.head, width=6),
                *field("not sealed until their turn ends:", ", ".join(found.unsealed), "dim", 0),
            ]
        )

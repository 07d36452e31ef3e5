"""Checks the journal, and shows its head."""

from routedeck.core.journal import verify
from routedeck.tui.console.background import run_in_thread
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.widgets.form import Form
from routedeck.tui.display.details import problem_notes
from routedeck.tui.display.layout.fields import field
from routedeck.tui.display.layout.formats import plural
from routedeck.tui.display.layout.text import Span, paragraphs
from routedeck.tui.services.totals import verified


class VerifyPage(Form):
    def __init__(self, console: ConsoleHost) -> None:
        where = f" · on {console.host_name}" if console.host_name else ""
        super().__init__(f"Verify the journal{where}")
        self._host = console

    def on_mount(self) -> None:
        context = self._host.context
        self.notes.show(paragraphs("Checking every event…", "accent", [Span("● ", "accent")]))
        run_in_thread(
            self._host,
            lambda _: verified(context),
            on_done=self._show,
            on_problem=lambda problem: self.notes.show(problem_notes(problem)),
        )

    def _show(self, found: verify.Verified) -> None:
        counts = f"{plural(found.events, 'event')} and {plural(found.records, 'record')}"
        self.notes.show(
            [
                *paragraphs(f"Verified {counts}.", "ok", [Span("✓ ", "ok")]),
                *field("head", found.head, width=6),
                *field(
                    "still working, so not checked in full:", ", ".join(found.unsealed), "dim", 0
                ),
            ]
        )

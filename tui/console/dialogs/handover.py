"""The dialog for handing a run over to another route."""

from collections.abc import Sequence

from routedeck.core.model.requests import Send
from routedeck.core.views.rows import RunRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.form import one_of
from routedeck.tui.display.layout.text import Paragraph, paragraphs
from routedeck.tui.display.routing import explanation
from routedeck.tui.display.tables import run_label
from routedeck.tui.services.previews import handover_routing, handover_terms


class HandoverDialog(Dialog):
    def __init__(self, console: OperatorHost, row: RunRow) -> None:
        self._run = handover_terms(console.operator, row.id)
        routes = console.views.configured or ()
        self._route = one_of([route.id for route in routes if route.id != self._run.route])
        if self._route.offers(self._run.suggested):
            self._route.choose(self._run.suggested or "")
        asked = (
            "A note for it (optional)." if self._run.has_pending_text else "What should it do next?"
        )
        self._prompt = self.draft_box(console, f"handover/{row.id}", asked)
        title = f"Hand over {run_label(row)[:50]}"
        super().__init__(console, title, "hand over", {"Text": self._prompt, "To": self._route})

    def request(self) -> Send:
        return Send(id=self._run.id, prompt=self._prompt.text, route=self._route.value)

    def preview(self) -> Sequence[Paragraph]:
        facts = handover_routing(self._operator, self._run.id, self._route.value)
        note = (
            f"{self._route.value} gets the files as they are, and the conversation with its tool "
            f"calls. {self._run.route} still counts as an author."
        )
        return [*paragraphs(note, "dim"), *explanation(facts, probe=True)]

"""The dialog for handing a run over to another route."""

from collections.abc import Sequence

from routedeck.core.model.records import Run
from routedeck.core.model.requests import Send
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.views.rows import RunRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.form import one_of
from routedeck.tui.display.layout.text import Paragraph, paragraphs
from routedeck.tui.display.routing import explanation
from routedeck.tui.display.tables import run_label


class HandoverDialog(Dialog):
    def __init__(self, console: OperatorHost, row: RunRow) -> None:
        journal = console.context.journal
        self._run = journal.require(Run, journal.latest_of_thread(journal.require(Run, row.id)))
        routes = console.views.configured or ()
        self._route = one_of([route.id for route in routes if route.id != self._run.route.id])
        self._suggested = False
        asked = "A note for it (optional)." if self._run.pending else "What should it do next?"
        self._prompt = self.draft_box(console, f"handover/{row.id}", asked)
        title = f"Hand over {run_label(row)[:50]}"
        super().__init__(console, title, "hand over", {"Text": self._prompt, "To": self._route})

    def request(self) -> Send:
        return Send(id=self._run.id, prompt=self._prompt.text, route=self._route.value)

    def preview(self) -> Sequence[Paragraph]:
        catalog, journal = self._operator.catalog(), self._host.context.journal
        if not self._suggested:
            self._suggested = True
            pool = RouteQuery.of_handover(catalog, self._run).selection(journal)
            for state in [*pool.worth_probing(), *pool.usable][:1]:
                self._route.choose(state.route.id)
        facts = RouteQuery.of_run(catalog, self._run, self._route.value).explanation(journal)
        note = (
            f"{self._route.value} gets the files as they are, and the conversation with its tool "
            f"calls. What {self._run.route.id} did keeps it an author."
        )
        return [*paragraphs(note, "dim"), *explanation(facts, probe=True)]

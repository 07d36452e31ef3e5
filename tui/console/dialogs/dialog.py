"""The dialogs in which an operator acts. Each keeps what was typed until the engine accepts it."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from textual.widget import Widget

from routedeck.core import requests
from routedeck.core.problems import Problem
from routedeck.core.requests import Request
from routedeck.core.rules.attesting import check_statement
from routedeck.core.rules.tasks import DataClass
from routedeck.core.views.rows import ReviewRow, RunRow, WorkflowRow
from routedeck.tui.console.errands import run_errand
from routedeck.tui.console.guidance import problem_notes
from routedeck.tui.console.widgets.form import Chooser, Form, PromptBox, TextField, one_of
from routedeck.tui.display.tables import run_label
from routedeck.tui.display.text import Paragraph, Span, paragraphs

if TYPE_CHECKING:
    from routedeck.tui.console.operating import OperatorConsole


class Dialog(Form):
    def __init__(
        self, console: "OperatorConsole", title: str, verb: str, fields: dict[str, Widget]
    ) -> None:
        moves = "tab next · ←→ choose · " * (len(fields) > 1)
        super().__init__(title, f"enter {verb} · {moves}esc close", fields)
        self._deck, self._seat = console, console.operator
        self._in_flight = False
        console.clear_notifications()  # they would cover it

    @abstractmethod
    def request(self) -> Request: ...

    def preview(self) -> Sequence[Paragraph]:
        """What submitting would do. May raise the problem that it would meet."""
        return ()

    def changed(self) -> None:
        try:
            self.notes.show(self.preview())
        except Problem as problem:
            self.notes.show(problem_notes(problem))

    def action_submit(self) -> None:
        self.send(self.request())

    def send(self, request: Request) -> None:
        if not self._in_flight:
            self._in_flight = True
            self._tell("Asking the engine…")
            run_errand(
                self._deck,
                self._seat,
                request,
                on_done=self._accepted,
                on_problem=self.refused,
                on_notice=self._tell,
            )

    def accepted(self, result: dict[str, Any]) -> None:
        self._deck.reveal(result.get("run") or result["id"])

    def accepted_too_late(self, result: dict[str, Any]) -> None:
        """The dialog was closed while the engine worked."""
        self.accepted(result)

    def _tell(self, notice: str) -> None:
        if notice and self.is_active:
            self.notes.show(paragraphs(notice, "accent", [Span("● ", "accent")]))

    def _accepted(self, result: dict[str, Any]) -> None:
        if self.is_active:
            self._deck.drop_held_keys()
            self.dismiss()
            self.accepted(result)
        else:
            self.accepted_too_late(result)

    def refused(self, problem: Problem) -> None:
        self._in_flight = False
        if self.is_active:
            # The preview may have said the same, and Enter must be seen to have been heard.
            refused = paragraphs("That did not go through.", "bad")
            self.notes.show([*refused, *problem_notes(problem)])
            # In a low terminal the mend, which comes last, would be out of sight.
            self.query_one("#sheet").scroll_end(animate=False)
        else:
            self._deck.report(problem)


class AttestDialog(Dialog):
    AUTO_FOCUS = "Input"

    def __init__(self, console: "OperatorConsole", route: str | None) -> None:
        self._route = one_of([one.id for one in console.views.configured or ()])
        if route:
            self._route.choose(route)
        self._by = TextField(placeholder="your name")
        self._basis = TextField(placeholder="what you read or ran")
        self._data_classes = Chooser[tuple[DataClass, ...]](
            {
                "confidential": ("confidential",),
                "confidential and restricted": ("confidential", "restricted"),
                "neither": (),
            }
        )
        self._domain = Chooser({"no": False, "yes": True})
        fields: dict[str, Widget] = {
            "Route": self._route,
            "By": self._by,
            "Basis": self._basis,
            "Data": self._data_classes,
            "Specialist": self._domain,
        }
        super().__init__(console, "Attest a route", "attest", fields)

    def request(self) -> requests.Attest:
        return requests.Attest(
            route=self._route.value,
            by=self._by.value,
            basis=self._basis.value,
            data_classes=self._data_classes.value,
            domain=self._domain.value,
            confirmed=True,
        )

    def preview(self) -> Sequence[Paragraph]:
        asked = self.request()
        if asked.by and asked.basis:
            check_statement(asked.by, asked.basis, asked.data_classes, domain=asked.domain)
        says = f"This records, in your name, that {asked.route} may take such work."
        return paragraphs(f"{says} It holds until its endpoint, provider or model changes.", "dim")


class SendDialog(Dialog):
    def __init__(self, console: "OperatorConsole", run: RunRow) -> None:
        self._run = run
        self._prompt = PromptBox("A follow-up. Ctrl+J breaks a line.")
        super().__init__(
            console, f"Send to {run_label(run)[:50]}", "send", {"Message": self._prompt}
        )

    def request(self) -> Request:
        return requests.Send(id=self._run.id, prompt=self._prompt.text)

    def preview(self) -> Sequence[Paragraph]:
        when = (
            "after the turn that it is in"
            if self._run.state == "RUNNING"
            else "in the same session"
        )
        return paragraphs(f"{self._run.route} gets it {when}.", "dim")


class CancelDialog(Dialog):
    def __init__(self, console: "OperatorConsole", row: RunRow | ReviewRow | WorkflowRow) -> None:
        self._row = row
        name = run_label(row) if isinstance(row, RunRow) else row.id
        name = f"the review of {row.subject}" if isinstance(row, ReviewRow) else name
        super().__init__(console, f"Cancel {name[:50]}?", "cancel it", {})

    def request(self) -> Request:
        return requests.Cancel(id=self._row.id)

    def preview(self) -> Sequence[Paragraph]:
        return paragraphs("Its processes and children are ended. Files stay as it left them.")

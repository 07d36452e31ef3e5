"""The dialogs in which an operator acts. Each keeps what was typed until the engine accepts it."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from textual.binding import Binding
from textual.widget import Widget

from routedeck.core import requests
from routedeck.core.choosing import Choice
from routedeck.core.problems import Problem
from routedeck.core.records import Pin, Run, Scope
from routedeck.core.requests import Request
from routedeck.core.rules.attesting import check_statement
from routedeck.core.rules.permissions import PERMISSIONS
from routedeck.core.rules.tasks import DATA_CLASSES, ROLES, DataClass, Task
from routedeck.core.views.rows import RequestRow, ReviewRow, RunRow
from routedeck.tui.console.errands import run_errand
from routedeck.tui.console.form import Chooser, Form, PromptBox, TextField, one_of
from routedeck.tui.console.guidance import problem_notes
from routedeck.tui.display import details, figures
from routedeck.tui.display.explanations import explanation
from routedeck.tui.display.tables import run_label
from routedeck.tui.display.text import Paragraph, Span, paragraphs
from routedeck.tui.seats import absolute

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
                on_problem=self._refused,
                on_notice=self._tell,
            )

    def route_chooser(self, anyone: str) -> Chooser[str | None]:
        names = [route.id for route in self._deck.views.configured or ()]
        return Chooser({anyone: None} | {name: name for name in names})

    def explained(self, choice: Choice, *, probe: bool) -> list[Paragraph]:
        return explanation(choice.explanation(self._deck.views.local.journal), probe=probe)

    def _tell(self, notice: str) -> None:
        if notice and self.is_active:
            self.notes.show(paragraphs(notice, "accent", [Span("● ", "accent")]))

    def _accepted(self, result: dict[str, Any]) -> None:
        if self.is_active:
            self._deck.drop_held_keys()
            self.dismiss()
        self._deck.reveal(result["id"])

    def _refused(self, problem: Problem) -> None:
        self._in_flight = False
        if self.is_active:
            # The preview may have said the same, and Enter must be seen to have been heard.
            refused = paragraphs("That did not go through.", "bad")
            self.notes.show([*refused, *problem_notes(problem)])
            # In a low terminal the mend, which comes last, would be out of sight.
            self.query_one("#sheet").scroll_end(animate=False)
        else:
            self._deck.report(problem)


def _probe_chooser() -> Chooser[bool]:
    return Chooser({"probe first": True, "refuse": False})


class DelegateDialog(Dialog):
    def __init__(self, console: "OperatorConsole") -> None:
        self._deck = console
        offered = {one for backend in console.backends() for one in backend.permissions}
        self._prompt = PromptBox("What should the child do? Ctrl+J breaks a line.")
        self._intent = TextField(placeholder="a short label for the list")
        self._permission = one_of([one for one in PERMISSIONS if one in {"readonly", *offered}])
        self._tools = Chooser({"with tools": None, "no tools": frozenset[str]()})
        self._role = one_of(ROLES)
        self._data_class = one_of(DATA_CLASSES)
        self._route = self.route_chooser("by evidence")
        self._probe = _probe_chooser()
        self._folder = TextField(figures.short_path(console.folder))
        fields: dict[str, Widget] = {
            "Task": self._prompt,
            "Intent": self._intent,
            "Permission": self._permission,
            "Route": self._route,
            "Role": self._role,
            "Data": self._data_class,
            "Tools": self._tools,
            "If lapsed": self._probe,
            "Folder": self._folder,
        }
        super().__init__(console, "Delegate", "start", fields)

    def request(self) -> requests.Delegate:
        return requests.Delegate(
            prompt=self._prompt.text,
            intent=self._intent.value.strip() or None,
            scope=Scope(
                cwd=absolute(self._folder.value, self._deck.folder),
                permission=self._permission.value,
                tools=self._tools.value,
            ),
            task=Task(role=self._role.value, data_class=self._data_class.value),
            pin=Pin(route=self._route.value),
            probe=self._probe.value,
        )

    def preview(self) -> Sequence[Paragraph]:
        asked = self.request()
        choice = Choice(self._seat.catalog(), asked.task, asked.scope, asked.pin)
        unbounded = asked.scope.permission == "full"
        caution = "It may change any file and run any command, without asking."
        cautions = paragraphs(caution, "warn", [Span("! ", "warn")]) * unbounded
        return self.explained(choice, probe=asked.probe) + cautions


class ReviewDialog(Dialog):
    def __init__(self, console: "OperatorConsole", subject: RunRow) -> None:
        self._deck, self._subject = console, subject
        self._route = self.route_chooser("another provider")
        self._cycles = Chooser({"3": 3, "2": 2, "1, no revision": 1})
        self._independent = Chooser({"preferred": False, "required": True})
        self._objective = TextField(placeholder="what it must achieve (optional)")
        self._probe = _probe_chooser()
        fields: dict[str, Widget] = {
            "Reviewer": self._route,
            "Cycles": self._cycles,
            "Independent": self._independent,
            "Objective": self._objective,
            "If lapsed": self._probe,
        }
        super().__init__(console, f"Review {run_label(subject)[:50]}", "start", fields)

    def request(self) -> requests.StartReview:
        return requests.StartReview(
            subject=self._subject.id,
            cycles=self._cycles.value,
            pin=Pin(route=self._route.value),
            objective=self._objective.value.strip() or None,
            require_independent=self._independent.value,
            probe=self._probe.value,
        )

    def preview(self) -> Sequence[Paragraph]:
        asked, journal = self.request(), self._deck.views.local.journal
        subject = journal.get(Run, asked.subject)
        assert subject
        choice = Choice.of_reviewer(
            self._seat.catalog(),
            journal,
            subject,
            asked.pin,
            require_independent=asked.require_independent,
        )
        author = f"Written by {subject.route.id} ({subject.route.provider or 'provider unknown'})."
        if subject.scope.writes and asked.cycles > 1:
            author += " Its revisions may change files."
        return paragraphs(author, "dim") + self.explained(choice, probe=asked.probe)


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
    def __init__(self, console: "OperatorConsole", row: RunRow | ReviewRow) -> None:
        self._row = row
        name = run_label(row) if isinstance(row, RunRow) else f"the review of {row.subject}"
        super().__init__(console, f"Cancel {name[:50]}?", "cancel it", {})

    def request(self) -> Request:
        return requests.Cancel(id=self._row.id)

    def preview(self) -> Sequence[Paragraph]:
        return paragraphs("Its processes and children are ended. Files stay as it left them.")


class AnswerDialog(Dialog):
    """Enter does nothing here, so that a stray key cannot confirm a statement."""

    BINDINGS = [
        Binding("y,f2", "answer(True)", show=False),
        Binding("n,delete", "answer(False)", show=False),
    ]

    def __init__(self, console: "OperatorConsole", row: RequestRow) -> None:
        self._row = row
        super().__init__(console, "An attestation waits for you", "", {})
        self._keys = "y it is my statement · n deny · esc later"

    def request(self) -> requests.Answer:
        return requests.Answer(id=self._row.id, allow=False)

    def preview(self) -> Sequence[Paragraph]:
        return list(details.statement(self._row))

    def action_submit(self) -> None:
        pass

    def action_answer(self, allow: bool) -> None:
        self.send(
            requests.Answer(id=self._row.id, allow=True, confirmed=True)
            if allow
            else self.request()
        )

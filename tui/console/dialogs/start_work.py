"""The dialogs that start a fork or a review. Each previews the route that would be chosen."""

from collections.abc import Sequence

from msgspec.structs import replace
from textual.widget import Widget

from routedeck.core.base.fixes import Hint
from routedeck.core.model import requests
from routedeck.core.model.permissions import PERMISSIONS, Permission
from routedeck.core.model.providers import maker_of_model
from routedeck.core.model.records.runs import RouteOverride
from routedeck.core.model.requests import DEFAULT_CYCLES
from routedeck.core.model.tasks import Task
from routedeck.core.views.rows import RunRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.dialogs.folder_field import FolderField
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.check_field import CheckField, command_notes
from routedeck.tui.console.widgets.form import Chooser, TextField, one_of
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.text import Paragraph, Span, paragraphs
from routedeck.tui.display.routing import explanation
from routedeck.tui.display.tables import run_label
from routedeck.tui.services import previews

_PERMISSION_NOTES: dict[Permission, str] = {
    "ask": "It asks you before each edit and each command.",
    "edit": "It edits the folder's files without asking, and asks before each command.",
    "full": "It may change any file and run any command, without asking.",
}


class RoutedDialog(Dialog):
    def route_chooser(self, anyone: str) -> Chooser[str | None]:
        names = [route.id for route in self._host.views.configured or ()]
        return Chooser({anyone: None} | {name: name for name in names})

    def project(self) -> previews.ProjectDefaults:
        return previews.ProjectDefaults(self._operator, self.folder() or str(self._host.folder))

    def explained(self, facts: previews.Explanation, *, probe: bool) -> list[Paragraph]:
        if not (any(self.advice) or (probe and facts["would_probe"])):
            self.advice = Hint(facts["hint"], facts["fix"])
        return explanation(facts, probe=probe)


def probe_chooser() -> Chooser[bool]:
    return Chooser({"probe first": True, "refuse": False})


def intent_field() -> TextField:
    return TextField(placeholder="a short label for the list", longest=200)


def _objective_field() -> TextField:
    return TextField(placeholder="what it must achieve (optional)")


def permission_note(permission: Permission) -> list[Paragraph]:
    note = _PERMISSION_NOTES.get(permission, "")
    if permission == "full":
        return paragraphs(note, "warn", [Span("! ", "warn")])
    return paragraphs(note, "dim") if note else []


class ForkDialog(RoutedDialog):
    def __init__(self, console: OperatorHost, source: RunRow) -> None:
        self._source = source
        self._prompt = self.draft_box(console, f"fork/{source.id}", "What should the new run do?")
        self._intent = intent_field()
        self._permission = self.permission = Chooser(glyphs.PERMISSION_CHOICES)
        # Two writers cannot share a worktree.
        kept = (name for name in PERMISSIONS if name == source.permission and not source.worktree)
        self._permission.choose(next(kept, "readonly"))
        fields: dict[str, Widget] = {"Task": self._prompt, "Intent": self._intent}
        if source.kind != "ask":
            fields["Permission"] = self._permission
        super().__init__(console, f"Fork {run_label(source)[:50]}", "start", fields)

    def request(self) -> requests.Fork:
        return requests.Fork(
            source=self._source.id,
            prompt=self._prompt.text,
            intent=self._intent.value.strip() or None,
            permission=self._permission.value,
        )

    def folder(self) -> str | None:
        return self._source.cwd

    def preview(self) -> Sequence[Paragraph]:
        note = f"A new run on {self._source.route} starts from the finished turns of this one."
        if self._permission.value != "readonly":
            project = self.project()
            if project.wants("worktree"):
                note += " It writes in a worktree, as the project asks."
            if project.wants("review"):
                note += " It is reviewed afterwards, as the project asks."
        return [*permission_note(self._permission.value), *paragraphs(note, "dim")]


class _PanelField(TextField):
    """The reviewers beside the one that is chosen."""

    def __init__(self, first: Chooser[str | None]) -> None:
        super().__init__(placeholder="further routes that review at once, if any")
        self._first = first

    @property
    def panel(self) -> tuple[str, ...]:
        routes = dict.fromkeys([self._first.value or "", *self.value.replace(",", " ").split()])
        return tuple(routes) if self._first.value and len(routes) > 1 else ()

    @property
    def route(self) -> str | None:
        """The reviewer's route, if there is only one."""
        return None if self.panel else self._first.value


class ReviewDialog(RoutedDialog):
    def __init__(self, console: OperatorHost, subject: RunRow) -> None:
        self._host, self._subject = console, subject
        self._route = self.route_chooser("another provider")
        self._cycles = Chooser(
            {str(n): n for n in range(DEFAULT_CYCLES, 1, -1)} | {"1, no revision": 1}
        )
        self._independent = Chooser({"preferred": False, "required": True})
        self._objective = _objective_field()
        self._check = CheckField()
        self._probe = probe_chooser()
        self._panel = _PanelField(self._route)
        fields: dict[str, Widget] = {
            "Reviewer": self._route,
            "Cycles": self._cycles,
            "Independent": self._independent,
            "Objective": self._objective,
            "Check": self._check,
            "Not probed": self._probe,
            "Panel": self._panel,
        }
        super().__init__(console, f"Review {run_label(subject)[:50]}", "start", fields)

    def request(self) -> requests.StartReview:
        return requests.StartReview(
            subject=self._subject.id,
            cycles=self._cycles.value,
            pin=RouteOverride(route=self._panel.route),
            panel=self._panel.panel,
            objective=self._objective.value.strip() or None,
            checks=self._check.commands,
            require_independent=self._independent.value,
            probe=self._probe.value,
        )

    def folder(self) -> str | None:
        return self._subject.cwd

    def preview(self) -> Sequence[Paragraph]:
        self.show_field(self._panel, bool(self._route.value))
        asked, operator = self.request(), self._operator
        subject = previews.review_subject(operator, asked.subject)
        defaults = subject.checks or ()
        if subject.takes_project_checks and not asked.checks:
            defaults = self.project().commands("check")
        self._check.offer(defaults, subject.cwd, operator, adds=bool(subject.checks))
        choices = [
            previews.reviewer_routing(
                operator, asked.subject, pin, independent=asked.require_independent
            )
            for pin in asked.pin.for_each(asked.panel)
        ]
        author = f"Written by {subject.route} ({subject.provider or 'provider unknown'})."
        if subject.writes and asked.cycles > 1:
            author += " Its revisions may change files."
        notes = paragraphs(author, "dim") + command_notes("check", defaults)
        return notes + [line for one in choices for line in self.explained(one, probe=asked.probe)]


class ReviewHarnessDialog(RoutedDialog):
    def __init__(self, console: OperatorHost, subject: RunRow) -> None:
        self._host, self._subject = console, subject
        self._route = self.route_chooser("another provider")
        self._independent = Chooser({"preferred": False, "required": True})
        self._data_class = Chooser(glyphs.DATA_CLASS_CHOICES)
        self._objective = _objective_field()
        fields: dict[str, Widget] = {
            "Reviewer": self._route,
            "Independent": self._independent,
            "Data": self._data_class,
            "Objective": self._objective,
        }
        super().__init__(console, f"Review {run_label(subject)[:50]}", "start", fields)

    def request(self) -> requests.ReviewExternal:
        return requests.ReviewExternal(
            subject=self._subject.key,
            pin=RouteOverride(route=self._route.value),
            require_independent=self._independent.value,
            data_class=self._data_class.value,
            objective=self._objective.value.strip() or None,
        )

    def preview(self) -> Sequence[Paragraph]:
        asked, row = self.request(), self._subject
        author = maker_of_model(row.model) or row.provider or maker_of_model(row.backend)
        task = Task(data_class=asked.data_class)
        choice = previews.changes_routing(self._operator, task, row.cwd or "/", asked.pin, author)
        note = f"Written by {author or 'an unknown provider'}. Its task and answer are copied into "
        note += "your record for one review. Nothing in the harness changes."
        return paragraphs(note, "dim") + self.explained(choice, probe=True)


class ReviewChangesDialog(RoutedDialog):
    def __init__(self, console: OperatorHost, again: str | None = None) -> None:
        """`again` is the id of a review to repeat on the current changes."""
        self._host, self._kept = console, requests.ReviewTerms()
        """The terms of that review that have no field here."""
        self._what = one_of(("uncommitted", "staged", "branch", "commits"))
        self._base = TextField(placeholder="where it started; empty for the default branch")
        self._commits = TextField(placeholder="a commit or a range; empty for the last commit")
        self._author = TextField(placeholder="the provider that wrote it, if any", longest=100)
        self._route = self.route_chooser("automatic")
        self._panel = _PanelField(self._route)
        self._data_class = Chooser(glyphs.DATA_CLASS_CHOICES)
        self._objective = _objective_field()
        self._check = CheckField()
        self._folder = FolderField(console)
        fields: dict[str, Widget] = {
            "Changes": self._what,
            "Base": self._base,
            "Commits": self._commits,
            "Author": self._author,
            "Reviewer": self._route,
            "Data class": self._data_class,
            "Objective": self._objective,
            "Check": self._check,
            "Folder": self._folder,
            "Panel": self._panel,
        }
        super().__init__(console, "Review your own changes", "start", fields)
        self._again = previews.repeated_review(console.operator, again) if again else None

    def on_mount(self) -> None:
        if not (again := self._again):
            return
        if again.revisions:
            self._what.choose("commits")
            self._commits.value = again.revisions
        elif again.staged:
            self._what.choose("staged")
        self._author.value = again.author or ""
        self._objective.value = again.terms.objective or ""
        self._folder.value = formats.short_path(again.cwd)
        self._data_class.choose(again.data_class)
        first, *others = again.terms.panel or [again.terms.pin.route]
        if self._route.offers(first):
            self._route.choose(first)
            self._panel.value = " ".join(filter(None, others))
        self._kept = again.terms

    def request(self) -> requests.ReviewChanges:
        self._folder.require_chosen()
        what = self._what.value
        return requests.ReviewChanges(
            cwd=self.folder(),
            revisions=(self._commits.value.strip() or "HEAD") if what == "commits" else None,
            branch=self._base.value.strip() if what == "branch" else None,
            staged=what == "staged",
            author=self._author.value.strip() or None,
            data_class=self._data_class.value,
            terms=replace(
                self._kept,
                pin=replace(self._kept.pin, route=self._panel.route),
                panel=self._panel.panel,
                objective=self._objective.value.strip() or None,
                checks=(*self._kept.checks, *self._check.commands),
            ),
        )

    def folder(self) -> str:
        return self._operator.absolute(self._folder.value, self._host.folder)

    def preview(self) -> Sequence[Paragraph]:
        self.show_field(self._base, self._what.value == "branch")
        self.show_field(self._commits, self._what.value == "commits")
        asked = self.request()
        previews.require_folder(self._operator, asked.cwd)
        defaults = self._kept.checks if asked.terms.checks else self.project().commands("check")
        self._check.offer(defaults, asked.cwd, self._operator, adds=bool(self._kept.checks))
        task = Task(data_class=asked.data_class)
        self.show_field(self._panel, bool(self._route.value))
        notes = command_notes("check", defaults)
        for pin in asked.terms.pin.for_each(asked.terms.panel):
            choice = previews.changes_routing(self._operator, task, asked.cwd, pin, asked.author)
            notes += self.explained(choice, probe=True)
        return notes

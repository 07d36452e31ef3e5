"""The dialogs that start work. Each previews the route that would be chosen."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace
from textual.widget import Widget

from routedeck.core.base.fixes import Hint
from routedeck.core.model import requests
from routedeck.core.model.permissions import PERMISSIONS, Permission
from routedeck.core.model.records import RouteOverride, Scope
from routedeck.core.model.requests import DEFAULT_CYCLES
from routedeck.core.model.tasks import DATA_CLASSES, ROLES, Task
from routedeck.core.model.usage import OnLimit
from routedeck.core.rules.race_terms import check_race
from routedeck.core.views.rows import RunRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.dialogs.race_fields import RaceFields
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
    "edit": "It edits the folder's files unasked, and asks before each command.",
    "full": "It may change any file and run any command, without asking.",
}


class _Routed(Dialog):
    def route_chooser(self, anyone: str) -> Chooser[str | None]:
        names = [route.id for route in self._host.views.configured or ()]
        return Chooser({anyone: None} | {name: name for name in names})

    def project(self) -> previews.ProjectDefaults:
        return previews.ProjectDefaults(self._operator, self.folder() or str(self._host.folder))

    def explained(self, facts: previews.Explanation, *, probe: bool) -> list[Paragraph]:
        if not (any(self.advice) or (probe and facts["would_probe"])):
            self.advice = Hint(facts["hint"], facts["fix"])
        return explanation(facts, probe=probe)


def _probe_chooser() -> Chooser[bool]:
    return Chooser({"probe first": True, "refuse": False})


def _intent_field() -> TextField:
    return TextField(placeholder="a short label for the list", longest=200)


def _objective_field() -> TextField:
    return TextField(placeholder="what it must achieve (optional)")


def _permission_note(permission: Permission) -> list[Paragraph]:
    note = _PERMISSION_NOTES.get(permission, "")
    if permission == "full":
        return paragraphs(note, "warn", [Span("! ", "warn")])
    return paragraphs(note, "dim") if note else []


class DelegateDialog(_Routed):
    def __init__(self, console: OperatorHost) -> None:
        self._host = console
        # Read before the draft is taken, since a host may have yet to answer.
        self._route = self.route_chooser("by evidence")
        self._role = one_of(previews.role_names(console.operator))
        self._prompt = self.draft_box(console, "delegate", "What should the child do?")
        self._intent = _intent_field()
        self._permission = Chooser[Permission | None](
            {"no tools": None, **glyphs.PERMISSION_CHOICES}
        )
        self._permission.choose("readonly")
        self.permission = self._permission
        self._worktree = Chooser({"the folder itself": False, "a worktree, to apply later": True})
        self._data_class = one_of(DATA_CLASSES)
        self._review = Chooser({"no": False, "afterwards": True})
        self._check = CheckField()
        self._probe = _probe_chooser()
        self._on_limit = Chooser[OnLimit | None](
            {"as configured": None, "ask": "ask", "wait": "wait", "hand over": "handover"}
        )
        self._folder = TextField(formats.short_path(console.folder))
        self._race = RaceFields()
        fields: dict[str, Widget] = {
            "Task": self._prompt,
            "Intent": self._intent,
            "Permission": self._permission,
            "Writes in": self._worktree,
            "Route": self._route,
            "Role": self._role,
            "Data": self._data_class,
            "Review": self._review,
            "Check": self._check,
            "If expired": self._probe,
            "Folder": self._folder,
            "At a limit": self._on_limit,
        }
        super().__init__(console, "Delegate", "start", fields | self._race.fields)

    def request(self) -> requests.Delegate:
        return self._race.added_to(self._one_run())

    def accepted(self, result: dict[str, Any]) -> None:
        attempts = result.get("attempts")
        if attempts and not self.cancelled:
            self._host.reveal(attempts[0], partial(self._host.perform, "race"))
        else:
            super().accepted(result)

    def _one_run(self) -> requests.Delegate:
        scope = Scope(
            cwd=self.folder(),
            permission=self._permission.value or "readonly",
            tools=None if self._permission.value else frozenset(),
        )
        checked = scope.writes or self._review.value
        return requests.Delegate(
            prompt=self._prompt.text,
            intent=self._intent.value.strip() or None,
            scope=scope,
            role=self._role.value,
            task=Task(data_class=self._data_class.value),
            pin=RouteOverride(route=self._route.value),
            worktree=scope.writes and self._worktree.value if self._worktree.touched else None,
            checks=(self._check.commands or None) if checked else None,
            review=requests.ReviewTerms() if self._review.value else None,
            no_review=self._review.touched and not self._review.value,
            on_limit=self._on_limit.value,
            probe=self._probe.value,
        )

    def folder(self) -> str:
        return self._operator.absolute(self._folder.value, self._host.folder)

    def preview(self) -> Sequence[Paragraph]:
        role = previews.role_summary(self._operator, self._role.value)
        if not self._permission.touched:
            self._permission.choose(role.permission or "readonly")
        writes = self._one_run().scope.writes
        self.show_field(self._worktree, writes and not self._race.wanted)
        for field in (self._race.until, self._race.budget):
            self.show_field(field, self._race.wanted)
        self.show_field(self._check, writes or self._review.value)
        previews.require_folder(self._operator, self.folder())
        about_project = self._take_defaults(writes=writes)
        # The route depends on neither text, and a host is not asked again at each letter.
        asked = replace(self.request(), prompt="", intent=None)
        routing = previews.delegate_routing(self._operator, asked)
        about_role = paragraphs(role.description, "dim") if self._role.value not in ROLES else []
        notes = [*_permission_note(routing.permission), *about_role, *about_project]
        if asked.race:
            return [*notes, *self._attempts(asked, writes=routing.writes)]
        chosen, *others = self.explained(routing.choice, probe=asked.probe)
        return [*notes, chosen, *self._reviewer(routing.reviewer), *others]

    def _attempts(self, asked: requests.Delegate, *, writes: bool) -> list[Paragraph]:
        assert asked.race
        check_race(asked, writes=writes)
        choices = [
            previews.delegate_routing(self._operator, replace(asked, pin=pin)).choice
            for pin in asked.pin.for_each(tuple(dict.fromkeys(asked.race.routes)))
        ]
        lines = [self.explained(choice, probe=asked.probe)[0] for choice in choices]
        note = "Each route gets the task" if asked.race.routes else "The next routes get it too"
        return lines + paragraphs(f"{note}{', in a worktree each' * writes}.", "dim")

    def _take_defaults(self, *, writes: bool) -> list[Paragraph]:
        """Show the project's defaults in the fields that were left alone."""
        project = self.project()
        if not self._worktree.touched:
            self._worktree.choose(writes and project.wants("worktree"))
        if not self._review.touched:
            self._review.choose(writes and project.wants("review"))
        self.show_field(self._check, writes or self._review.value)
        defaults = project.commands("check") if writes and not self._check.commands else ()
        self._check.offer(defaults, self.folder(), self._operator)
        setup = (
            project.commands("setup")
            if writes and (self._worktree.value or self._race.wanted)
            else ()
        )
        return command_notes("setup", setup) + command_notes("check", defaults)

    def _reviewer(self, choice: previews.Explanation | None) -> list[Paragraph]:
        if choice is None:
            return []
        first = self.explained(choice, probe=self._probe.value)[0]
        return [Paragraph([Span("review: ", "dim"), *first.body], first.lead)]


class ForkDialog(_Routed):
    def __init__(self, console: OperatorHost, source: RunRow) -> None:
        self._source = source
        self._prompt = self.draft_box(console, f"fork/{source.id}", "What should the new child do?")
        self._intent = _intent_field()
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
        note = f"A new child on {self._source.route} starts from the finished turns of this one."
        if self._permission.value != "readonly":
            project = self.project()
            if project.wants("worktree"):
                note += " It writes in a worktree, as the project asks."
            if project.wants("review"):
                note += " It is reviewed afterwards, as the project asks."
        return [*_permission_note(self._permission.value), *paragraphs(note, "dim")]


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


class ReviewDialog(_Routed):
    def __init__(self, console: OperatorHost, subject: RunRow) -> None:
        self._host, self._subject = console, subject
        self._route = self.route_chooser("another provider")
        self._cycles = Chooser(
            {str(n): n for n in range(DEFAULT_CYCLES, 1, -1)} | {"1, no revision": 1}
        )
        self._independent = Chooser({"preferred": False, "required": True})
        self._objective = _objective_field()
        self._check = CheckField()
        self._probe = _probe_chooser()
        self._panel = _PanelField(self._route)
        fields: dict[str, Widget] = {
            "Reviewer": self._route,
            "Cycles": self._cycles,
            "Independent": self._independent,
            "Objective": self._objective,
            "Check": self._check,
            "If expired": self._probe,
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


class ReviewChangesDialog(_Routed):
    def __init__(self, console: OperatorHost, again: str | None = None) -> None:
        """`again` is the id of a review to repeat on the current changes."""
        self._host, self._kept = console, requests.ReviewTerms()
        """The terms of that review that have no field here."""
        self._what = one_of(("uncommitted", "staged", "branch", "commits"))
        self._base = TextField(placeholder="where it started; empty for the default branch")
        self._commits = TextField(placeholder="a commit or a range; empty for the last commit")
        self._author = TextField(placeholder="the provider that wrote it, if any", longest=100)
        self._route = self.route_chooser("by evidence")
        self._panel = _PanelField(self._route)
        self._data_class = one_of(DATA_CLASSES)
        self._objective = _objective_field()
        self._check = CheckField()
        self._folder = TextField(formats.short_path(console.folder))
        fields: dict[str, Widget] = {
            "Changes": self._what,
            "Base": self._base,
            "Commits": self._commits,
            "Author": self._author,
            "Reviewer": self._route,
            "Data": self._data_class,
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

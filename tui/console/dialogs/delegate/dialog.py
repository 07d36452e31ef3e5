"""Shows the task, the permission and the project. The other fields are folded into one line."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from msgspec.structs import replace
from textual.binding import Binding
from textual.widget import Widget

from routedeck.core.base.errors import Refusal
from routedeck.core.model import requests
from routedeck.core.model.permissions import Permission
from routedeck.core.model.records.runs import RouteOverride, Scope
from routedeck.core.model.tasks import ROLES, Task, strictest
from routedeck.core.model.usage import OnLimit
from routedeck.core.rules.race_terms import check_race
from routedeck.core.text.redaction import redact, secrets_in
from routedeck.core.views.hosts.host import Pending
from routedeck.tui.console.dialogs.delegate.last_choices import (
    Choices,
    last_choices,
    remember_choices,
)
from routedeck.tui.console.dialogs.delegate.race_fields import RaceFields
from routedeck.tui.console.dialogs.dialog import Work
from routedeck.tui.console.dialogs.folder_field import FolderField
from routedeck.tui.console.dialogs.start_work import (
    RoutedDialog,
    intent_field,
    permission_note,
    probe_chooser,
)
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.bars import Button, key_hint
from routedeck.tui.console.widgets.check_field import CheckField, command_notes
from routedeck.tui.console.widgets.form import Chooser, Fold, one_of
from routedeck.tui.display.layout import glyphs
from routedeck.tui.display.layout.text import Paragraph, Span, joined, paragraphs, span
from routedeck.tui.services import previews

_Setting = Literal["worktree", "review"]


class DelegateDialog(RoutedDialog):
    BINDINGS = [Binding("ctrl+t,f2", "checked_change", show=False)]

    def __init__(self, console: OperatorHost) -> None:
        self._host = console
        # Read before the draft is taken, since a host may have yet to answer.
        self._route = self.route_chooser("automatic")
        self._role = one_of(previews.role_names(console.operator))
        self._prompt = self.draft_box(console, "delegate", "What should the agent do?")
        self._intent = intent_field()
        self._permission = Chooser[Permission | None](
            {"no tools": None, **glyphs.PERMISSION_CHOICES}
        )
        self.permission = self._permission
        self._worktree = Chooser({"the folder itself": False, "a worktree, to land later": True})
        self._data_class = Chooser(glyphs.DATA_CLASS_CHOICES)
        self._review = Chooser({"no": False, "afterwards": True})
        self._of_project: dict[_Setting, Chooser[bool]] = {
            "worktree": self._worktree,
            "review": self._review,
        }
        self._check = CheckField()
        self._probe = probe_chooser()
        self._on_limit = Chooser[OnLimit | None](
            {"as configured": None, "ask": "ask", "wait": "wait", "hand over": "handover"}
        )
        self._folder = FolderField(console)
        self._race = RaceFields()
        self._last = Choices()
        """The project's last choices, which show in the fields that were left alone."""
        self._last_for: str | None = None
        self._filled_check = ""
        self._checked_change = False
        self._submitted: tuple[str, Choices] | None = None
        folded: dict[str, Widget] = {
            "Intent": self._intent,
            "Writes in": self._worktree,
            "Route": self._route,
            "Role": self._role,
            "Data class": self._data_class,
            "Review": self._review,
            "Check": self._check,
            "Not probed": self._probe,
            "At a limit": self._on_limit,
            **self._race.fields,
        }
        self.fold = Fold(list(folded.values()))
        fields: dict[str, Widget] = {
            "Task": self._prompt,
            "Permission": self._permission,
            "Project": self._folder,
            "More": self.fold,
        }
        super().__init__(console, "Delegate", "start", fields | folded)

    def buttons(self) -> list[Button]:
        if self.fix_buttons():
            return super().buttons()
        return [*super().buttons(), key_hint("^t", "checked change", self.action_checked_change)]

    def action_checked_change(self) -> None:
        """Choose a writer in a worktree, with the project's check and a review."""
        self._checked_change = self._permission.touched = True
        if self._permission.value != "ask":
            self._permission.choose("edit")
        self._worktree.touched = self._review.touched = False
        self.changed()

    def request(self) -> requests.Delegate:
        return self._race.added_to(self._one_run())

    def work(self) -> Work:
        try:
            self._fill_in()
        except Pending:
            # The engine applies the project's settings itself, but suggests no check.
            if self._checked_change:
                raise
        self._submitted = self.folder(), self._choices()
        return super().work()

    def accepted(self, result: dict[str, Any]) -> None:
        assert self._submitted
        remember_choices(self._host.context.home, self._host.host_name, *self._submitted)
        attempts = result.get("attempts")
        if attempts and not self.cancelled:
            self._host.reveal(attempts[0], partial(self._host.perform, "race"))
        else:
            super().accepted(result)

    def _one_run(self) -> requests.Delegate:
        if self._permission.value:
            self._folder.require_chosen()
        scope = Scope(
            cwd=self.folder(),
            permission=self._permission.value or "readonly",
            tools=None if self._permission.value else frozenset(),
        )
        worktree, review = self._chosen("worktree"), self._chosen("review")
        checked = scope.writes or review
        return requests.Delegate(
            prompt=self._prompt.text,
            intent=self._intent.value.strip() or None,
            scope=scope,
            role=self._role.value,
            task=Task(data_class=self._data_class.value),
            pin=RouteOverride(route=self._route.value),
            worktree=worktree if scope.writes else None,
            checks=(self._check.commands or None) if checked else None,
            review=requests.ReviewTerms() if review or self._review.value else None,
            no_review=review is False,
            on_limit=self._on_limit.value,
            probe=self._probe.value,
        )

    def folder(self) -> str:
        return self._operator.absolute(self._folder.value, self._host.folder)

    def preview(self) -> Sequence[Paragraph]:
        try:
            self._fill_in()
            previews.require_folder(self._operator, self.folder())
            about_project = self._project_notes()
        finally:
            self._show_fields()
        role = previews.role_summary(self._operator, self._role.value)
        # The route depends on neither text, and a host is not asked again at each letter.
        asked = replace(self.request(), prompt="", intent=None)
        routing = previews.delegate_routing(self._operator, asked)
        about_role = paragraphs(role.description, "dim") if self._role.value not in ROLES else []
        notes = [*permission_note(routing.permission), *about_role, *about_project]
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

    @property
    def _writes(self) -> bool:
        return self._permission.value not in (None, "readonly")

    def _chosen(self, key: _Setting) -> bool | None:
        """What the user chose, now or last time. None leaves it to the project's settings."""
        if (field := self._of_project[key]).touched:
            return field.value
        return (self._checked_change or getattr(self._last, key)) if self._writes else None

    def _choices(self) -> Choices:
        choices = replace(
            self._last,
            permission=self._permission.value,
            route=self._route.value,
            role=self._role.value,
            data_class=self._data_class.value,
            on_limit=self._on_limit.value,
        )
        if not self._writes:
            return choices
        check = self._check.value.strip()
        has_secret = redact(check, secrets_in(self._operator.env)) != check
        return replace(
            choices,
            worktree=self._chosen("worktree"),
            review=self._chosen("review"),
            check="" if has_secret else check,
        )

    def _recall(self, folder: str) -> None:
        last = self._last = last_choices(self._host.context.home, self._host.host_name, folder)
        # What was allowed for one project is not allowed for the next.
        if self._last_for and self._permission.value == "full":
            self._permission.touched = False
        if self._data_class.touched:
            self._data_class.choose(strictest(self._data_class.value, last.data_class))
        self._last_for = folder
        self._route.default_to(last.route if self._route.offers(last.route) else None)
        self._role.default_to(last.role if self._role.offers(last.role) else "standard")
        self._data_class.default_to(last.data_class)
        self._on_limit.default_to(last.on_limit)

    def _fill_in(self) -> None:
        """Give the fields that were left alone the last choices, or else the project's settings."""
        if (folder := self.folder()) != self._last_for:
            self._recall(folder)
        self._permission.default_to(self._last.permission)
        if self._role.touched:
            role = previews.role_summary(self._operator, self._role.value)
            self._permission.default_to(role.permission or self._last.permission)
        project = self.project()
        self._fill_check(self._last.check if self._writes else "")
        for key, field in self._of_project.items():
            chosen = self._chosen(key)
            field.default_to(self._writes and project.wants(key) if chosen is None else chosen)

    def _fill_check(self, command: str) -> None:
        if self._check.value != self._filled_check:
            return
        wanted = self._checked_change and self._writes and not command
        if wanted and not self.project().commands("check"):
            command = previews.suggested_check(self._operator, self.folder()) or ""
        self._check.value = self._filled_check = command

    def _project_notes(self) -> list[Paragraph]:
        project, own, writes = self.project(), self._check.commands, self._writes
        defaults = project.commands("check") if writes and not own else ()
        self._check.offer(defaults, self.folder(), self._operator)
        apart = writes and (self._worktree.value or self._race.wanted)
        notes = command_notes("setup", project.commands("setup") if apart else ())
        notes += command_notes("check", (own if writes or self._review.value else ()) or defaults)
        if writes and own:
            with suppress(Refusal):  # An untrusted file's check would not have run.
                notes += command_notes("in place of", project.commands("check"))
        elif writes and self._checked_change and not defaults:
            notes += paragraphs("No check was found. Type one in the Check field (Ctrl+O).", "warn")
        return notes

    def _show_fields(self) -> None:
        """Hide the fields that do not apply, and name in the fold's line what the others hold."""
        writes, race, review = self._writes, self._race.wanted, self._review.value
        self.show_field(self._worktree, writes and not race)
        self.show_field(self._check, writes or review)
        for field in (self._race.until, self._race.budget):
            self.show_field(field, race)
        route, role, data = self._route.value, self._role.value, self._data_class.value
        held = {
            "in a worktree" if self._worktree.value else "in your files": writes,
            "reviewed" if review else "no review": writes or review,
            f"route {route}": route,
            f"role {role}": role != "standard",
            f"{data} data": data != "public",
            f"at a limit: {self._on_limit.label}": self._on_limit.value,
        }
        line = joined([span(text) for text, holds in held.items() if holds])
        assert self.fold
        self.fold.show([Paragraph(line or [span("route, role, review, race…", "dim")])])

    def _reviewer(self, choice: previews.Explanation | None) -> list[Paragraph]:
        if choice is None:
            return []
        first = self.explained(choice, probe=self._probe.value)[0]
        return [Paragraph([Span("review: ", "dim"), *first.body], first.lead)]

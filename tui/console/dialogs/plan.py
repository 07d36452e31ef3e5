"""The operator's dialogs for a plan: run, edit or complete it, or decide on a stage."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from textual.widget import Widget

from routedeck.core.model import requests
from routedeck.core.model.permissions import PERMISSIONS
from routedeck.core.model.records.plans import CriterionOutcome, Disposition
from routedeck.core.views.rows import StageRow, WorkflowRow
from routedeck.tui.console.dialogs.confirm import Confirmation
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.dialogs.folder_field import FolderField
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.check_field import CheckField, command_notes
from routedeck.tui.console.widgets.form import Chooser
from routedeck.tui.console.widgets.menu import MenuItem
from routedeck.tui.display.layout import glyphs
from routedeck.tui.display.layout.fields import field
from routedeck.tui.display.layout.text import GAP, Paragraph, Span, paragraphs, span
from routedeck.tui.display.plans import stage_lines, stage_state
from routedeck.tui.services.edit_plan import edit_latest
from routedeck.tui.services.previews import ProjectDefaults, require_folder

_Decision = Literal["retry", "accepted"]
_DECISIONS: dict[_Decision, tuple[str, str]] = {
    "retry": ("retry", "The stage is done again when the plan next runs."),
    "accepted": ("accept", "The stage counts as done, with the work that it has."),
}


class RunPlanDialog(Dialog):
    def __init__(self, console: OperatorHost, row: WorkflowRow) -> None:
        self._row, self._stages = row, list(stage_lines(row, console.views.detail(row)))
        self._permission = self.permission = Chooser(glyphs.PERMISSION_CHOICES)
        self._permission.choose(
            next((name for name in PERMISSIONS if name == row.permission), "readonly")
        )
        self._again = Chooser({"keep": False, "do again": True})
        self._folder = FolderField(console, row.cwd)
        self._worktree = Chooser({"the folder itself": False, "a worktree, to land later": True})
        self._check = CheckField()
        fields: dict[str, Widget] = {
            "Permission": self._permission,
            "Writes in": self._worktree,
            "Check": self._check,
            "Folder": self._folder,
        }
        if row.progress:
            fields["Finished"] = self._again
        super().__init__(console, f"Run version {row.version} of {row.id}", "run", fields)

    def request(self) -> requests.RunPlan:
        self._folder.require_chosen()
        writes = self._permission.value != "readonly"
        return requests.RunPlan(
            id=self._row.id,
            version=self._row.version,
            cwd=self._operator.absolute(self._folder.value, self._host.folder),
            permission=self._permission.value,
            again=self._again.value,
            worktree=self._worktree.value if writes and self._worktree.touched else None,
            checks=(self._check.commands or None) if writes else None,
        )

    def preview(self) -> Sequence[Paragraph]:
        require_folder(self._operator, self.request().cwd)
        note = paragraphs("No stage gets more than this permission.", "dim")
        if self._permission.value == "full":
            caution = "Its stages may change any file and run any command, without asking."
            note = paragraphs(caution, "warn", [Span("! ", "warn")])
        writes = self._permission.value != "readonly"
        self.show_field(self._worktree, writes)
        self.show_field(self._check, writes)
        return [*note, *(self._writer_notes() if writes else ()), GAP, *self._stages]

    def _writer_notes(self) -> list[Paragraph]:
        """Fills in the defaults for a plan that writes, and names the commands that will run."""
        row, folder, operator = self._row, self.request().cwd, self._host.operator
        project = ProjectDefaults(operator, folder)
        if not self._worktree.touched:
            wrote = any(stage.writes for stage in row.progress)
            self._worktree.choose(bool(row.work) or (not wrote and project.wants("worktree")))
        defaults = project.commands("check") if row.check_commands is None else row.check_commands
        self._check.offer(defaults, folder, operator)
        setup = project.commands("setup") if self._worktree.value else ()
        if self._check.commands:
            return command_notes("setup", setup)
        unchecked = paragraphs("No check will run, whatever the stages say.", "warn")
        return command_notes("setup", setup) + (command_notes("check", defaults) or unchecked)


def edit(console: OperatorHost, row: WorkflowRow) -> None:
    def adapt() -> None:
        if not edit_latest(console.operator, row):
            console.notify_info("Nothing was changed.")

    console.with_terminal(adapt)


class CompleteDialog(Dialog):
    def __init__(self, console: OperatorHost, row: WorkflowRow) -> None:
        self._row = row
        self._criteria: list[str] = console.views.detail(row).versions[-1].spec["success_criteria"]
        self._outcome = self.draft_box(console, f"outcome/{row.id}", "How it went.")
        self._abandoned = Chooser({"carried out": False, "abandoned": True})
        self._met = [Chooser({"not met": False, "met": True}) for _ in self._criteria]
        fields: dict[str, Widget] = {"Outcome": self._outcome, "It was": self._abandoned}
        fields |= {f"Success {number}": chooser for number, chooser in enumerate(self._met, 1)}
        super().__init__(console, f"Complete {row.id}", "close the plan", fields)

    def request(self) -> requests.CompletePlan:
        criteria = tuple(CriterionOutcome(met=chooser.value) for chooser in self._met)
        carried_out: Disposition = "achieved" if all(item.met for item in criteria) else "partial"
        return requests.CompletePlan(
            id=self._row.id,
            version=self._row.version,
            outcome=self._outcome.text,
            disposition="abandoned" if self._abandoned.value else carried_out,
            criteria=() if self._abandoned.value else criteria,
        )

    def preview(self) -> Sequence[Paragraph]:
        for chooser in self._met:
            self.show_field(chooser, not self._abandoned.value)
        numbered = enumerate(self._criteria, 1)
        lines = [line for number, text in numbered for line in field(f"Success {number}", text)]
        closing = f"It is closed permanently, as {self.request().disposition}."
        return [*lines, GAP, *paragraphs(closing, "dim")]


class DecideDialog(Confirmation):
    def __init__(
        self, console: OperatorHost, row: WorkflowRow, stage: StageRow, decision: _Decision
    ) -> None:
        self._stage, self._decision = stage, decision
        self._request = requests.DecideStage(id=row.id, stage=stage.name, decision=decision)
        verb = _DECISIONS[decision][0]
        super().__init__(console, f"{verb.capitalize()} {stage.name[:50]}?", verb)

    def preview(self) -> Sequence[Paragraph]:
        why = paragraphs(self._stage.why, "dim") if self._stage.why else []
        effect = paragraphs(_DECISIONS[self._decision][1])
        return [Paragraph(stage_state(self._stage)), *why, GAP, *effect]


def decisions(console: OperatorHost, row: WorkflowRow) -> list[MenuItem]:
    def decide(stage: StageRow, decision: _Decision) -> None:
        console.push_screen(DecideDialog(console, row, stage, decision))

    return [
        MenuItem(f"{verb} stage {number}", [span(stage.name)], partial(decide, stage, decision))
        for number, stage in enumerate(row.progress, 1)
        if row.state == "active" and stage.run and stage.status not in ("working", "queued")
        for decision, (verb, _) in _DECISIONS.items()
        if decision == "retry" or stage.state not in ("done", "unmerged")
    ]

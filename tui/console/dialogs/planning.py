"""What an operator does with the selected plan: run it, edit it, or decide on a stage."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

from textual.widget import Widget

from routedeck.core import requests
from routedeck.core.problems import Problem
from routedeck.core.rules.permissions import PERMISSIONS
from routedeck.core.views.rows import StageRow, WorkflowRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.dialogs.plan_views import Act
from routedeck.tui.console.widgets.form import Chooser, TextField, one_of
from routedeck.tui.display import figures
from routedeck.tui.display.plans import stage_lines
from routedeck.tui.display.text import GAP, Paragraph, Span, paragraphs
from routedeck.tui.plan_editing import edit_plan
from routedeck.tui.seats import absolute

if TYPE_CHECKING:
    from routedeck.tui.console.operating import OperatorConsole


class RunPlanDialog(Dialog):
    def __init__(self, console: "OperatorConsole", row: WorkflowRow) -> None:
        self._row, self._stages = row, list(stage_lines(row, console.views.detail(row)))
        self._permission = one_of(PERMISSIONS)
        self._permission.choose(
            next((one for one in PERMISSIONS if one == row.permission), "readonly")
        )
        self._again = Chooser({"keep": False, "do again": True})
        self._folder = TextField(figures.short_path(row.cwd or console.folder))
        fields: dict[str, Widget] = {"Permission": self._permission, "Folder": self._folder}
        if row.progress:
            fields["Finished"] = self._again
        super().__init__(console, f"Run version {row.version} of {row.id}", "run", fields)

    def request(self) -> requests.RunPlan:
        return requests.RunPlan(
            id=self._row.id,
            version=self._row.version,
            cwd=absolute(self._folder.value, self._deck.folder),
            permission=self._permission.value,
            again=self._again.value,
        )

    def preview(self) -> Sequence[Paragraph]:
        if self._permission.value != "full":
            return [
                *paragraphs("No stage gets more than this permission.", "dim"),
                GAP,
                *self._stages,
            ]
        caution = "Its stages may change any file and run any command, without asking."
        return [*paragraphs(caution, "warn", [Span("! ", "warn")]), GAP, *self._stages]


def edit(console: "OperatorConsole", row: WorkflowRow) -> None:
    latest = console.views.detail(row).versions[-1]
    console.clear_notifications()
    with console.terminal_lent():
        try:
            if not edit_plan(console.operator, row.id, latest):
                console.notify("Nothing was changed.", timeout=4)
        except Problem as problem:
            console.report(problem)
    console.look()


def decisions(console: "OperatorConsole", row: WorkflowRow) -> dict[str, Act]:
    def decide(decision: Literal["retry", "accepted"], stage: StageRow) -> None:
        console.ask(requests.DecideStage(id=row.id, stage=stage.name, decision=decision))

    acts: dict[str, Act] = {
        "retry": partial(decide, "retry"),
        "accept": partial(decide, "accepted"),
    }
    return acts if row.state == "active" else {}

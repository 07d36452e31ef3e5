"""An operator's actions, each under its name in `keys`. Loaded at first use, with the dialogs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from routedeck.core import requests
from routedeck.core.views.rows import ReviewRow, RouteRow, Row, RunRow, WorkflowRow
from routedeck.tui.console.dialogs import confirming, filing, planning, starting
from routedeck.tui.console.dialogs.attesting import AttestDialog
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.dialogs.handing_over import AttachDialog
from routedeck.tui.console.dialogs.replying import ReplyBox
from routedeck.tui.console.mending import carry_out
from routedeck.tui.seats import Operator

if TYPE_CHECKING:
    from routedeck.tui.console.operating import OperatorConsole

_Row = TypeVar("_Row", bound=Row)
_NOT_SAVED = "Nothing was saved. An editor with its own window must wait, as code --wait does."


class Acting:
    def __init__(self, console: "OperatorConsole") -> None:
        self._console = console

    def mend(self) -> None:
        if mend := self._console.mend:
            carry_out(self._console, mend)

    def delegate(self) -> None:
        self._open(starting.DelegateDialog(self._console))

    def review(self) -> None:
        self._open(starting.ReviewDialog(self._console, self._row(RunRow)))

    def review_changes(self) -> None:
        self._open(starting.ReviewChangesDialog(self._console))

    def fork(self) -> None:
        self._open(starting.ForkDialog(self._console, self._row(RunRow)))

    def send(self) -> None:
        self._open(ReplyBox(self._console, self._row(RunRow)))

    def attach(self) -> None:
        self._open(AttachDialog(self._console, self._row(RunRow)))

    def resume(self) -> None:
        self._console.ask(requests.Resume(id=self._row(Row).id))

    def cancel(self) -> None:
        self._open(confirming.CancelDialog(self._console, self._row(Row)))

    def apply(self) -> None:
        self._dispose("apply")

    def discard(self) -> None:
        self._dispose("discard")

    def undo(self) -> None:
        self._dispose("undo")

    def forget(self) -> None:
        self._open(confirming.ForgetDialog(self._console, self._row(Row)))

    def export(self) -> None:
        self._open(filing.ExportDialog(self._console, self._row(Row)))

    def batch(self) -> None:
        self._open(filing.BatchDialog(self._console))

    def new_plan(self) -> None:
        self._open(filing.NewPlanDialog(self._console))

    def launch(self) -> None:
        self._open(planning.RunPlanDialog(self._console, self._row(WorkflowRow)))

    def edit(self) -> None:
        planning.edit(self._console, self._row(WorkflowRow))

    def complete(self) -> None:
        self._open(planning.CompleteDialog(self._console, self._row(WorkflowRow)))

    def probe(self) -> None:
        self._probe(self._row(Row).id)

    def probe_all(self) -> None:
        self._probe(*(route.id for route in self._console.views.configured or ()))

    def attest(self) -> None:
        """The selected route, or that of the selected run or of the reviewed one."""
        row = self._console.selected
        if isinstance(row, ReviewRow) and row.subject:
            row = self._console.views.local.find(row.subject)
        name = row.route if isinstance(row, RunRow) else row.id if row else None
        self._open(AttestDialog(self._console, name))

    def revoke(self) -> None:
        self._open(confirming.RevokeDialog(self._console, self._row(RouteRow)))

    def stop_engine(self) -> None:
        self._open(confirming.StopDialog(self._console))

    def clean(self) -> None:
        from routedeck.tui.console.dialogs.clean import CleanDialog

        self._open(CleanDialog(self._console))

    def trust(self) -> None:
        self._open(confirming.TrustDialog(self._console, str(self._console.folder)))

    def setup(self) -> None:
        from routedeck.tui.console.dialogs.setup import SetupSheet

        self._console.push_screen(SetupSheet(self._console))

    def configure(self) -> None:
        from routedeck.tui.settings_editing import edit_config

        self._edit_settings(edit_config)

    def preferences(self) -> None:
        from routedeck.tui.settings_editing import edit_preferences

        self._edit_settings(edit_preferences)

    def _edit_settings(self, edit: Callable[[Operator], bool]) -> None:
        def use() -> None:
            if not edit(self._console.operator):
                self._console.tell(_NOT_SAVED)

        self._console.lend_terminal(use)

    def _open(self, dialog: Dialog) -> None:
        self._console.push_screen(dialog)

    def _row(self, kind: type[_Row]) -> _Row:
        row = self._console.selected
        assert isinstance(row, kind)
        return row

    def _dispose(self, how: confirming.Disposal) -> None:
        if work := self._console.views.changes_of(self._row(Row)):
            self._open(confirming.DisposeDialog(self._console, work, how))

    def _probe(self, *routes: str) -> None:
        self._console.ask(requests.Qualify(routes=routes))
        self._console.attempt("routes")

"""The operator's actions, each named as in `keys`. Imported at first use, with the dialogs."""

from collections.abc import Callable
from typing import TypeVar

from routedeck.core.model import requests
from routedeck.core.views.rows import ReviewRow, RouteRow, Row, RunRow, WorkflowRow
from routedeck.tui.console.dialogs import confirm, file_dialogs, findings, plan, start_work
from routedeck.tui.console.dialogs.attach import AttachDialog
from routedeck.tui.console.dialogs.attest import AttestDialog
from routedeck.tui.console.dialogs.clean import CleanDialog
from routedeck.tui.console.dialogs.delegate.dialog import DelegateDialog
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.dialogs.handover import HandoverDialog
from routedeck.tui.console.dialogs.land import LandDialog
from routedeck.tui.console.dialogs.push_hook import PushHookDialog
from routedeck.tui.console.dialogs.reply import ReplyBox
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.services.context import OperatorContext

_Row = TypeVar("_Row", bound=Row)
_NOT_SAVED = "Nothing was saved. An editor with its own window must wait, as code --wait does."


class OperatorActions:
    def __init__(self, console: OperatorHost) -> None:
        self._console = console

    def mend(self) -> None:
        if suggested := self._console.suggested_fix:
            self._console.apply_fix(suggested)

    def delegate(self) -> None:
        self._open(DelegateDialog(self._console))

    def review(self) -> None:
        row = self._row(RunRow)
        dialog = (
            start_work.ReviewDialog if row.source == "local" else start_work.ReviewHarnessDialog
        )
        self._open(dialog(self._console, row))

    def review_changes(self) -> None:
        self._open(start_work.ReviewChangesDialog(self._console))

    def fix(self) -> None:
        if review := self._console.views.review_of(self._row(Row)):
            self._open(findings.FixDialog(self._console, review))

    def dismiss(self) -> None:
        if review := self._console.views.review_of(self._row(Row)):
            self._open(findings.DismissDialog(self._console, review))

    def fork(self) -> None:
        self._open(start_work.ForkDialog(self._console, self._row(RunRow)))

    def send(self) -> None:
        self._open(ReplyBox(self._console, self._row(RunRow)))

    def diff(self) -> None:
        from routedeck.tui.console.dialogs.operator_diff import OperatorDiffScreen

        OperatorDiffScreen.open(self._console)

    def race(self) -> None:
        from routedeck.tui.console.dialogs.operator_race import OperatorRaceScreen

        OperatorRaceScreen.open(self._console)

    def attach(self) -> None:
        self._open(AttachDialog(self._console, self._row(RunRow)))

    def resume(self) -> None:
        self._console.ask(requests.Resume(id=self._row(Row).id))

    def handover(self) -> None:
        self._open(HandoverDialog(self._console, self._row(RunRow)))

    def cancel(self) -> None:
        self._open(confirm.CancelDialog(self._console, self._row(Row)))

    def apply(self) -> None:
        self._dispose("apply")

    def land(self) -> None:
        if work := self._console.views.changes_of(self._row(Row)):
            self._open(LandDialog(self._console, work))

    def discard(self) -> None:
        self._dispose("discard")

    def undo(self) -> None:
        self._dispose("undo")

    def forget(self) -> None:
        self._open(confirm.ForgetDialog(self._console, self._row(Row)))

    def export(self) -> None:
        self._open(file_dialogs.ExportDialog(self._console, self._row(Row)))

    def batch(self) -> None:
        self._open(file_dialogs.BatchDialog(self._console))

    def trial(self) -> None:
        from routedeck.tui.console.dialogs.trial import open_trial

        open_trial(self._console)

    def new_plan(self) -> None:
        self._open(file_dialogs.NewPlanDialog(self._console))

    def launch(self) -> None:
        self._open(plan.RunPlanDialog(self._console, self._row(WorkflowRow)))

    def edit(self) -> None:
        plan.edit(self._console, self._row(WorkflowRow))

    def complete(self) -> None:
        self._open(plan.CompleteDialog(self._console, self._row(WorkflowRow)))

    def probe(self) -> None:
        self._probe(self._row(Row).id)

    def probe_all(self) -> None:
        self._probe(*(route.id for route in self._console.views.configured or ()))

    def attest(self) -> None:
        """Attest the selected route, or the route of the selected or reviewed run."""
        row = self._console.selected
        if isinstance(row, ReviewRow) and row.subject:
            row = self._console.views.find_work(row.subject)
        name = row.route if isinstance(row, RunRow) else row.id if row else None
        self._open(AttestDialog(self._console, name))

    def revoke(self) -> None:
        self._open(confirm.RevokeDialog(self._console, self._row(RouteRow)))

    def stop_engine(self) -> None:
        self._open(confirm.StopDialog(self._console))

    def clean(self) -> None:
        self._open(CleanDialog(self._console))

    def hook(self) -> None:
        self._open(PushHookDialog(self._console))

    def trust(self) -> None:
        self._open(confirm.TrustDialog(self._console, str(self._console.folder)))

    def setup(self) -> None:
        from routedeck.tui.console.pages.setup import SetupPage

        self._console.push_screen(SetupPage(self._console))

    def configure(self) -> None:
        from routedeck.tui.services.edit_settings import edit_config

        self._edit_settings(edit_config)

    def preferences(self) -> None:
        from routedeck.tui.services.edit_settings import edit_preferences

        self._edit_settings(edit_preferences)

    def _edit_settings(self, edit: Callable[[OperatorContext], bool]) -> None:
        def use() -> None:
            if not edit(self._console.operator):
                self._console.notify_info(_NOT_SAVED)

        self._console.with_terminal(use)

    def _open(self, dialog: Dialog) -> None:
        self._console.push_screen(dialog)

    def _row(self, kind: type[_Row]) -> _Row:
        row = self._console.selected
        assert isinstance(row, kind)
        return row

    def _dispose(self, how: confirm.Disposal) -> None:
        if work := self._console.views.changes_of(self._row(Row)):
            self._open(confirm.DisposeDialog(self._console, work, how))

    def _probe(self, *routes: str) -> None:
        self._console.ask(requests.Qualify(routes=routes))
        self._console.run_named_action("routes")

"""Applies a suggested fix. All but a probe and a resume open a dialog or an editor first."""

from functools import partial

from routedeck.core.views.rows import ReviewRow
from routedeck.tui.console.dialogs.attest import AttestDialog
from routedeck.tui.console.dialogs.confirm import TrustDialog
from routedeck.tui.console.dialogs.plan import RunPlanDialog
from routedeck.tui.console.dialogs.start_work import ReviewChangesDialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.state.suggested_fix import SuggestedFix


def apply_fix(console: OperatorHost, suggested: SuggestedFix, folder: str | None) -> None:
    """`folder` is the one that the fix is about, if that is not the console's."""
    action, _, fix = suggested
    if action == "probe":
        console.ask(suggested.probe_request())
    elif action == "attest":
        console.push_screen(AttestDialog(console, fix.target, fix))
    elif action == "trust":
        console.push_screen(TrustDialog(console, folder or str(console.folder)))
    elif action == "review_changes":
        row = console.selected
        earlier = row.id if isinstance(row, ReviewRow) and fix in row.fix else None
        console.push_screen(ReviewChangesDialog(console, earlier))
    elif fix.action == "edit":
        console.perform(action)
    elif fix.target:
        console.reveal(fix.target, partial(_act_on_target, console, suggested))


def _act_on_target(console: OperatorHost, suggested: SuggestedFix) -> None:
    action, _, fix = suggested
    if action and console.selected and console.selected.id == fix.target:
        console.run_named_action(action)
    if isinstance(console.app.screen, RunPlanDialog) and (wanted := fix.values("permission")):
        console.app.screen.suggest(wanted[0])

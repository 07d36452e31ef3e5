"""Does what a hint names. All but a probe and a resume stop at their own dialog or editor first."""

import msgspec

from routedeck.core.model.requests import Qualify
from routedeck.core.views.rows import ReviewRow
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.state.suggested_fix import SuggestedFix, mend_in


def probe_of(mend: SuggestedFix) -> Qualify:
    given = {name: value for name, value in mend.options if name in ("model", "effort")}
    fields = {"routes": [mend.target], "probes": mend.values("probe"), **given}
    return msgspec.convert(fields, Qualify)


def carry_out(console: OperatorHost, mend: SuggestedFix, folder: str | None = None) -> None:
    """`folder` is the one that the hint is about, if that is not the console's."""
    from routedeck.tui.console.dialogs.attest import AttestDialog
    from routedeck.tui.console.dialogs.confirm import TrustDialog
    from routedeck.tui.console.dialogs.plan import RunPlanDialog
    from routedeck.tui.console.dialogs.start_work import ReviewChangesDialog

    if mend.action == "probe":
        console.ask(probe_of(mend))
    elif mend.action == "attest":
        console.push_screen(AttestDialog(console, mend.target, mend))
    elif mend.action == "trust":
        console.push_screen(TrustDialog(console, folder or str(console.folder)))
    elif mend.action == "review_changes":
        row = console.selected
        hinted = isinstance(row, ReviewRow) and mend_in(row.hint) == mend
        console.push_screen(ReviewChangesDialog(console, row.id if row and hinted else None))
    elif mend.edits:
        console.perform(mend.action)
    else:
        console.reveal(mend.target)
        if mend.action and console.selected and console.selected.id == mend.target:
            console.run_named_action(mend.action)
        if isinstance(console.app.screen, RunPlanDialog) and (wanted := mend.values("permission")):
            console.app.screen.suggest(wanted[0])

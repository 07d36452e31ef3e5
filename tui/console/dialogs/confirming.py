"""The dialogs before an action that moves files, or that cannot be taken back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from routedeck.core import requests
from routedeck.core.problems import Problem
from routedeck.core.requests import Request
from routedeck.core.views.rows import ReviewRow, RouteRow, Row, RunRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.widgets.bars import Button
from routedeck.tui.console.widgets.deliberate import Deliberate, Offer
from routedeck.tui.display import figures
from routedeck.tui.display.changes import changed_files, notes_on_disposal
from routedeck.tui.display.facts import field
from routedeck.tui.display.tables import run_label
from routedeck.tui.display.text import GAP, Paragraph, paragraphs

if TYPE_CHECKING:
    from routedeck.tui.console.operating import OperatorConsole

Disposal = Literal["undo", "apply", "discard"]
_EFFECTS: dict[Disposal, str] = {
    "undo": "These changes are taken back from {}. Your own later edits stay.",
    "apply": "These changes come into {}. A conflict changes nothing.",
    "discard": "The worktree is removed, and {} stays as it is. The diff stays on record.",
}


class Confirmation(Dialog, Deliberate):
    """Enter does nothing here, and `y` only after a pause: stray typing must not confirm."""

    _hints: Sequence[Button] = ()

    def __init__(self, console: "OperatorConsole", title: str, verb: str) -> None:
        super().__init__(console, title, verb, {})

    def on_mount(self) -> None:
        self._offer_it()

    def show_offers(self, hints: Sequence[Button]) -> None:
        self._hints = hints
        self.show_buttons()

    def buttons(self) -> list[Button]:
        return [*self._hints, *self.mend_buttons()]

    def action_submit(self) -> None:
        pass

    def refused(self, problem: Problem) -> None:
        super().refused(problem)
        if self.is_active:
            self._offer_it()

    def accepted(self, result: dict[str, Any]) -> None:
        self._deck.look()

    def _offer_it(self) -> None:
        self.offer([Offer(self._deck.keymap.keys["yes"], self._verb, self.send)])


class CancelDialog(Dialog):
    def __init__(self, console: "OperatorConsole", row: Row) -> None:
        self._row = row
        name = run_label(row) if isinstance(row, RunRow) else row.id
        name = f"the review of {row.subject}" if isinstance(row, ReviewRow) else name
        super().__init__(console, f"Cancel {name[:50]}?", "cancel it", {})

    def request(self) -> Request:
        return requests.Cancel(id=self._row.id)

    def preview(self) -> Sequence[Paragraph]:
        return paragraphs("Its processes and children are ended. Files stay as it left them.")


class StopDialog(Confirmation):
    def __init__(self, console: "OperatorConsole") -> None:
        super().__init__(console, "Stop the engine?", "stop it")

    def request(self) -> Request:
        return requests.Stop()

    def preview(self) -> Sequence[Paragraph]:
        counts = self._deck.views.local.unfinished()
        working, queued = counts["working"], counts["queued"]
        return paragraphs(f"{working} working will be interrupted, and {queued} left to resume.")


class DisposeDialog(Confirmation):
    def __init__(self, console: "OperatorConsole", run: RunRow, how: Disposal) -> None:
        self._run, self._how, self._force = run, how, False
        super().__init__(console, f"{how.capitalize()} the changes of {run.id}?", how)

    def request(self) -> Request:
        return requests.Dispose(id=self._run.id, how=self._how, force=self._force)

    def refused(self, problem: Problem) -> None:
        if problem.reason == "UNRECORDED_WORK" and self._how == "discard":
            self._force, self._verb = True, "discard those edits too"
        super().refused(problem)

    def preview(self) -> Sequence[Paragraph]:
        effect = _EFFECTS[self._how].format(figures.short_path(self._run.cwd or ""))
        files = changed_files(self._deck.views.detail(self._run))
        return [*paragraphs(effect), *[GAP] * bool(files), *files]

    def accepted(self, result: dict[str, Any]) -> None:
        self._deck.look()
        for note in notes_on_disposal(result):
            self._deck.warn(note)


class ForgetDialog(Confirmation):
    def __init__(self, console: "OperatorConsole", row: Row) -> None:
        self._row = row
        self._force = False
        name = run_label(row) if isinstance(row, RunRow) else row.id
        super().__init__(console, f"Forget {name[:50]}?", "forget for good")

    def request(self) -> Request:
        return requests.Forget(id=self._row.id, force=self._force)

    def preview(self) -> Sequence[Paragraph]:
        from routedeck.tui.forgetting import what_goes

        extent, told = what_goes(self._seat, self._row.id, force=True)
        # Only what was named here may go with it.
        self._force = bool(extent.references)
        copies = "\n".join(copy.where for copy in extent.copies)
        return [*paragraphs(told, "warn"), GAP, *field("copies in", copies, "dim")]


class RevokeDialog(Confirmation):
    def __init__(self, console: "OperatorConsole", route: RouteRow) -> None:
        self._route = route
        super().__init__(console, f"Revoke the attestations of {route.id}?", "revoke")

    def request(self) -> Request:
        return requests.Revoke(id=self._route.id)

    def preview(self) -> Sequence[Paragraph]:
        return [
            *paragraphs("It takes no more such work. Queued work and follow-ups are bound too."),
            GAP,
            *field("attested by", self._route.attested_by, "info"),
            *field("basis", self._route.basis),
        ]

    def accepted(self, result: dict[str, Any]) -> None:
        self._deck.look()
        if running := ", ".join(result["still_running"]):
            self._deck.warn(f"Still in a turn that rests on it: {running}.")

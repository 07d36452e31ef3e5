"""The confirmations before an action that changes files or cannot be undone."""

from collections.abc import Sequence
from typing import Any, Literal

from routedeck.core.base.errors import Problem
from routedeck.core.config.project_file import FILE_NAME
from routedeck.core.model import requests
from routedeck.core.model.requests import Request
from routedeck.core.rules.readiness import NOT_READY_REASONS
from routedeck.core.views.rows import ReviewRow, RouteRow, Row, RunRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.bars import Button
from routedeck.tui.console.widgets.guarded_screen import GuardedKey, GuardedScreen
from routedeck.tui.display import races, readiness
from routedeck.tui.display.changes import changed_files, notes_on_disposal
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.code import exact_lines
from routedeck.tui.display.layout.fields import field
from routedeck.tui.display.layout.text import GAP, Paragraph, Span, joined, paragraphs
from routedeck.tui.display.tables import run_label
from routedeck.tui.services.previews import project_file_text

Disposal = Literal["undo", "apply", "discard"]
_EFFECTS: dict[Disposal, str] = {
    "undo": "These changes are taken back from {}. Your own later edits stay.",
    "apply": "These changes are applied to {}. If they conflict, nothing is changed.",
    "discard": "The worktree is removed, and {} stays as it is. The diff stays on record.",
}


class Confirmation(Dialog, GuardedScreen):
    """A dialog confirmed by `y` after a pause, never by Enter or stray typing."""

    _hints: Sequence[Button] = ()

    def __init__(self, console: OperatorHost, title: str, verb: str) -> None:
        super().__init__(console, title, verb, {})

    def on_mount(self) -> None:
        self._offer_keys()

    def changed(self) -> None:
        waited = self.awaits_host
        super().changed()
        if waited and not self.awaits_host:
            self._offer_keys()  # The time to read it starts now.

    def send(self) -> None:
        if not self.awaits_host:
            super().send()

    def show_offers(self, hints: Sequence[Button]) -> None:
        self._hints = hints
        self.show_buttons()

    def buttons(self) -> list[Button]:
        return [*self._hints, *self.fix_buttons()]

    def action_submit(self) -> None:
        pass

    def refused(self, problem: Problem) -> None:
        super().refused(problem)
        if self.is_active:
            self._offer_keys()

    def accepted(self, result: dict[str, Any]) -> None:
        self._host.refresh_panes()

    def _offer_keys(self) -> None:
        self.offer([GuardedKey(self._host.keymap.keys["yes"], self._verb, self.send)])


class CancelDialog(Dialog):
    def __init__(self, console: OperatorHost, row: Row) -> None:
        self._request = requests.Cancel(id=row.id)
        name = run_label(row) if isinstance(row, RunRow) else row.id
        name = f"the review of {row.subject}" if isinstance(row, ReviewRow) else name
        super().__init__(console, f"Cancel {name[:50]}?", "cancel it", {})

    def preview(self) -> Sequence[Paragraph]:
        return paragraphs("Everything that it started is stopped. Files stay as it left them.")


class StopDialog(Confirmation):
    def __init__(self, console: OperatorHost) -> None:
        super().__init__(console, "Stop the engine?", "stop it")
        self._request = requests.Stop()

    def preview(self) -> Sequence[Paragraph]:
        counts = self._host.views.unfinished()
        working, queued = counts["working"], counts["queued"]
        return paragraphs(f"{working} working will be interrupted, and {queued} left to resume.")


class DisposeDialog(Confirmation):
    def __init__(self, console: OperatorHost, run: RunRow, how: Disposal) -> None:
        self._run, self._how, self._force = run, how, False
        is_new = how == "apply" and run.fate != "undone"
        self._not_ready: Problem | None = run.not_ready if is_new else None
        super().__init__(
            console, f"{how.capitalize()} the changes of {run.work_of or run.id}?", how
        )

    def _offer_keys(self) -> None:
        if not self._not_ready:
            return super()._offer_keys()
        # Not the usual key, so that a habit cannot apply failed work.
        self._force = True
        key = GuardedKey(self._host.keymap.keys["force"], "apply it anyway", self.send)
        return self.offer([key])

    def request(self) -> Request:
        return requests.Dispose(id=self._run.id, how=self._how, force=self._force)

    def refused(self, problem: Problem) -> None:
        if problem.reason == "UNRECORDED_WORK" and self._how == "discard":
            self._force, self._verb = True, "discard those edits too"
        if problem.reason in NOT_READY_REASONS and self._how == "apply":
            self._not_ready = problem
        super().refused(problem)

    def preview(self) -> Sequence[Paragraph]:
        effect = _EFFECTS[self._how].format(formats.short_path(self._run.cwd or ""))
        detail = self._host.views.detail(self._run)
        parts = [paragraphs(effect), changed_files(detail)]
        if self._how == "apply":
            results = readiness.results(self._run)
            summary = [Paragraph(joined(results))] if results else []
            if self._not_ready:
                self.advice = self._not_ready.advice
                summary = paragraphs(self._not_ready.message, "bad", [Span("✗ ", "bad")]) + summary
            parts.append(races.about_choosing(self._run))
            parts.insert(0, [*summary, *readiness.check_lines(detail.texts.get("checks") or ())])
        return [line for part in parts if part for line in (GAP, *part)][1:]

    def accepted(self, result: dict[str, Any]) -> None:
        self._host.refresh_panes()
        for note in notes_on_disposal(result):
            self._host.warn(note)


class TrustDialog(Confirmation):
    def __init__(self, console: OperatorHost, folder: str) -> None:
        self._folder = folder
        self._shown_digest = ""
        super().__init__(console, f"Trust {FILE_NAME}?", "trust it")

    def request(self) -> Request:
        return requests.TrustProject(cwd=self._folder, digest=self._shown_digest)

    def preview(self) -> Sequence[Paragraph]:
        file = project_file_text(self._operator, self._folder)
        path = formats.short_path(file.path)
        if file.text is None:
            return paragraphs(f"There is no {path} to trust.", "dim")
        self._shown_digest = file.digest
        effect = "Its commands will run as you. After any change it needs your trust again."
        return [
            *paragraphs(path, "dim"),
            *exact_lines(paragraphs(file.text, "strong")),
            GAP,
            *paragraphs("It is trusted already." if file.trusted else effect),
        ]


class ForgetDialog(Confirmation):
    def __init__(self, console: OperatorHost, row: Row) -> None:
        self._row = row
        self._force = False
        name = run_label(row) if isinstance(row, RunRow) else row.id
        super().__init__(console, f"Forget {name[:50]}?", "forget permanently")

    def request(self) -> Request:
        return requests.Forget(id=self._row.id, force=self._force)

    def preview(self) -> Sequence[Paragraph]:
        from routedeck.tui.services.forget import forget_warning

        # Only what was named here may go with it.
        told, self._force, places = forget_warning(self._operator, self._row.id)
        copies = "\n".join(places)
        return [*paragraphs(told, "warn"), GAP, *field("copies in", copies, "dim")]


class RevokeDialog(Confirmation):
    def __init__(self, console: OperatorHost, route: RouteRow) -> None:
        self._route = route
        super().__init__(console, f"Revoke the attestations of {route.id}?", "revoke")
        self._request = requests.Revoke(id=route.id)

    def preview(self) -> Sequence[Paragraph]:
        return [
            *paragraphs("It takes no more such work. That includes queued work and follow-ups."),
            GAP,
            *field("attested by", self._route.attested_by, "info"),
            *field("basis", self._route.basis),
        ]

    def accepted(self, result: dict[str, Any]) -> None:
        self._host.refresh_panes()
        if running := ", ".join(result["still_running"]):
            self._host.warn(f"Still working under it: {running}.")

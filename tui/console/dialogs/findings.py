"""The dialogs that have a review's findings fixed, and that dismiss one."""

from collections.abc import Sequence
from typing import Any

from textual.widget import Widget

from routedeck.core.model.records.runs import RouteOverride
from routedeck.core.model.requests import DEFAULT_CYCLES, Dismiss, FixFindings
from routedeck.core.views.rows import ReviewRow, RunRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.form import Chooser, TextField
from routedeck.tui.display.findings import finding_lines, worst_first
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.text import GAP, Paragraph, paragraphs


class FixDialog(Dialog):
    def __init__(self, console: OperatorHost, review: ReviewRow) -> None:
        self._review = review
        work = console.views.find(review.final_subject or "")
        self._author = work.route if isinstance(work, RunRow) and work.kind != "changes" else None
        routes = {route.id: route.id for route in console.views.configured or ()}
        self._route = Chooser[str | None]({"automatic": None, **routes})
        self._worktree = Chooser[bool | None]({"as configured": None, "yes": True, "no": False})
        self._cycles = Chooser({str(number): number for number in range(DEFAULT_CYCLES, 0, -1)})
        fields: dict[str, Widget] = {"Cycles": self._cycles}
        if not self._author:
            fields = {"Writer": self._route, "Worktree": self._worktree, **fields}
        title = f"Fix {formats.plural(len(review.open_findings), 'finding')} of {review.id}"
        super().__init__(console, title, "start", fields)

    def request(self) -> FixFindings:
        return FixFindings(
            review=self._review.id,
            cycles=self._cycles.value,
            pin=RouteOverride(route=self._route.value),
            worktree=self._worktree.value,
        )

    def preview(self) -> Sequence[Paragraph]:
        note = "A new writer edits the files. Then your change and its fix are reviewed together."
        if self._author:
            note = f"{self._author} gets them in its session. Then its work is reviewed again."
        return [*paragraphs(note, "dim"), GAP, *finding_lines(self._review.open_findings)]


class DismissDialog(Dialog):
    def __init__(
        self, console: OperatorHost, review: ReviewRow, finding_id: str | None = None
    ) -> None:
        """`finding_id` is the finding that is chosen at first."""
        findings = worst_first(review.open_findings)
        self._finding = Chooser({finding.id: finding for finding in findings})
        self._reason = TextField(placeholder="why it needs no change", longest=2000)
        fields: dict[str, Widget] = {"Finding": self._finding, "Reason": self._reason}
        if chosen := [one for one in findings if one.id == finding_id or len(findings) == 1]:
            self._finding = Chooser({chosen[0].id: chosen[0]})
            del fields["Finding"]
        super().__init__(console, "Dismiss a finding", "dismiss it", fields)

    def request(self) -> Dismiss:
        return Dismiss(finding=self._finding.value.id, reason=self._reason.value)

    def preview(self) -> Sequence[Paragraph]:
        note = "It stays dismissed, and later reviewers of this code are told your reason."
        return [*finding_lines([self._finding.value]), GAP, *paragraphs(note, "dim")]

    def accepted(self, result: dict[str, Any]) -> None:
        self._host.refresh_panes()

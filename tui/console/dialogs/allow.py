"""Allows a command from now on, with patterns that the operator can change first."""

from collections.abc import Sequence
from typing import Any

from routedeck.core.model.requests import Answer, Request
from routedeck.core.views.rows import RequestRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.dialogs.inbox import Inbox
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.form import Chooser, PromptBox
from routedeck.tui.display import approvals
from routedeck.tui.display.layout.text import GAP, Paragraph, paragraphs

_EFFECTS = {
    "project": "Adds to this project's `allow` list in config.toml. A final * matches the rest.",
    "run": "Applies to this run and its revisions. A final * matches the rest.",
    "all": "Every later command of this run runs without asking, even `git push` or `rm`.",
}


class AllowDialog(Dialog):
    def __init__(self, console: OperatorHost, inbox: Inbox, row: RequestRow) -> None:
        self._inbox, self._row = inbox, row
        self._patterns = PromptBox("One on each line, such as pytest *", "\n".join(row.patterns))
        self._reach = Chooser(
            {"this project": "project", "this run": "run", "this run, any command": "all"}
        )
        fields = {"Patterns": self._patterns, "For": self._reach}
        super().__init__(console, "Allow without asking", "allow", {**fields})

    def request(self) -> Request:
        if self._reach.value == "all":
            return Answer(id=self._row.id, allow=True, for_run=True, all_commands=True)
        lines = tuple(filter(None, map(str.strip, self._patterns.text.splitlines())))
        always = self._reach.value == "project"
        return Answer(
            id=self._row.id, allow=True, always=always, for_run=not always, patterns=lines
        )

    def preview(self) -> Sequence[Paragraph]:
        self.show_field(self._patterns, self._reach.value != "all")
        effect = paragraphs(
            _EFFECTS[self._reach.value], "warn" if self._reach.value == "all" else "dim"
        )
        return [*effect, GAP, *approvals.proposal(self._row)]

    def action_submit(self) -> None:
        self._inbox.answered = self._row.key
        super().action_submit()

    def accepted(self, result: dict[str, Any]) -> None:
        self._host.refresh_panes()
        if result.get("message"):
            self._host.notify_info(result["message"])

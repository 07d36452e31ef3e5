"""The dialog that hands the terminal to an agent's own interface."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from routedeck.core.model.requests import Attach, Detach
from routedeck.core.views.rows import RunRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.display.details import permission_of
from routedeck.tui.display.layout.text import Paragraph, paragraphs
from routedeck.tui.display.tables import run_label
from routedeck.tui.services.attach import attach_to, hand_terminal_to


class AttachDialog(Dialog):
    def __init__(self, console: OperatorHost, run: RunRow) -> None:
        self._run = run
        super().__init__(console, f"Attach to {run_label(run)[:50]}", "attach", {})
        self._request = Attach(id=run.id)

    def preview(self) -> Sequence[Paragraph]:
        return paragraphs(
            f"{self._run.route} opens this session in its own interface "
            f"({permission_of(self._run)}). Quit that to come back here. "
            "What happens there is not recorded."
        )

    def send(self) -> None:
        if not self._run.host:
            return super().send()
        self.action_close()
        return self._host.with_terminal(partial(attach_to, self._operator, self._run.id))

    def accepted(self, result: dict[str, Any]) -> None:
        if self.cancelled:
            self._host.ask(Detach(id=result["id"]))
        else:
            self._host.with_terminal(partial(self._hand_over, result))

    def _hand_over(self, handover: dict[str, Any]) -> None:
        if (status := hand_terminal_to(self._operator, handover)) > 0:
            self._host.warn(f"{self._run.route}'s interface ended with status {status}.")

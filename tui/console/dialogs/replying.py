"""The box below a transcript in which follow-ups are typed. It stays open for the next."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from routedeck.core.problems import Problem
from routedeck.core.requests import Request, Send
from routedeck.core.views.rows import RunRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.display.tables import run_label
from routedeck.tui.display.text import Paragraph, paragraphs

if TYPE_CHECKING:
    from routedeck.tui.console.operating import OperatorConsole


class ReplyBox(Dialog):
    def __init__(self, console: "OperatorConsole", run: RunRow) -> None:
        self._run, self._sent = run, ""
        self._prompt = self.draft_box(console, f"reply/{run.id}", "A follow-up.")
        super().__init__(console, f"Reply to {run_label(run)[:50]}", "send", {"": self._prompt})

    def on_mount(self) -> None:
        self._deck.trail.point_at(self._run)
        self._deck.panes.make_room_to_reply(True)
        self._deck.panes.detail.jump(to_end=True)

    def on_unmount(self) -> None:
        self._deck.panes.make_room_to_reply(False)

    def request(self) -> Request:
        return Send(id=self._run.id, prompt=self._prompt.text)

    def preview(self) -> Sequence[Paragraph]:
        said = f"{self._run.route} gets it in the same session, after any turn that it is in."
        return paragraphs(said, "dim")

    def action_submit(self) -> None:
        # The box is emptied at once, so that the next message can be typed ahead.
        if not self.in_flight:
            self._sent = self._prompt.text
            super().action_submit()
            self._prompt.clear()

    def refused(self, problem: Problem) -> None:
        self._prompt.insert(self._sent, (0, 0))
        self.keep_draft()
        super().refused(problem)

    def done(self, result: dict[str, Any]) -> None:
        self.in_flight = False
        self._deck.reveal(result["id"])
        if self.is_active:
            self.changed()

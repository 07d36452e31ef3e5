"""The box for follow-ups, below a transcript. It stays open after sending."""

from collections.abc import Sequence
from typing import Any

from routedeck.core.base.errors import Problem
from routedeck.core.model.requests import Request, Send
from routedeck.core.views.rows import RunRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.display.layout.text import Paragraph, paragraphs
from routedeck.tui.display.tables import run_label


class ReplyBox(Dialog):
    def __init__(self, console: OperatorHost, run: RunRow) -> None:
        self._run = run
        self._outbox: list[str] = []
        """Messages not yet accepted. They are sent one at a time, to keep their order."""
        self._prompt = self.draft_box(console, f"reply/{run.id}", "A follow-up.")
        super().__init__(console, f"Reply to {run_label(run)[:50]}", "send", {"": self._prompt})

    def on_mount(self) -> None:
        self._host.history.point_at(self._run)
        self._host.panes.make_room_to_reply(True)
        self._host.panes.detail.jump(to_end=True)

    def on_unmount(self) -> None:
        self._host.panes.make_room_to_reply(False)

    def request(self) -> Request:
        return Send(id=self._run.id, prompt=self._outbox[0])

    def preview(self) -> Sequence[Paragraph]:
        note = f"{self._run.route} gets it in the same session, after any turn that it is in."
        return paragraphs(note, "dim")

    def unsent(self) -> str:
        return self._prompt.text

    def refused_text(self) -> str:
        text = "\n".join(self._outbox)
        self._outbox.clear()
        return text

    def action_submit(self) -> None:
        # The box is emptied at once, so that the next message can be typed ahead.
        if self._prompt.text.strip():
            self._outbox.append(self._prompt.text)
            self._prompt.clear()
            self.send()

    def action_page(self, pages: int) -> None:
        self._host.panes.detail.take("page_up" if pages < 0 else "page_down")

    def on_mouse_scroll_up(self) -> None:
        self._host.panes.detail.on_mouse_scroll_up()

    def on_mouse_scroll_down(self) -> None:
        self._host.panes.detail.on_mouse_scroll_down()

    def refused(self, problem: Problem) -> None:
        super().refused(problem)
        self.restore_draft(self.refused_text())

    def done(self, result: dict[str, Any]) -> None:
        self.in_flight = False
        del self._outbox[0]
        self.accepted(result)
        if self._outbox:
            self.send()
        elif self.is_active:
            self.changed()

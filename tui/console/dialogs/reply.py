"""The box for follow-ups, below a transcript. It stays open after sending."""

from collections.abc import Sequence
from typing import Any

from textual.binding import Binding

from routedeck.core.base.errors import Problem
from routedeck.core.model.requests import Request, Send
from routedeck.core.views.rows import RunRow
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.bars import Button, key_hint
from routedeck.tui.display.layout.text import Paragraph, paragraphs
from routedeck.tui.display.tables import run_label


class ReplyBox(Dialog):
    BINDINGS = [Binding("tab", "switch", show=False, priority=True)]

    def __init__(self, console: OperatorHost, run: RunRow) -> None:
        self._run = run
        self._now = True
        self._outbox: list[Send] = []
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
        return self._outbox[0]

    def preview(self) -> Sequence[Paragraph]:
        when = "at once, also in the middle of a turn" if self._now else "after any turn under way"
        return paragraphs(f"{self._run.route} gets it {when}.", "dim")

    def buttons(self) -> list[Button]:
        other = "after the turn" if self._now else "at once"
        return [*super().buttons(), key_hint("tab", other, self.action_switch)]

    def action_switch(self) -> None:
        self._now = not self._now
        self.changed()

    def unsent(self) -> str:
        return self._prompt.text

    def refused_text(self) -> str:
        text = "\n".join(message.prompt for message in self._outbox)
        self._outbox.clear()
        return text

    def action_submit(self) -> None:
        # The box is emptied at once, so that the next message can be typed ahead.
        if self._prompt.text.strip():
            self._outbox.append(Send(id=self._run.id, prompt=self._prompt.text, now=self._now))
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

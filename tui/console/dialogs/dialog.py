"""What every dialog that acts has in common. It keeps what was typed until the engine accepts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from textual import events
from textual.widget import Widget

from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Hint
from routedeck.core.model.requests import Request
from routedeck.tui.console.background import Tell, run_in_thread
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.state.empty_states import problem_notes
from routedeck.tui.console.state.suggested_fix import SuggestedFix, suggest_fix
from routedeck.tui.console.widgets.bars import Button, key_hint
from routedeck.tui.console.widgets.form import Chooser, Form, PromptBox
from routedeck.tui.display.layout.text import Paragraph, Span, paragraphs

Work = Callable[[Tell], dict[str, Any]]


class Dialog(Form):
    permission: Chooser[Any] | None = None
    """The field that a fix's `permission` option sets."""
    _draft: tuple[str, PromptBox] | None = None

    def __init__(
        self, console: OperatorHost, title: str, verb: str, fields: dict[str, Widget]
    ) -> None:
        super().__init__(title, fields)
        self._host, self._operator, self._verb = console, console.operator, verb
        self.in_flight = False
        self.given_up = False
        """Closed by the person, perhaps while the engine worked."""
        self.advice = Hint()
        """How to resolve the refusal that the notes show or predict."""
        console.app.clear_notifications()  # they would cover it

    def request(self) -> Request:
        """For a dialog whose work is one request."""
        raise NotImplementedError

    def preview(self) -> Sequence[Paragraph]:
        """What submitting would do. May raise the problem that it would meet."""
        return ()

    def folder(self) -> str | None:
        """The folder that its work is in, if it names one."""
        return None

    def work(self) -> Work:
        """What submitting does, in a thread."""
        return partial(self._operator.client.request, self.request())

    def accepted(self, result: dict[str, Any]) -> None:
        if self.given_up:
            self._host.refresh_panes()  # the person has gone on to something else
        else:
            self._host.reveal(result.get("run") or result["id"])

    def draft_box(self, console: OperatorHost, name: str, placeholder: str) -> PromptBox:
        """Its text is there again when the dialog is next opened, unless it was sent."""
        box = PromptBox(f"{placeholder} Ctrl+J breaks a line.", console.drafts.pop(name, ""))
        self._draft = name, box
        return box

    def unsent(self) -> str:
        return self._draft[1].text if self._draft and not self.in_flight else ""

    def hand_back(self, text: str) -> None:
        """Into the box that is open for the same thing, or else for the next that will be."""
        if not (self._draft and text):
            return
        name, top = self._draft[0], self._host.app.screen
        if isinstance(top, Dialog) and top._draft and top._draft[0] == name:
            top._draft[1].insert(text + "\n" * bool(top._draft[1].text), (0, 0))
        else:
            kept = self._host.drafts.get(name)
            self._host.drafts[name] = f"{text}\n{kept}" if kept else text

    def action_close(self) -> None:
        if self.is_active:
            self.given_up = True
            super().action_close()
            self.hand_back(self.unsent())

    def buttons(self) -> list[Button]:
        return [key_hint("enter", self._verb, self.action_submit), *self.fix_buttons()]

    def fix_buttons(self) -> list[Button]:
        if not (offer := self._offered_fix()):
            return []
        return [key_hint(self._host.key_of("mend"), offer[0][:30], offer[1])]

    def on_key(self, event: events.Key) -> None:
        if self._host.keymap.action_of(event.key, None) == "mend" and (
            offer := self._offered_fix()
        ):
            event.stop()
            offer[1]()

    def on_mount(self) -> None:
        self._host.config_changed.subscribe(self, self._reconsider)

    def _reconsider(self, _: None) -> None:
        if not self.in_flight:
            self.changed()

    def on_screen_resume(self) -> None:
        if any(self.advice) and not self.in_flight:
            self.changed()

    def changed(self) -> None:
        self.advice = Hint()
        try:
            self.notes.show(self.preview())
        except Problem as problem:
            self.advice = problem.advice
            self.notes.show(problem_notes(problem))
        self.show_buttons()

    def action_submit(self) -> None:
        self.send()

    def send(self) -> None:
        try:
            self._start(self.work(), self.done)
        except Problem as problem:
            self.refused(problem)

    def done(self, result: dict[str, Any]) -> None:
        if self.is_active:
            self._host.drop_held_keys()
            self.dismiss()
        self.accepted(result)

    def refused(self, problem: Problem) -> None:
        self.in_flight = False
        if self.is_active:
            # The preview may have said the same, and Enter must be seen to have been heard.
            refused = paragraphs("That did not go through.", "bad")
            self.notes.show([*refused, *problem_notes(problem)])
            self.advice = problem.advice
            self.show_buttons()
            # In a low terminal the hint, which comes last, would be out of sight.
            self.query_one("#sheet").scroll_end(animate=False)
        else:
            self.hand_back(self.refused_text())
            self._host.report(problem)

    def refused_text(self) -> str:
        return self._draft[1].text if self._draft else ""

    def suggest(self, permission: str) -> None:
        if self.permission and self.permission.offers(permission):
            self.permission.choose(permission)
            self.permission.touched = True
            if self.is_mounted:
                self.changed()

    def _start(self, work: Work, on_done: Callable[[dict[str, Any]], None]) -> None:
        if not self.in_flight:
            self.in_flight = True
            self._tell("Working…")
            run_in_thread(
                self._host, work, on_done=on_done, on_problem=self.refused, on_notice=self._tell
            )

    def _tell(self, notice: str) -> None:
        if notice and self.is_active:
            self.notes.show(paragraphs(notice, "accent", [Span("● ", "accent")]))

    def _offered_fix(self) -> tuple[str, Callable[[], None]] | None:
        """The label and the effect of F5."""
        fixes = self.advice.fix
        for wanted in (name for fix in fixes for name in fix.values("permission")):
            if self.permission and self.permission.offers(wanted):
                return f"permission {wanted}", partial(self.suggest, wanted)
        suggested = suggest_fix(fixes)
        return suggested and (suggested.label, partial(self._apply_fix, suggested))

    def _apply_fix(self, suggested: SuggestedFix) -> None:
        if suggested.action == "probe":
            request = suggested.probe_request()
            self._start(partial(self._operator.client.request, request), self._probed)
            return
        if not suggested.keeps_dialog:
            self.action_close()
        self._host.apply_fix(suggested, self.folder())

    def _probed(self, _result: dict[str, Any]) -> None:
        self.in_flight = False
        if self.is_active:
            self.changed()
        else:
            self.hand_back(self.refused_text())

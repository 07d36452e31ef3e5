"""The base of dialogs that send a request. Typed text is kept until the engine accepts it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from textual import events
from textual.widget import Widget

from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.base.structs import replace
from routedeck.core.model.requests import Fork, Request, Resume, Send, StartReview
from routedeck.core.views.hosts.host import Pending, placeholders
from routedeck.tui.console.background import Tell, run_in_thread
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.state.suggested_fix import SuggestedFix, suggest_fix
from routedeck.tui.console.widgets.bars import Button, key_hint
from routedeck.tui.console.widgets.form import Chooser, Form, PromptBox
from routedeck.tui.display.details import problem_notes
from routedeck.tui.display.layout.text import Paragraph, Span, paragraphs

Work = Callable[[Tell], dict[str, Any]]


def with_masks_allowed(request: Request | None, fixes: Iterable[Fix]) -> Request | None:
    """The request with `allow_masked`, if it has that option and its refusal suggests it."""
    if isinstance(request, Send | Fork | Resume | StartReview) and option("allow_masked") in fixes:
        return replace(request, allow_masked=True)
    return None


class Dialog(Form):
    permission: Chooser[Any] | None = None
    """The field that a fix's `permission` option sets."""
    _request: Request
    """Set by a dialog whose request depends on no field."""
    _draft: tuple[str, PromptBox] | None = None
    _sent: Request | None = None
    _chosen_fixes: tuple[Fix, ...] = ()
    """What the user has accepted with F5, for each later request of this dialog."""

    def __init__(
        self, console: OperatorHost, title: str, verb: str, fields: dict[str, Widget]
    ) -> None:
        super().__init__(
            f"{title} · on {console.host_name}" if console.host_name else title, fields
        )
        self.awaits_host = False
        """Whether the preview lacks an answer that is on its way."""
        self._previewed = False
        self._host, self._operator, self._verb = console, console.operator, verb
        self.in_flight = False
        self.cancelled = False
        """Whether the user closed it, perhaps while the request was in flight."""
        self.advice = Hint()
        """How to resolve the refusal that the notes show or predict."""
        console.app.clear_notifications()  # they would cover it

    def request(self) -> Request:
        """Return the request to send. A dialog that needs several overrides `work`."""
        return self._request

    def preview(self) -> Sequence[Paragraph]:
        """Describe what submitting would do, or raise the problem that it would meet."""
        return ()

    def folder(self) -> str | None:
        """Return the folder of the work, if the dialog names one."""
        return None

    def work(self) -> Work:
        """Return the function that submitting runs in a thread."""
        request = self._sent = self.request()
        request = with_masks_allowed(request, self._chosen_fixes) or request
        return partial(self._operator.client.request, request)

    def accepted(self, result: dict[str, Any]) -> None:
        if self.cancelled:
            self._host.refresh_panes()  # the user has moved on, so leave the cursor alone
        else:
            self._host.reveal(result.get("run") or result["id"])

    def draft_box(self, console: OperatorHost, name: str, placeholder: str) -> PromptBox:
        """Return a text box whose unsent text is restored when the dialog opens again."""
        box = PromptBox(f"{placeholder} Ctrl+J starts a new line.", console.drafts.pop(name, ""))
        self._draft = name, box
        return box

    def unsent(self) -> str:
        return self._draft[1].text if self._draft and not self.in_flight else ""

    def restore_draft(self, text: str) -> None:
        """Put unsent text into the open box of the same name, or else save it as a draft."""
        if not (self._draft and text):
            return
        name, top = self._draft[0], self._host.app.screen
        if isinstance(top, Dialog) and top._draft and top._draft[0] == name:
            top._draft[1].insert(text + ("\n" if top._draft[1].text else ""), (0, 0))
        else:
            kept = self._host.drafts.get(name)
            self._host.drafts[name] = f"{text}\n{kept}" if kept else text

    def action_close(self) -> None:
        if self.is_active:
            self.cancelled = True
            super().action_close()
            self.restore_draft(self.unsent())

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
        self._host.config_changed.subscribe(self, self._on_config_changed)
        if self._host.host_name:
            self._host.rows_changed.subscribe(self, self._on_answer)

    def _on_answer(self, _: None) -> None:
        if self.awaits_host and not self.in_flight:
            self.changed()

    def _on_config_changed(self, _: None) -> None:
        if not self.in_flight:
            self.changed()

    def on_screen_resume(self) -> None:
        if any(self.advice) and not self.in_flight:
            self._host.hosts.forget_previews()
            self.changed()

    def changed(self) -> None:
        self.advice, self.awaits_host = Hint(), False
        try:
            with placeholders(allowed=False):
                self.notes.show(self.preview())
            self._previewed = True
        except Pending as pending:
            self.awaits_host = True
            if not self._previewed:
                self.notes.show(paragraphs(pending.message, "dim"))
        except Problem as problem:
            self.advice, self._previewed = problem.advice, False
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
            # The preview may have said the same, so show that Enter had an effect.
            refused = paragraphs("That did not go through.", "bad")
            self.notes.show([*refused, *problem_notes(problem)])
            self.advice = problem.advice
            self.show_buttons()
            # In a low terminal the hint, which comes last, would be out of sight.
            self.query_one("#sheet").scroll_end(animate=False)
        else:
            self.restore_draft(self.refused_text())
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
            self._show_notice("Working…")
            run_in_thread(
                self._host,
                work,
                on_done=on_done,
                on_problem=self.refused,
                on_notice=self._show_notice,
            )

    def _show_notice(self, notice: str) -> None:
        if notice and self.is_active:
            self.notes.show(paragraphs(notice, "accent", [Span("● ", "accent")]))

    def _offered_fix(self) -> tuple[str, Callable[[], None]] | None:
        """The label and the effect of F5."""
        fixes = self.advice.fix
        for wanted in (name for fix in fixes for name in fix.values("permission")):
            if self.permission and self.permission.offers(wanted):
                return f"permission {wanted}", partial(self.suggest, wanted)
        if with_masks_allowed(self._sent, fixes):
            return "continue with masked text", self._allow_masks
        suggested = suggest_fix(fixes)
        return suggested and (suggested.label, partial(self._apply_fix, suggested))

    def _allow_masks(self) -> None:
        self._chosen_fixes = (option("allow_masked"),)
        self.action_submit()

    def _apply_fix(self, suggested: SuggestedFix) -> None:
        if suggested.action == "probe":
            request = suggested.probe_request()
            self._start(partial(self._operator.client.request, request), self._probed)
            return
        if not suggested.keeps_dialog:
            self.action_close()
        self._host.apply_fix(suggested, self.folder())

    def _probed(self, _result: dict[str, Any]) -> None:
        self._host.hosts.forget_previews()
        self.in_flight = False
        if self.is_active:
            self.changed()
        else:
            self.restore_draft(self.refused_text())


class MaskedTextDialog(Dialog):
    """Offers to repeat with masked text a refused request that had no dialog of its own."""

    def __init__(self, console: OperatorHost, request: Request, problem: Problem) -> None:
        self._request, self._problem = request, problem
        super().__init__(console, "Continue with masked text?", "continue", {})

    def preview(self) -> Sequence[Paragraph]:
        return paragraphs(f"{self._problem.message} The model would get its masked form.", "warn")

"""The operator's answers to what waits in the "needs you" list."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from routedeck.core.base.errors import Problem
from routedeck.core.model.requests import Answer, Clarify, Reconcile, Request
from routedeck.core.views.rows import RequestRow
from routedeck.tui.console.background import run_in_thread
from routedeck.tui.console.dialogs.allow import AllowDialog
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.dialogs.handover import HandoverDialog
from routedeck.tui.console.dialogs.inbox import Inbox
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.guarded_screen import GuardedKey
from routedeck.tui.display.approvals import for_run_offer
from routedeck.tui.display.details import problem_notes
from routedeck.tui.display.layout.text import GAP, Paragraph, Span, paragraphs
from routedeck.tui.services.attach import send_from_terminal

_WORDS = {
    "attestation": ("confirm in my name", "deny"),
    "trust": ("trust it", "deny"),
    "land": ("land it", "deny"),
    "dismissal": ("dismiss the finding", "keep it"),
    "trial": ("start it", "deny"),
    "gate": ("go ahead", "deny"),
    "retry": ("run it again", "leave it"),
}


class AnsweringInbox(Inbox):
    _host: OperatorHost

    def offers_for(self, row: RequestRow) -> Sequence[GuardedKey]:
        def sending(answer: str, does: str, request: Request) -> GuardedKey:
            return GuardedKey(
                self._host.keymap.keys[answer], does, partial(self._send, row, request)
            )

        if not self._host.views.can_act_on(row.host):
            return ()
        no, about = Answer(id=row.id, allow=False), row.requested_by or ""
        if row.kind == "clarification":
            write = partial(self._open_clarify_dialog, row)
            return [GuardedKey(("enter",), "answer", write), sending("no", "dismiss", no)]
        if row.kind == "reconcile":
            return [
                sending("yes", "keep its changes", Reconcile(id=about, decision="kept")),
                sending("take_back", "undo them", Reconcile(id=about, decision="undone")),
            ]
        if row.kind == "limit":
            hand_over = partial(self._host.when_ready, partial(self._open_handover_dialog, row))
            return [
                sending("resume", "continue at the reset", Answer(id=row.id, allow=True)),
                GuardedKey(self._host.keymap.keys["handover"], "hand over", hand_over),
                sending("no", "leave it", no),
            ]
        allow, deny = _WORDS.get(row.kind, ("allow once", "deny"))
        yes = Answer(id=row.id, allow=True, confirmed=row.kind == "attestation")
        offers = [sending("yes", allow, yes), sending("no", deny, no)]
        if offer := for_run_offer(row):
            offers.append(sending("yes_to_all", offer, Answer(id=row.id, allow=True, for_run=True)))
        if row.kind == "command" and row.covers:
            keys = self._host.keymap.keys["always"]
            offers.append(GuardedKey(keys, "always…", partial(self._open_allow_dialog, row)))
        return offers

    def _open_handover_dialog(self, row: RequestRow) -> None:
        self.answered, console = row.key, self._host.on(row.host)
        if run := console.views.latest_work(row.requested_by):
            console.push_screen(HandoverDialog(console, run))

    def _open_allow_dialog(self, row: RequestRow) -> None:
        self._host.push_screen(AllowDialog(self._host.on(row.host), self, row))

    def _open_clarify_dialog(self, row: RequestRow) -> None:
        self._host.push_screen(ClarifyDialog(self._host.on(row.host), self, row))

    def _send(self, row: RequestRow, request: Request) -> None:
        self.answered, console = row.key, self._host.on(row.host)
        if row.host and isinstance(request, Answer) and request.confirmed:
            console.with_terminal(partial(send_from_terminal, console.operator, request))
            return
        run_in_thread(
            console,
            partial(console.operator.client.request, request),
            on_done=self._accepted,
            on_problem=partial(self._refused, row),
        )

    def _accepted(self, result: dict[str, Any]) -> None:
        self._host.refresh_panes()
        if result.get("hint"):
            self._host.warn(f"To continue: {result['hint']}")

    def _refused(self, row: RequestRow, problem: Problem) -> None:
        if self.is_active and self.row == row and problem.reason != "UNKNOWN_REQUEST":
            self.answered = None
            self.show_request(row, [*problem_notes(problem), GAP])
        else:
            self._host.on(row.host).report(problem)


class ClarifyDialog(Dialog):
    def __init__(self, console: OperatorHost, inbox: Inbox, row: RequestRow) -> None:
        self._inbox, self._row = inbox, row
        self._answer = self.draft_box(console, f"answer/{row.id}", "Your answer.")
        super().__init__(console, "Answer the reviewer", "send", {"Answer": self._answer})

    def request(self) -> Request:
        return Clarify(id=self._row.id, answer=self._answer.text)

    def preview(self) -> Sequence[Paragraph]:
        return paragraphs(self._row.detail or "", "plain", [Span("? ", "warn")])

    def action_submit(self) -> None:
        self._inbox.answered = self._row.key
        super().action_submit()

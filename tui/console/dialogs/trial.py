"""A trial in the console: its terms, the estimate with the question, and its progress."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from textual import events
from textual.widget import Widget

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.structs import replace
from routedeck.core.model.requests import (
    DEFAULT_TRIAL_TASKS,
    MAX_TRIAL_TASKS,
    Request,
    StartTrial,
)
from routedeck.core.model.usage import Budget
from routedeck.core.rules.trial_estimate import TrialEstimate
from routedeck.core.views.by_kind.trials import TrialRow
from routedeck.tui.console.dialogs.confirm import CancelDialog, Confirmation
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.pages.page import PageScreen
from routedeck.tui.console.widgets.bars import key_hint
from routedeck.tui.console.widgets.form import Chooser, TextField
from routedeck.tui.console.widgets.guarded_screen import GuardedKey
from routedeck.tui.display.layout.text import Paragraph, Span, paragraphs
from routedeck.tui.display.trials import trial_lines
from routedeck.tui.services import previews

_ABOUT = (
    "Recent commits become tasks, judged by their own tests. Your files stay as they are. "
    "Nothing starts before you have seen the estimate."
)


def open_trial(console: OperatorHost) -> None:
    """Shows the repository's latest trial, or else asks for the terms of a first one."""
    latest = console.views.latest_trial(str(console.folder))
    console.push_screen(TrialPage(console, latest) if latest else TrialDialog(console))


class TrialDialog(Dialog):
    def __init__(self, console: OperatorHost) -> None:
        self._routes = TextField(placeholder="all that can write, or names")
        self._commits = TextField(str(DEFAULT_TRIAL_TASKS), longest=3)
        self._permission = Chooser({"edit files": "edit", "also run any command": "full"})
        self._reviews = Chooser({"try them too": True, "none": False})
        self._check = TextField(_suggested_check(console), "the project's checks")
        self._budget = TextField(placeholder="dollars, if any", longest=10)
        fields: dict[str, Widget] = {
            "Routes": self._routes,
            "Tasks": self._commits,
            "May": self._permission,
            "Reviewers": self._reviews,
            "Check": self._check,
            "Budget": self._budget,
        }
        super().__init__(console, "Try routes on past commits", "estimate", fields)

    def request(self) -> StartTrial:
        try:
            commits = int(self._commits.value)
            dollars = self._budget.value.strip().removeprefix("$")
            usd = float(dollars) if dollars else None
        except ValueError:
            commits, usd = 0, None
        if not (1 <= commits <= MAX_TRIAL_TASKS and (usd is None or 0 < usd <= 1e9)):
            message = f"Give 1 to {MAX_TRIAL_TASKS} tasks, and a budget above 0 or none."
            raise BadInput("INVALID_INPUT", message)
        self._operator.require_chosen()
        return StartTrial(
            cwd=str(self._host.folder),
            routes=tuple(self._routes.value.replace(",", " ").split()),
            reviewers=None if self._reviews.value else (),
            commits=commits,
            permission="full" if self._permission.value == "full" else "edit",
            checks=tuple(filter(None, [self._check.value.strip()])),
            budget=Budget(usd=usd),
            estimate_only=True,
        )

    def preview(self) -> Sequence[Paragraph]:
        self._request = self.request()
        return paragraphs(_ABOUT, "dim")

    def accepted(self, result: dict[str, Any]) -> None:
        if not self.cancelled:
            self._host.push_screen(StartTrialDialog(self._host, self.request(), result))


class StartTrialDialog(Confirmation):
    def __init__(
        self, console: OperatorHost, request: StartTrial, estimated: dict[str, Any] | None = None
    ) -> None:
        super().__init__(console, "Start the trial?", "start")
        self._terms, self._estimated = request, estimated

    def on_mount(self) -> None:
        if self._estimated is None:
            asking = replace(self._terms, estimate_only=True)
            self.call_later(self._start, partial(self._operator.client.request, asking), self._show)

    def request(self) -> Request:
        return replace(self._terms, estimate_only=False)

    def preview(self) -> Sequence[Paragraph]:
        if self._estimated is None:
            return ()
        estimate = msgspec.convert(self._estimated["estimate"], TrialEstimate)
        return paragraphs("\n".join(estimate.sentences()))

    def accepted(self, result: dict[str, Any]) -> None:
        self._host.refresh_panes()
        if not self.cancelled:
            self._host.push_screen(TrialPage(self._host, result["id"]))

    def _show(self, estimated: dict[str, Any]) -> None:
        self._estimated, self.in_flight = estimated, False
        if self.is_active:
            self.changed()
            self.offer([GuardedKey(self._host.keymap.keys["yes"], self._verb, self.send)])


class TrialPage(PageScreen):
    def __init__(self, console: OperatorHost, trial_id: str) -> None:
        super().__init__()
        self._host, self._trial_id = console, trial_id
        self._offered: dict[str, Any] = {}

    def on_mount(self) -> None:
        self.set_title([Span("Trial", "accent")])
        self._host.rows_changed.subscribe(self, lambda _: self._draw())

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self._draw)

    def on_key(self, event: events.Key) -> None:
        if act := self._offered.get(self._host.keymap.action_of(event.key, event.character) or ""):
            event.stop()
            act()

    def _draw(self) -> None:
        row = self._host.views.find_work(self._trial_id)
        if not isinstance(row, TrialRow):
            return
        lines = trial_lines(row, self.body.size.width - 2)
        self.body.show([*lines, *paragraphs(row.hint or "", "dim")] if _advises(row) else lines)
        host, offers = self._host, {}
        if row.status == "working":
            offers["cancel"] = "stop", lambda: host.push_screen(CancelDialog(host, row))
        else:
            offers["trial"] = "new trial", partial(host.when_ready, self._ask_for_another)
        if row.can_continue:
            again = StartTrial(cwd=row.cwd, resume=row.id)
            offers["resume"] = "continue", lambda: self._replace_with(StartTrialDialog(host, again))
        self._offered = {action: act for action, (_, act) in offers.items()}
        self.show_buttons([key_hint(host.key_of(name), *offer) for name, offer in offers.items()])

    def _ask_for_another(self) -> None:
        self._replace_with(TrialDialog(self._host))

    def _replace_with(self, dialog: Dialog) -> None:
        self.action_close()
        self._host.push_screen(dialog)


def _advises(row: TrialRow) -> bool:
    """Whether its hint says more than the page's keys do."""
    return bool(row.hint) and row.reason in ("NO_TASKS", "BUDGET_EXCEEDED")


def _suggested_check(console: OperatorHost) -> str:
    """Empty if the project has checks of its own, or a file that names some is not trusted."""
    context, folder = console.operator, str(console.folder)
    with suppress(BadInput, Refusal):
        if not previews.project_commands(context, folder, "check"):
            return previews.suggested_check(context, folder) or ""
    return ""

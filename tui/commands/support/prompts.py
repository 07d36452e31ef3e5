"""Asks the user at the terminal to answer requests."""

import math
import select
import sys
import termios
import time
from collections.abc import Callable

from typer import confirm

from routedeck.core.base.errors import Refusal
from routedeck.core.model.requests import Answer
from routedeck.core.views.rows import RequestRow
from routedeck.tui.services.context import OperatorContext
from routedeck.tui.terminal import output

_ASKED_INLINE = ("edit", "command", "other", "checks", "setup", "gate")


class InlineAnswers:
    def __init__(self, context: OperatorContext, timeout: float | None) -> None:
        self._operator = context
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout
        self._seen: set[str] = set()

    def ask_about_new(self, record_id: str, before: Callable[[], None] | None) -> None:
        views = self._operator.views
        for row in views.requests():
            if row.kind not in _ASKED_INLINE or row.id in self._seen:
                continue
            asker = row.requested_by or ""
            if asker.startswith(f"{record_id}.") or views.works_for(asker, record_id):
                self._seen.add(row.id)
                if before:
                    before()
                with output.last_line.kept_clear():
                    self._ask(row)

    def clarification(self, review_id: str) -> str | None:
        """Asks the user a review's question. None leaves the question waiting."""
        asked = (row for row in self._operator.views.requests() if row.requested_by == review_id)
        question = next((row for row in asked if row.kind == "clarification"), None)
        if question is None or not output.can_ask():
            return None
        output.remark(f"The reviewer asks: {question.detail}", "warn")
        _drop_typeahead()
        output.ask("Your answer (empty to answer later)", "plain")
        return (self._read_line(question) or "").strip() or None

    def _ask(self, row: RequestRow) -> None:
        from routedeck.tui.display.approvals import how_to_answer
        from routedeck.tui.terminal.rows import request_lines

        output.print_paragraphs(request_lines(row), sys.stderr)
        if not output.can_ask() or (answer := self._read_answer(row)) is None:
            if self._is_waiting(row):
                output.hint(how_to_answer(row))
            return
        try:
            output.remark(self._operator.client.request(answer).get("message", ""))
        except Refusal as refusal:
            output.remark(refusal.message)
            if self._is_waiting(row):
                self._ask(row)

    def _read_answer(self, row: RequestRow) -> Answer | None:
        from routedeck.tui.display.approvals import for_run_offer

        answers = {"y": Answer(id=row.id, allow=True), "n": Answer(id=row.id, allow=False)}
        choices = "y allow once · n deny"
        if offer := for_run_offer(row):
            answers["a"] = Answer(id=row.id, allow=True, for_run=True)
            choices += f" · a {offer}"
        if row.patterns:
            answers["p"] = Answer(id=row.id, allow=True, always=True)
            choices += " · p for this project, always"
        _drop_typeahead()
        while True:
            output.ask(choices, "warn")
            if not (line := self._read_line(row)):
                return None
            if answer := answers.get(line.strip().lower()[:1]):
                return answer

    def _read_line(self, row: RequestRow) -> str | None:
        """Reads an answer. None if answered elsewhere or timed out; empty at end of input."""
        while not select.select([sys.stdin], [], [], 0.25)[0]:
            if not self._is_waiting(row):
                output.remark("answered elsewhere")
                return None
            if time.monotonic() > self._deadline:
                output.remark("no answer in time")
                return None
        return sys.stdin.readline()

    def _is_waiting(self, row: RequestRow) -> bool:
        return any(request.id == row.id for request in self._operator.views.requests())


def confirmed_at_terminal(row: RequestRow) -> bool:
    from routedeck.tui.display.details import statement

    if not output.can_ask():
        return False
    output.print_paragraphs(statement(row), sys.stderr)
    if not confirm("Record this statement?", err=True):
        raise Refusal("NOT_CONFIRMED", "Nothing was attested.")
    return True


def _drop_typeahead() -> None:
    """Discards keys typed before the question appeared, so that they do not answer it."""
    termios.tcflush(sys.stdin, termios.TCIFLUSH)

"""Puts a child's requests to the person who is waiting for it in a terminal."""

import select
import sys
import termios
from collections.abc import Callable

from routedeck.core.problems import Refusal
from routedeck.core.requests import Answer
from routedeck.core.views.rows import RequestRow
from routedeck.tui.commands import output
from routedeck.tui.seats import Operator


class InlineAnswers:
    def __init__(self, seat: Operator, record_id: str) -> None:
        self._seat, self._record_id = seat, record_id
        self._seen: set[str] = set()

    def ask_about_new(self, before: Callable[[], None] | None) -> None:
        local = self._seat.views.local
        for row in self._seat.views.requests():
            if row.kind not in ("edit", "command", "other", "gate") or row.id in self._seen:
                continue
            self._seen.add(row.id)
            asker = row.requested_by or ""
            if asker.startswith(f"{self._record_id}.") or local.works_for(asker, self._record_id):
                if before:
                    before()
                self._ask(row)

    def _ask(self, row: RequestRow) -> None:
        from routedeck.tui.display.proposals import heading, how_to_answer, proposal
        from routedeck.tui.display.text import Paragraph, Span

        output.print_paragraphs(
            [Paragraph(heading(row), [Span("! ", "warn")]), *proposal(row)], sys.stderr
        )
        at_terminal = sys.stdin.isatty() and sys.stderr.isatty()
        if not at_terminal or (answer := self._read_answer(row)) is None:
            if self._waits(row):
                output.remark(f"→ {how_to_answer(row)}", "plain")
            return
        try:
            self._seat.client.request(answer)
        except Refusal as refusal:
            output.remark(refusal.message)

    def _read_answer(self, row: RequestRow) -> Answer | None:
        """None if it was answered elsewhere meanwhile, or the input has ended."""
        answers = {"y": Answer(id=row.id, allow=True), "n": Answer(id=row.id, allow=False)}
        choices = "y allow once · n deny"
        if row.covers:
            answers["a"] = Answer(id=row.id, allow=True, for_run=True)
            choices += f" · a allow all {row.covers} of this run"
        # What was typed before the question showed is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        while True:
            output.remark(f"{choices}: ", "warn", end="")
            while not select.select([sys.stdin], [], [], 0.25)[0]:
                if not self._waits(row):
                    output.remark("answered elsewhere")
                    return None
            if not (line := sys.stdin.readline()):
                return None
            if answer := answers.get(line.strip().lower()[:1]):
                return answer

    def _waits(self, row: RequestRow) -> bool:
        return any(one.id == row.id for one in self._seat.views.requests())


def clarification_at_terminal(seat: Operator, review_id: str) -> str | None:
    """The person's answer to a review's question. None leaves the question waiting."""
    asked = (row for row in seat.views.requests() if row.requested_by == review_id)
    question = next(asked, None)
    if question is None or not (sys.stdin.isatty() and sys.stderr.isatty()):
        return None
    output.remark(f"The reviewer asks: {question.detail}", "warn")
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    output.remark("Your answer (empty to answer later): ", "plain", end="")
    return sys.stdin.readline().strip() or None

"""Stays with a run or a review until it ends, and reports how it went."""

import sys
from typing import Any, TextIO

import msgspec

from routedeck.core.requests import Cancel, Wait
from routedeck.core.text.drawable import drawable
from routedeck.core.views.rows import ReviewRow, RunRow
from routedeck.core.views.source import Transcript
from routedeck.tui.commands import output
from routedeck.tui.commands.answering import InlineAnswers
from routedeck.tui.seats import Operator

_INTERRUPTED = 130


class TranscriptPrinter:
    """Prints whole lines as they are finished."""

    def __init__(
        self, transcript: Transcript, stream: TextIO, *, as_json: bool = False, prompts: bool = True
    ) -> None:
        from routedeck.tui.display.transcripts import TranscriptText

        self._transcript, self._stream = transcript, stream
        self._as_json, self._prompts = as_json, prompts
        self._text = TranscriptText()
        self._draft_shown = False

    def catch_up(self) -> None:
        while entries := self._transcript.read():
            if self._as_json:
                output.write_json(msgspec.json.Encoder().encode_lines(entries))
                self._stream.flush()
            else:
                shown = [one for one in entries if self._prompts or one.kind != "prompt"]
                self._print(self._text.add(shown))

    def finish(self) -> None:
        self.catch_up()
        self._print(self._text.finish())

    def _print(self, finished: Any) -> None:
        from routedeck.tui.display.text import wrap

        if self._draft_shown:
            self._stream.write("\r\x1b[K")
        output.print_paragraphs(finished, self._stream)
        # On a terminal, the end of the unfinished line shows that the answer is coming.
        width = output.width(self._stream)
        self._draft_shown = bool(width and self._text.open_line)
        if width and self._draft_shown:
            *_, last = wrap(self._text.open_line[-1], width - 1)
            self._stream.write("".join(output.painted(*part, self._stream) for part in last))
            self._stream.flush()


def see_through(
    seat: Operator,
    accepted: dict[str, Any],
    *,
    background: bool = False,
    as_json: bool,
    timeout: float | None = None,
    ours: bool = True,
) -> int:
    """Ctrl-C cancels work that this command started, and only stops waiting for any other."""
    name = accepted["id"]
    seat.views.local.version()
    row = seat.views.find(name)
    if background:
        output.print_json(seat.views.whole(row)) if as_json else print(name)
        return 0
    follower = _ReviewFollower(seat, name) if isinstance(row, ReviewRow) else None
    printer = None
    if isinstance(row, RunRow) and not as_json:
        stand_in = " (a scripted stand-in)" * row.stand_in
        output.remark(f"{name} on {row.route}{stand_in}")
        transcript = seat.views.transcript(
            row, tail=False, from_turn=accepted.get("turn", row.turns)
        )
        if transcript and sys.stdout.isatty():
            printer = TranscriptPrinter(transcript, sys.stdout, prompts=False)

    answerer = InlineAnswers(seat, name)

    def on_notice(notice: str) -> None:
        output.remark(notice)
        if printer:
            printer.catch_up()
        if follower and not as_json:
            follower.catch_up()
        answerer.ask_about_new(before=printer.finish if printer else None)

    try:
        ended = seat.client.request(Wait(id=name, timeout=timeout), on_notice)["ended"]
    except KeyboardInterrupt:
        if ours:
            seat.client.request(Cancel(id=name))
        output.remark(f"\n{name} {'was cancelled' if ours else 'goes on'}.")
        return _INTERRUPTED
    if printer:
        printer.finish()
    if not ended:
        output.remark(f"{name} has not ended yet, and goes on.")
    return _report(seat, name, as_json=as_json, answer_shown=bool(printer))


class _ReviewFollower:
    def __init__(self, seat: Operator, name: str) -> None:
        self._seat, self._name = seat, name
        self._told: set[str] = set()

    def catch_up(self) -> None:
        row = self._seat.views.find(self._name)
        assert isinstance(row, ReviewRow)
        for cycle in row.cycles:
            steps = [(cycle.review, f"{cycle.reviewed_by} reviews")]
            if cycle.revise and cycle.verdict:
                steps.append((cycle.revise, f"{cycle.verdict.verdict}; {cycle.revised_by} revises"))
            for step, said in steps:
                if step not in self._told:
                    self._told.add(step)
                    output.remark(f"Cycle {cycle.cycle}: {said}…")


def _report(seat: Operator, name: str, *, as_json: bool, answer_shown: bool) -> int:
    from routedeck.tui.commands.reading import print_row

    row = seat.views.find(name)
    if as_json:
        output.print_json(seat.views.whole(row))
    elif isinstance(row, RunRow):
        _report_run(seat, row, answer_shown=answer_shown)
    else:
        print_row(seat.views, row)
    if isinstance(row, ReviewRow):
        refused = row.stop == "REVIEW_UNAVAILABLE" and not row.cycles
        return 0 if row.stop == "VERIFIED" else 3 if refused else 1
    return 0 if isinstance(row, RunRow) and row.state == "COMPLETED" else 1


def _report_run(seat: Operator, row: RunRow, *, answer_shown: bool) -> None:
    from routedeck.tui.display import figures

    texts = seat.views.detail(row).texts
    if texts["output"] and not answer_shown:
        print(drawable(texts["output"]), flush=True)
    if row.state == "COMPLETED":
        output.remark(f"✓ {row.id} · tokens: {figures.spent(row.usage)}")
    elif texts["message"]:
        output.remark(f"✗ {row.id} {row.state}: {texts['message']} [{row.reason}]", "bad")
        output.remark(texts["hint"] and f"→ {texts['hint']}", "plain")

"""Waits for a run, a review, a batch or a plan, and reports its result."""

import sys
from typing import Any

from msgspec.structs import replace

from routedeck.core.model.requests import Cancel, Clarify, Delegate, Request, Wait
from routedeck.core.rules.gate import Threshold, why_blocked
from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.core.views.by_kind.trials import TrialRow
from routedeck.core.views.rows import BatchRow, Detail, RaceRow, ReviewRow, RunRow, WorkflowRow
from routedeck.tui.commands.support.command import INTERRUPTED
from routedeck.tui.commands.support.options import StartOptions
from routedeck.tui.commands.support.prompts import InlineAnswers
from routedeck.tui.services.context import OperatorContext
from routedeck.tui.terminal import output, progress
from routedeck.tui.terminal.masking import warn_of_masked_answer


def start(
    context: OperatorContext,
    request: Request,
    start_options: StartOptions,
    as_json: bool,
    fail_on: Threshold | None = None,
) -> int:
    accepted = progress.request(
        context, replace(request, probe=False) if start_options.no_probe else request
    )
    planned = isinstance(request, Delegate) and request.plan_only
    status = wait_and_report(
        context, accepted, background=start_options.background or planned, as_json=as_json
    )
    if fail_on and status != INTERRUPTED:
        return gate_status(context, accepted["id"], fail_on)
    if planned and not as_json:
        output.hint(f"routedeck resume {accepted['id']}")
    return status


def gate_status(context: OperatorContext, review_id: str, threshold: Threshold) -> int:
    """Says whether a review passes the gate, and returns the exit status."""
    row = context.views.find(review_id)
    assert isinstance(row, ReviewRow)
    checks = row.cycles[-1].checks if row.cycles else ()
    if reasons := why_blocked(row.stop, checks, row.findings, threshold):
        output.remark(f"The gate fails: {', and '.join(reasons)}.", "bad", "✗")
        return 1
    output.remark(f"The gate passes: no open finding is at or above {threshold}.", mark="✓")
    return 0


def wait_and_report(
    context: OperatorContext,
    accepted: dict[str, Any],
    *,
    background: bool = False,
    as_json: bool,
    timeout: float | None = None,
    ours: bool = True,
) -> int:
    """Prints the result and returns the exit status. Ctrl-C cancels the work only if `ours`."""
    name = accepted["id"]
    if background:
        output.print_json(context.views.whole(context.views.find(name))) if as_json else print(name)
        return 0
    follower = _Follower(context, timeout, as_json=as_json)
    try:
        if "run" in accepted:
            follower.follow(accepted["run"])
            follower.report(accepted["run"], as_part=True)
        follower.follow(name, accepted.get("turn"))
        while not as_json and (answer := follower.answers.clarification(name)):
            context.client.request(Clarify(id=name, answer=answer))
            follower.follow(name)
    except KeyboardInterrupt:
        if ours:
            context.client.request(Cancel(id=name))
        output.remark(f"\n{name} {'was cancelled' if ours else 'continues'}.")
        if ours and isinstance(row := context.views.find(name), TrialRow):
            output.hint(row.hint)
        return INTERRUPTED
    return follower.report(name)


class _Follower:
    def __init__(self, context: OperatorContext, timeout: float | None, *, as_json: bool) -> None:
        self._operator, self._views = context, context.views
        self._timeout, self._as_json = timeout, as_json
        self._streams = sys.stdout.isatty() and not as_json
        self._reported: set[str] = set()
        self._route: str | None = None
        self.answers = InlineAnswers(context, timeout)

    def follow(self, name: str, turn: int | None = None) -> None:
        row, printer = self._views.find(name), None
        if isinstance(row, RunRow) and not self._as_json:
            output.remark(
                f"{name} on {row.route}{' (a scripted stand-in)' if row.stand_in else ''}"
            )
            self._route = row.route
            transcript = self._views.transcript(row, tail=False, from_turn=turn or row.turns)
            if transcript and self._streams:
                from routedeck.tui.terminal.transcript import TranscriptPrinter

                printer = TranscriptPrinter(transcript, prompts=False)

        if isinstance(row, RaceRow) and not self._as_json and not row.finished_at:
            output.remark(
                f"{name}: a race of {', '.join(one.run.route or '' for one in row.attempts)}"
            )

        def on_notice(notice: str) -> None:
            output.remark(notice)
            if printer:
                printer.catch_up()
            if isinstance(row, RunRow):
                self._print_changes(name)
            if isinstance(row, ReviewRow) and not self._as_json:
                self._print_cycles(name)
            if isinstance(row, TrialRow) and not self._as_json:
                self._print_attempts(name)
            self.answers.ask_about_new(name, before=printer.finish if printer else None)
            if isinstance(row, ReviewRow) and row.final_subject:
                self.answers.ask_about_new(row.final_subject, before=None)  # about its checks

        wait = Wait(id=name, timeout=self._timeout)
        with progress.showing(progress.of_work(self._operator, name)):
            ended = self._operator.client.request(wait, on_notice)["ended"]
        if printer:
            printer.finish()
        if isinstance(row, RunRow):
            self._print_changes(name)
        output.remark("" if ended else f"{name} has not ended yet, and continues.")

    def report(self, name: str, *, as_part: bool = False) -> int:
        """Prints the result, and returns the exit status."""
        row = self._views.find(name)
        if self._as_json:
            if not as_part:
                output.print_json(self._views.whole(row))
        elif isinstance(row, RunRow):
            self._report_run(row, with_next_step=not as_part)
        elif isinstance(row, WorkflowRow):
            self._report_plan(row)
        else:
            from routedeck.tui.terminal.rows import print_row

            print_row(self._views, row)
        warn_of_masked_answer(self._views, row, as_json=self._as_json)
        if isinstance(row, TrialRow):
            return 0 if row.state == "COMPLETED" and any(one.tasks for one in row.routes) else 1
        if isinstance(row, RaceRow):
            return 0 if row.best else 1
        if isinstance(row, WorkflowRow):
            return 0 if row.status == "done" else 1
        if isinstance(row, ReviewRow):
            if not self._as_json and row.final_subject:
                # Describe the latest revision, under the id that the user knows.
                self._print_next_step(replace(self._views.find(row.final_subject), id=row.subject))
            refused = row.stop == "REVIEW_UNAVAILABLE" and not row.cycles
            return 0 if row.stop == "VERIFIED" else 3 if refused else 1
        if isinstance(row, RunRow) and row.check_state not in (None, "passed"):
            return 1
        return 0 if isinstance(row, RunRow | BatchRow) and row.state == "COMPLETED" else 1

    def _print_changes(self, name: str) -> None:
        """Says why a run waits, once for each reason, and which route has it now."""
        row = self._views.find(name)
        assert isinstance(row, RunRow)
        if self._route and row.route != self._route:
            output.remark(f"{name} moved from {self._route} to {row.route}")
            self._route = row.route
        if row.limit and row.status != "waiting":
            if self._is_new(f"{name} {row.limit.until}"):
                output.remark(f"{name} waits: {row.route} is {row.limit}.")
        elif (
            row.state == "QUEUED"
            and row.reason not in (None, "RATE_LIMITED")
            and self._is_new(name)
        ):
            output.remark(self._views.detail(row, brief=True).texts["message"])

    def _is_new(self, event: str) -> bool:
        is_new = event not in self._reported
        self._reported.add(event)
        return is_new

    def _print_attempts(self, name: str) -> None:
        from routedeck.tui.display.trials import ended_attempts

        row = self._views.find(name)
        assert isinstance(row, TrialRow)
        for key, line in ended_attempts(row):
            if key not in self._reported:
                self._reported.add(key)
                output.print_paragraphs([line], sys.stderr)

    def _print_cycles(self, name: str) -> None:
        row = self._views.find(name)
        assert isinstance(row, ReviewRow)
        for cycle in row.cycles:
            begun = not self._reported.isdisjoint(cycle.earlier)
            steps = [(cycle.review, f"{cycle.reviewed_by} {'continues' if begun else 'reviews'}")]
            if cycle.panel:
                steps = [(f"{name} panel {cycle.cycle}", f"{cycle.reviewed_by} review")]
            if cycle.revise and cycle.verdict:
                steps.append((cycle.revise, f"{cycle.verdict.verdict}; {cycle.revised_by} revises"))
            for step, text in steps:
                if step not in self._reported:
                    self._reported.add(step)
                    output.remark(f"Cycle {cycle.cycle}: {text}…")

    def _report_run(self, row: RunRow, *, with_next_step: bool) -> None:
        from routedeck.tui.display.layout import formats

        texts = (detail := self._views.detail(row)).texts
        if texts["output"] and not self._streams:
            print(terminal_safe(texts["output"]), flush=True)
        for warning in row.warnings:
            output.remark(warning, "warn", "▲")
        if row.state == "COMPLETED":
            output.remark("" if texts["output"] else "It ended without an answer.", "warn", "▲")
            checks = texts["checks"] if row.check_state else ()
            passed = all(check.passed for check in checks) and not texts["message"]
            spent = f"{row.id} · tokens: {formats.spent(row.usage)}"
            output.remark(spent, mark="✓") if passed else output.remark(spent, "bad", "✗")
            if with_next_step:
                self._print_results(row, detail)
        elif row.limit:
            output.remark(f"{row.id} waits: {texts['message']}", "warn", "!", row.reason)
            output.hint(texts["hint"])
        elif texts["message"]:
            ended = "failed" if row.status == "failed" else "stopped"
            output.remark(f"{row.id} {ended}: {texts['message']}", "bad", "✗", row.reason)
            output.hint(texts["hint"])
        elif row.state == "PLANNED":
            output.remark(f"{row.id} has not been started.", "warn")
            output.hint(f"routedeck resume {row.id}")

    def _print_results(self, row: RunRow, detail: Detail) -> None:
        """Prints a finished run's checks, its changes and the next step."""
        if not (row.check_state or row.review_state):
            return self._print_next_step(row)
        from routedeck.tui.display.details import hint_of, own_checks

        output.print_paragraphs(own_checks(row, detail), sys.stderr)
        output.remark(detail.texts["message"] or "", "warn", "▲")
        self._print_next_step(row)
        return output.hint(hint_of(row, detail).text)

    def _report_plan(self, row: WorkflowRow) -> None:
        """Prints a plan's results on standard output, and its progress on standard error."""
        from routedeck.tui.display.plans import progress_lines

        detail = self._views.detail(row)
        for name, answer in (results := detail.texts["results"]).items():
            print(
                terminal_safe(f"## {name}\n{answer}\n" if len(results) > 1 else answer), flush=True
            )
        output.print_paragraphs(progress_lines(row, detail), sys.stderr)

    def _print_next_step(self, row: object) -> None:
        from routedeck.tui.display.changes import about_changes

        if isinstance(row, RunRow):
            output.print_paragraphs(about_changes(row), sys.stderr)

"""Records how a turn ended. Used by workers and by crash recovery."""

from collections.abc import Iterable
from typing import TypeVar

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.structs import replace
from routedeck.core.engine.common.questions import close_questions, put_question
from routedeck.core.engine.runs.verdict_reader import reading_of
from routedeck.core.journal.reader import TranscriptChunk
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.rules.prompts import AFTER_LIMIT
from routedeck.core.rules.readiness import other_check
from routedeck.core.rules.turn_outcome import CANCELLED, UNCERTAIN, ending

_Ended = TypeVar("_Ended", Run, Review)


def close_turn(
    journal: JournalWriter,
    run: Run,
    problem: Problem | None,
    answer: str,
    *,
    sent: bool,
    used_tools: bool,
) -> Run:
    state, hint = ending(problem, run, sent=sent, used_tools=used_tools)
    more = bool(run.pending) and problem is None
    with journal.transaction():
        if problem:
            _note_unsent(journal, run, run.turns)
        # No question after a cancel, or if the diff has no files.
        may_have_written = run.scope.writes and sent and run.changed_files != 0 and not run.trial
        if (
            problem
            and state in UNCERTAIN
            and may_have_written
            and problem.reason != CANCELLED.reason
        ):
            put_question(journal, run.id, "reconcile", problem.message)
        ended = replace(
            with_problem(run, problem and Problem(problem.reason, problem.message, hint)),
            state="QUEUED" if more else state,
            pending=run.pending if more else (),
            output=answer,
            limit=None,
            verdict=reading_of(journal, run, answer).verdict if run.kind == "review" else None,
            seal=journal.seal_of(run),
            finished_at=None if more else now(),
        )
        return journal.change("run.ended", run, ended)


def close_checks(journal: JournalWriter, run: Run, problem: Problem | None) -> Run:
    """Ends a turn whose answer was complete before its checks began. `problem` cut those short."""
    with journal.transaction():
        if run.check_state == "running":
            run = journal.change("run.checked", run, replace(run, check_state="unfinished"))
        if problem:
            _note_unsent(journal, run, run.turns)
            run = journal.change("run.checked", run, replace(run, pending=()))
        run = close_turn(journal, run, None, run.output, sent=True, used_tools=True)
        if problem is None:
            return run
        hint = Hint.of("They run again before a review: ", Fix("review", run.id))
        if problem.reason == "CHECK_NOT_ISOLATED":
            hint = Hint.of(problem.advice, " To give another check: ", other_check(run.id))
        message = f"Its turn ended, but its checks did not. {problem.message}"
        ended = with_problem(run, Problem(problem.reason, message, hint))
        return journal.change("run.checked", run, ended)


def close_aborted(
    journal: JournalWriter, run_id: str, problem: Problem, unwritten: Iterable[TranscriptChunk]
) -> None:
    """Ends a run wherever its record stands, after a bug or a disk error."""
    with journal.transaction():
        run = journal.require(Run, run_id)
        if run.state == "QUEUED":
            hold_unstarted(journal, run, problem)
        elif run.check_state == "running":
            close_checks(journal, run, problem)
        elif run.active:
            journal.append(unwritten)
            close_turn(journal, run, problem, "", sent=True, used_tools=True)


def with_problem(record: _Ended, problem: Problem | None) -> _Ended:
    """The run or review with the problem's reason, message and hint. None clears them."""
    if problem is None:
        return replace(record, reason=None, message=None, hint=None, fix=())
    reason, message = problem.reason, problem.message
    return replace(record, reason=reason, message=message, hint=problem.hint, fix=problem.fix)


def hold_unstarted(journal: JournalWriter, run: Run, problem: Problem) -> Run:
    """Records a turn that never started: it waits for `resume`, or is cancelled."""
    cancelled = problem.reason == CANCELLED.reason
    # A trial repeats the attempt itself when it is continued.
    if not (cancelled or run.trial):
        unsent = (
            "It was waiting for a limit to reset." if run.limit else "This turn had not started."
        )
        message = f"{problem.message} {unsent}"
        held = with_problem(run, Problem(problem.reason, message, Fix("resume", run.id)))
        return journal.change("run.held", run, replace(held, state="PLANNED"))
    with journal.transaction():
        _note_unsent(journal, run, run.turns + 1)
        close_questions(journal, run.id, None, only="limit")
        when = "while it waited for a limit to reset" if run.limit else "before this turn started"
        why = Problem(problem.reason, f"It was cancelled {when}." if cancelled else problem.message)
        ended = replace(with_problem(run, why), state="NOT_STARTED", pending=(), finished_at=now())
        ended = replace(ended, seal=journal.seal_of(run), limit=None)
        return journal.change("run.cancelled", run, ended)


def _note_unsent(journal: JournalWriter, run: Run, turn: int) -> None:
    """Notes the queued follow-ups as not sent, since they assumed a successful turn."""
    journal.append(
        TranscriptChunk(run.id, turn, now(), "note", f"Not sent: {text}")
        for text in run.pending
        if text != AFTER_LIMIT
    )

"""Records how a turn ended, for a worker and for an engine that finds a dead one's runs."""

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.structs import replace
from routedeck.core.engine.common.questions import put_question
from routedeck.core.engine.runs.verdict_reader import reading_of
from routedeck.core.journal.reader import TranscriptChunk
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.readiness import other_check
from routedeck.core.model.records import Run
from routedeck.core.rules.turn_outcome import CANCELLED, UNCERTAIN, ending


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
        # Someone who cancels knows of it, and a diff without files leaves nothing to decide.
        may_have_written = run.scope.writes and sent and run.changed_files != 0
        if (
            problem
            and state in UNCERTAIN
            and may_have_written
            and problem.reason != CANCELLED.reason
        ):
            put_question(journal, run.id, "reconcile", problem.message)
        return journal.change(
            "run.ended",
            run,
            replace(
                run,
                state="QUEUED" if more else state,
                pending=run.pending if more else (),
                output=answer,
                verdict=reading_of(journal, run, answer).verdict if run.kind == "review" else None,
                seal=journal.seal_of(run),
                finished_at=None if more else now(),
                reason=problem.reason if problem else None,
                message=problem.message if problem else None,
                hint=hint.text,
                fix=hint.fix,
            ),
        )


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
        return journal.change(
            "run.checked",
            run,
            replace(
                run,
                reason=problem.reason,
                message=f"Its turn ended, but its checks did not. {problem.message}",
                hint=hint.text,
                fix=hint.fix,
            ),
        )


def without_problem(run: Run) -> Run:
    return replace(run, reason=None, message=None, hint=None, fix=())


def hold_unstarted(journal: JournalWriter, run: Run, problem: Problem) -> Run:
    """Nothing was sent, so the work can wait for a resume, unless it was cancelled."""
    if problem.reason != CANCELLED.reason:
        resume = Fix("resume", run.id)
        return journal.change(
            "run.held",
            run,
            replace(
                run,
                state="PLANNED",
                reason=problem.reason,
                message=f"{problem.message} This turn had not started.",
                hint=str(resume),
                fix=(resume,),
            ),
        )
    with journal.transaction():
        _note_unsent(journal, run, run.turns + 1)
        return journal.change(
            "run.cancelled",
            run,
            replace(
                run,
                state="NOT_STARTED",
                pending=(),
                seal=journal.seal_of(run),
                finished_at=now(),
                reason=problem.reason,
                message="It was cancelled before this turn started.",
                hint=None,
                fix=(),
            ),
        )


def _note_unsent(journal: JournalWriter, run: Run, turn: int) -> None:
    """Follow-ups assume that the turn before went well. Their text stays in the transcript."""
    journal.append(
        TranscriptChunk(run.id, turn, now(), "note", f"Not sent: {text}") for text in run.pending
    )

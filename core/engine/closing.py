"""Records how a turn ended, for a worker and for an engine that finds a dead one's runs."""

from routedeck.core.clock import now
from routedeck.core.journal.reader import Piece
from routedeck.core.journal.writer import Journal
from routedeck.core.problems import Problem
from routedeck.core.records import Approval, Review, Run
from routedeck.core.rules.endings import CANCELLED, ENGINE_LOST, ending
from routedeck.core.rules.verdicts import read_verdict


def close_turn(
    journal: Journal,
    run: Run,
    problem: Problem | None,
    answer: str,
    *,
    sent: bool,
    used_tools: bool,
) -> Run:
    state, hint = ending(problem, run.scope, sent=sent, used_tools=used_tools)
    more = bool(run.pending) and problem is None
    with journal.transaction():
        if problem:
            _set_aside(journal, run, run.turns)
        return journal.change(
            "run.ended",
            run,
            state="QUEUED" if more else state,
            pending=run.pending if more else (),
            output=answer,
            verdict=read_verdict(answer) if run.kind == "review" else None,
            seal=journal.seal_of(run),
            finished_at=None if more else now(),
            reason=problem and problem.reason,
            message=problem and problem.message,
            hint=hint,
        )


def hold_unstarted(journal: Journal, run: Run, problem: Problem) -> Run:
    """Nothing was sent, so the work can wait for a resume, unless it was cancelled."""
    if problem.reason != CANCELLED.reason:
        return journal.change(
            "run.held",
            run,
            state="PLANNED",
            reason=problem.reason,
            message=f"{problem.message} This turn had not started.",
            hint=f"routedeck resume {run.id}",
        )
    with journal.transaction():
        _set_aside(journal, run, run.turns + 1)
        return journal.change(
            "run.cancelled",
            run,
            state="NOT_STARTED",
            pending=(),
            finished_at=now(),
            reason=problem.reason,
            message="It was cancelled before this turn started.",
            hint=None,
        )


def close_attachment(journal: Journal, run: Run) -> Run:
    """If the person's command died, this is later than they left, so nothing is understated."""
    if run.attached_to is None:
        return run
    *earlier, (began, _) = run.unobserved
    unobserved = (*earlier, (began, now()))
    return journal.change("run.detached", run, attached_to=None, unobserved=unobserved)


def close_review(journal: Journal, review: Review, stop: str, problem: Problem | None) -> Review:
    return journal.change(
        "review.ended",
        review,
        stop=stop,
        finished_at=now(),
        reason=problem and problem.reason,
        message=problem and problem.message,
        hint=problem and problem.hint,
    )


def settle_lost_work(journal: Journal) -> None:
    for run in journal.unfinished(Run):
        if run.state == "QUEUED":
            hold_unstarted(journal, run, Problem(ENGINE_LOST.reason, "The engine died."))
        else:
            query = (
                "SELECT text FROM pieces WHERE run = ? AND turn = ? AND kind = 'text' ORDER BY id"
            )
            said = "".join(journal.column(query, [run.id, run.turns]))
            close_turn(journal, run, ENGINE_LOST, said, sent=True, used_tools=True)
    for review in journal.unfinished(Review):
        close_review(journal, review, "INTERRUPTED_UNKNOWN", ENGINE_LOST)
    for approval in journal.unfinished(Approval):
        journal.change("approval.withdrawn", approval, state="withdrawn")
    journal.keep("probing", [])
    journal.keep("warm", [])


def _set_aside(journal: Journal, run: Run, turn: int) -> None:
    """Follow-ups assume that the turn before went well. Their text stays in the transcript."""
    journal.append(Piece(run.id, turn, now(), "note", f"Not sent: {text}") for text in run.pending)

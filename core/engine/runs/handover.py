"""Moves a run to another route, and keeps what the earlier route did on its record."""

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem
from routedeck.core.base.structs import replace
from routedeck.core.engine.common.originals import History, pending_prompts
from routedeck.core.engine.runs.turn import Turn
from routedeck.core.journal.reader import TranscriptChunk
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.runs import AT_A_LIMIT, Failover, Handover, Run
from routedeck.core.routing.eligibility import RouteState
from routedeck.core.routing.failover import ALLOWED, failover_decision
from routedeck.core.routing.route_query import RouteQuery, on_route
from routedeck.core.rules.prompts import AFTER_LIMIT


def voided(run: Run) -> Run:
    """Returns the run without its latest turn, whose prompt is to be sent again."""
    return replace(run, void_turns=(*run.skipped_turns, run.turns))


def with_failover(
    journal: JournalWriter, run: Run, choice: RouteQuery, turn: Turn, problem: Problem
) -> Run | None:
    """Returns the run on its standby, or with the denial of that. None if it has no standby."""
    if not run.routing.failover or run.kept_turns != 1:
        return None
    if (standby := choice.standby_for(run, journal)) is None:
        return None
    produced = bool(turn.recorder.answer) or turn.recorder.used_tools
    reason = failover_decision(problem.reason, produced_output=produced, writes=run.scope.writes)
    to = standby.route.id if reason == ALLOWED else None
    record = Failover(
        route=run.route.id, evidence_id=run.evidence_id, code=problem.reason, reason=reason, to=to
    )
    if to:
        run = replace(on_route(voided(run), standby), session_id=None, served_model=None)
        turn.note(f"{problem.message} Failing over to {to}.")
    return replace(run, failovers=(*run.failovers, record))


def moved(journal: JournalWriter, run: Run, to: RouteState) -> Run:
    """Returns the idle run on that route. The earlier one is an author if it did any work."""
    pending, void = pending_prompts(journal, run), set(run.skipped_turns)
    asked = History(journal, run).own_prompts()
    # A turn that changed nothing before a limit cut it off starts again.
    while run.untouched and asked and pending[:1] == (AFTER_LIMIT,):
        turn, prompt = asked.popitem()
        void, pending = void | {turn}, (prompt, *pending[1:])
    after_turn = run.handovers[-1].turn if run.handovers else 0
    worked = {piece.turn for _, piece in journal.pieces(run.id) if piece.kind in ("text", "tool")}
    if run.continues or any(turn > after_turn for turn in worked & asked.keys()):
        handover = Handover(
            route=run.route,
            evidence_id=run.evidence_id,
            served_model=run.served_model,
            turn=run.turns,
            to=to.route.id,
        )
        run = replace(run, handovers=(*run.handovers, handover))
        note = f"{run.route.id} hands over to {to.route.id}."
    else:
        failover = Failover(
            route=run.route.id,
            evidence_id=run.evidence_id,
            code="RATE_LIMITED" if run.limit else run.reason or "CALLER_SUPPLIED",
            reason=AT_A_LIMIT,
            to=to.route.id,
        )
        makers = run.served_makers if run.handovers else ()
        run = replace(run, failovers=(*run.failovers, failover), served_makers=makers)
        note = f"It moves from {run.route.id} to {to.route.id}."
    if run.turns:
        journal.append([TranscriptChunk(run.id, run.turns, now(), "note", note)])
        run = replace(run, seal=journal.seal_of(run))
    return replace(
        on_route(run, to),
        pending=pending,
        void_turns=tuple(sorted(void)),
        session_id=None,
        served_model=None,
        limit=None,
    )

"""Reconstructs review loops from their steps' ids, since a loop has no record of its own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from routedeck.bridges.harness.io.files import key_for
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.journal.work_item import Step
from routedeck.bridges.harness.sessions.calls import ITERATE, LoopEnding
from routedeck.bridges.harness.sessions.log import SessionLog
from routedeck.core.model.providers import maker
from routedeck.core.model.records.status import ACTIVE, Status, stop_status
from routedeck.core.model.sort_key import sort_key
from routedeck.core.rules.review_outcome import decide, unreadable_cause
from routedeck.core.views.rows import CycleRow, ReviewRow, RunRow

NEXT_STEP_WITHIN_MS = 5_000
_MAX_CYCLES = 3
_STEP_ID = re.compile(r"(.+)-(review|revise|compact)-([1-3])")
_UNENDED = ACTIVE | {"overdue", "crashed", "damaged"}
_UNKNOWABLE = (
    "How this loop ended cannot be known: the plugin records neither its limit of cycles "
    "nor a step that it could not start, and no log of its session holds the result."
)
_NOT_INDEPENDENT = "A review ran on the same provider as the work, or on one not known to differ."
_EARLIER_AUTHOR = "A reviewer's provider also wrote an earlier version of the work."
_GONE = "The reviewed run, or a step of the review, is no longer on record."


@dataclass
class Loop:
    id: str
    key: str
    single: bool = False
    runs: dict[tuple[int, str], RunRow] = field(default_factory=dict)
    """By cycle and kind."""
    steps: dict[tuple[int, str], Step] = field(default_factory=dict)


class OwnerLog(NamedTuple):
    """What the log of the session that ran the loops says of them, by their ids."""

    endings: Mapping[str, LoopEnding]
    under_way: Mapping[str, Status]
    """The session's status, for each loop whose call has no result."""

    @classmethod
    def of(cls, redactor: Redactor, row: RunRow | None, log: SessionLog | None) -> "OwnerLog":
        if not (row and log) or log.error_code:
            return cls({}, {})
        totals, name = log.summary.totals, redactor.maybe
        endings = {
            redactor.start(loop): replace(
                ending,
                stopped=name(ending.stopped),
                reason=name(ending.reason),
                final_subject=name(ending.final_subject),
            )
            for loop, ending in totals.loops.items()
        }
        calls = (call for call in totals.open_calls.values() if call.name == ITERATE)
        loops = (redactor.start(call.argument("run_id") or "") for call in calls)
        return cls(endings, dict.fromkeys(loops, row.status))


def loops_among(folder: str, steps: list[tuple[RunRow, Step | None]]) -> Iterator[Loop]:
    """Groups steps into loops. A step is None if its record is damaged."""
    loops: dict[str, Loop] = {}
    for run, step in steps:
        named = _STEP_ID.fullmatch(run.id)
        if named and (step is None or (step.in_loop and step.subject and run.kind == named[2])):
            name, at = named[1], (int(named[3]), named[2])
            loop = loops.setdefault(name, Loop(name, key_for(f"{folder} loop {name}")))
            loop.runs[at] = run
            if step:
                loop.steps[at] = step
        elif step and run.kind == "review":
            at = (1, "review")
            yield Loop(run.id, key_for(f"review {run.key}"), True, {at: run}, {at: step})
    yield from (loop for loop in loops.values() if any(kind == "review" for _, kind in loop.runs))


def never_begun(
    folder: str, told: OwnerLog, loops: Sequence[Loop], runs: Mapping[str, RunRow]
) -> Iterator[ReviewRow]:
    """The loops that found no reviewer, and so left no step in the journal."""
    for name in told.endings.keys() - {loop.id for loop in loops}:
        ending, key = told.endings[name], key_for(f"{folder} loop {name}")
        subject = runs.get(ending.final_subject or "")
        if subject and ending.stopped == "REVIEW_UNAVAILABLE":
            yield ReviewRow(
                id=name,
                source="harness",
                key=key,
                place=sort_key(ending.at, key, active=False),
                owner=subject.owner,
                subject=subject.id,
                intent=subject.intent,
                final_subject=subject.id,
                status="failed",
                stop=ending.stopped,
                max_cycles=ending.max_cycles,
                created_at=ending.at,
                finished_at=ending.at,
            )


def review_row(loop: Loop, runs: Mapping[str, RunRow], now: int, told: OwnerLog) -> ReviewRow:
    numbers = sorted(number for number, kind in loop.runs if kind == "review")
    created_at = min(run.created_at or 0 for run in loop.runs.values())
    ending = None if loop.single else told.endings.get(loop.id)
    if ending is None or (ending.at or 0) < created_at:  # An id is free again once forgotten.
        ending = LoopEnding()
    cap = 1 if loop.single else ending.max_cycles
    cycles = tuple(_cycle(loop, number, runs, cap or _MAX_CYCLES) for number in numbers)
    first = loop.steps.get((1, "review"))
    subject = first.subject if first else None
    reviewed = runs.get(subject or "")
    status, stop = _ending(loop, cycles[-1], now)
    reason = None
    if ending.stopped:
        status, stop = stop_status(ending.stopped), ending.stopped
    elif status == "unknown" and loop.id in told.under_way:
        status = told.under_way[loop.id]
    elif status == "unknown" and ending.reason:
        status, stop, reason = "failed", "BRIDGE_REFUSED_OR_FAILED", ending.reason
    if stop == "VERDICT_UNREADABLE":
        reason = unreadable_cause(cycles[-1].review_state or "")
    last_step = loop.steps.get((numbers[-1], "review"))
    final_subject = last_step.subject if last_step else None
    if cycles[-1].revision_state == "COMPLETED":
        final_subject = cycles[-1].revise
    independent = all(cycle.independent for cycle in cycles)
    warnings = {
        _UNKNOWABLE: status == "unknown",
        _NOT_INDEPENDENT: not independent and status != "damaged",
        _EARLIER_AUTHOR: independent and _shares_an_author(loop, reviewed),
        _GONE: len(numbers) < numbers[-1] or (subject is not None and reviewed is None),
    }
    return ReviewRow(
        id=loop.id,
        source="harness",
        key=loop.key,
        place=sort_key(created_at, loop.key, active=status in ACTIVE),
        owner=next(iter(loop.runs.values())).owner,
        warnings=tuple(warning for warning, holds in warnings.items() if holds),
        subject=subject,
        intent=reviewed.intent if reviewed else None,
        final_subject=final_subject,
        status=status,
        stop=stop,
        reason=reason,
        independent=independent,
        cycles=cycles,
        max_cycles=cap or (_MAX_CYCLES if numbers[-1] == _MAX_CYCLES else None),
        objective=first.objective if first else None,
        created_at=created_at,
        finished_at=last_finish(loop) if stop else None,
    )


def last_finish(loop: Loop) -> int | None:
    return max((run.finished_at or 0 for run in loop.runs.values()), default=0) or None


def _cycle(loop: Loop, number: int, runs: Mapping[str, RunRow], cap: int) -> CycleRow:
    review, step = loop.runs[number, "review"], loop.steps.get((number, "review"))
    revise = loop.runs.get((number, "revise"))
    decision = None
    if step and review.status not in _UNENDED:
        decision = decide(step.verdict, review.state, number, cap)
    if decision == "REVISING" and revise is None and (number + 1, "review") not in loop.runs:
        decision = None
    # The plugin compares providers' names, and before 1.13 kept its claim across a failover.
    subject = runs.get(step.subject or "") if step else None
    shared = subject is not None and maker(subject.provider) == maker(review.provider)
    return CycleRow(
        cycle=number,
        review=review.id,
        reviewed_by=_by(review),
        independent=step is not None and step.independent and not shared,
        review_state=review.state,
        verdict=step.verdict if step else None,
        decision=decision,
        revise=revise.id if revise else None,
        revised_by=_by(revise),
        revision_state=revise.state if revise else None,
    )


def _ending(loop: Loop, last: CycleRow, now: int) -> tuple[Status, str | None]:
    for at in sorted(loop.runs):
        if at[0] >= last.cycle and loop.runs[at].status in _UNENDED:
            return loop.runs[at].status, None
    if last.decision not in (None, "REVISING"):
        return stop_status(last.decision), last.decision
    if last.revision_state not in (None, "COMPLETED"):
        return "failed", "REVISION_INCOMPLETE"
    between_steps = now < (last_finish(loop) or 0) + NEXT_STEP_WITHIN_MS
    return "working" if between_steps else "unknown", None


def _shares_an_author(loop: Loop, subject: RunRow | None) -> bool:
    authors = {maker(subject.provider)} if subject else set()
    for number, kind in sorted(loop.runs):
        run = loop.runs[number, kind]
        if kind == "review" and maker(run.provider) in authors:
            return True
        if kind == "revise":
            authors.add(maker(run.provider))
    return False


def _by(run: RunRow | None) -> str | None:
    return f"{run.provider}/{run.model}" if run and run.provider else None

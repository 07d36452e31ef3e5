"""Reconstructs review loops from their steps' ids, since a loop has no record of its own."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from routedeck.bridges.harness.io.files import key_for
from routedeck.bridges.harness.journal.work_item import Step
from routedeck.core.model.providers import maker
from routedeck.core.model.sort_key import sort_key
from routedeck.core.model.status import ACTIVE, Status, stop_status
from routedeck.core.rules.review_outcome import decide, unreadable_cause
from routedeck.core.views.rows import CycleRow, ReviewRow, RunRow

NEXT_STEP_WITHIN_MS = 5_000
_MAX_CYCLES = 3
_STEP_ID = re.compile(r"(.+)-(review|revise|compact)-([1-3])")
_UNENDED = ACTIVE | {"overdue", "crashed", "damaged"}
_UNKNOWABLE = (
    "How this loop ended cannot be known: the plugin records neither its limit of cycles "
    "nor a step that it could not start."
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


def review_row(loop: Loop, runs: Mapping[str, RunRow], now: int) -> ReviewRow:
    numbers = sorted(number for number, kind in loop.runs if kind == "review")
    cycles = tuple(_cycle(loop, number, runs) for number in numbers)
    first = loop.steps.get((1, "review"))
    subject = first.subject if first else None
    reviewed = runs.get(subject or "")
    status, stop = _ending(loop, cycles[-1], now)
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
    created_at = min(run.created_at or 0 for run in loop.runs.values())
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
        reason=unreadable_cause(cycles[-1].review_state or "")
        if stop == "VERDICT_UNREADABLE"
        else None,
        independent=independent,
        cycles=cycles,
        max_cycles=1 if loop.single else _MAX_CYCLES if numbers[-1] == _MAX_CYCLES else None,
        objective=first.objective if first else None,
        created_at=created_at,
        finished_at=last_finish(loop) if stop else None,
    )


def last_finish(loop: Loop) -> int | None:
    return max((run.finished_at or 0 for run in loop.runs.values()), default=0) or None


def _cycle(loop: Loop, number: int, runs: Mapping[str, RunRow]) -> CycleRow:
    review, step = loop.runs[number, "review"], loop.steps.get((number, "review"))
    revise = loop.runs.get((number, "revise"))
    decision = None
    if step and review.status not in _UNENDED:
        decision = decide(step.verdict, review.state, number, 1 if loop.single else _MAX_CYCLES)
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

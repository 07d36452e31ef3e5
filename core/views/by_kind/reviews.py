"""Turns a review into a row."""

from functools import reduce
from operator import add

from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.journal.review_findings import latest_findings, with_dismissals
from routedeck.core.journal.review_state import Staleness, staleness
from routedeck.core.model.findings import Finding
from routedeck.core.model.records.decisions import Question
from routedeck.core.model.records.reviews import Cycle, PanelMember, Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.status import review_status
from routedeck.core.model.verdicts import Check
from routedeck.core.views.rows import CycleRow, ReviewRow

_STALE = "Stale: the work has changed since this verdict."
_NO_DIFF = "No diff is on record, so the reviewer was sent only the answer."
_BUT_FINDINGS = tuple(name for name in BULKY_FIELDS if name not in ("checks", "seen"))


def review_row(
    review: Review, place: str, journal: JournalReader, home: Home, *, engine_alive: bool
) -> ReviewRow:
    asks = bool(journal.select(Question, "open AND tag = ?", [review.id]))
    status = review_status(review.stop, review.reason, asks=asks, engine_alive=engine_alive)
    runs = {run.id: run for run in journal.family_of(review.subject)}
    subject = runs.get(review.subject)
    usages = [run.usage for run in runs.values() if run.review == review.id and run.usage]
    reviewers = (journal.get(Run, cycle.review, skip=_BUT_FINDINGS) for cycle in review.cycles)
    runs |= {run.id: run for run in reviewers if run}
    last = runs.get(review.cycles[-1].review) if review.cycles and not review.active else None
    stale, changed = staleness(journal, home, last) if last and last.verdict else Staleness()
    shown = runs.get(review.cycles[-1].review) if review.cycles else None
    seen, own = shown.seen if shown else None, subject.own_changes if subject else None
    no_diff = bool(seen and seen.mark is None and subject and subject.scope.writes)
    cycles = tuple(_cycle_row(review, runs, *pair) for pair in enumerate(review.cycles, 1))
    reported = [cycle.findings for cycle in cycles if cycle.decision]
    findings = tuple(with_dismissals(journal, latest_findings(review, reported)))
    if reported and cycles[-1].decision:
        cycles = (*cycles[:-1], _brought_up_to_date(cycles[-1], findings))
    return ReviewRow(
        id=review.id,
        source="local",
        key=f"review/{review.id}",
        place=place,
        subject=review.subject,
        intent=subject and subject.intent,
        cwd=subject.scope.cwd if subject else None,
        final_subject=review.final_subject,
        status=status,
        stop=review.stop,
        reason=review.reason,
        message=review.message,
        hint=review.hint,
        fix=review.fix,
        independent=bool(review.cycles) and all(cycle.independent for cycle in review.cycles),
        findings=findings,
        cycles=cycles,
        follows=review.follows,
        guidelines=seen.guidelines if seen else {},
        forgotten=review.forgotten,
        stale=stale,
        changed_since=changed,
        commits=own.commits if own else None,
        changed_files=seen.changed_files if seen else None,
        left_out=seen.left_out if seen else (),
        parts=seen.parts if seen else None,
        range_warning=own.warning if own else None,
        warnings=tuple(text for text, applies in ((_STALE, stale), (_NO_DIFF, no_diff)) if applies),
        usage=reduce(add, usages) if usages else None,
        acceptance=review.acceptance,
        max_cycles=review.max_cycles,
        objective=review.objective,
        created_at=review.created_at,
        finished_at=review.finished_at,
    )


def _brought_up_to_date(cycle: CycleRow, findings: tuple[Finding, ...]) -> CycleRow:
    """The last cycle, with the ids and dismissals that its findings have now."""
    by_id = {finding.id: finding for finding in findings}
    ids = [finding.id for finding in cycle.findings]
    own = tuple(by_id[name] for name in ids) if all(ids) else findings
    if cycle.verdict:
        return replace(cycle, verdict=replace(cycle.verdict, findings=own))
    return replace(cycle, other_findings=own)


def _cycle_row(review: Review, runs: dict[str, Run], number: int, cycle: Cycle) -> CycleRow:
    reviewer, reviser = runs.get(cycle.review), runs.get(cycle.revise or "")
    # Until the cycle is decided, a reviewer's verdict may be on one part, or one of a panel's.
    in_parts = reviewer and reviewer.seen and reviewer.seen.parts > 1
    partial = (in_parts or review.panel) and not cycle.decision
    return CycleRow(
        cycle=number,
        review=cycle.review,
        earlier=cycle.earlier,
        reviewed_by=", ".join(review.panel) or (reviewer.route.id if reviewer else None),
        panel=cycle.panel or tuple(PanelMember(route=route) for route in review.panel),
        independent=cycle.independent,
        review_state=reviewer and reviewer.state,
        verdict=reviewer.verdict if reviewer and not partial else None,
        other_findings=reviewer.other_findings if reviewer else (),
        declared=cycle.declared,
        decision=cycle.decision,
        checks=(reviewer and reviewer.checks) or tuple(map(Check, cycle.checks)),
        compaction=cycle.compaction,
        revise=cycle.revise,
        revised_by=reviser and reviser.route.id,
        revision_state=reviser and reviser.state,
    )

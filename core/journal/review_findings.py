"""Reads a review's findings as they stand now, and finds one by its id."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from routedeck.core.base.errors import BadInput
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.structs import replace
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.findings import Finding
from routedeck.core.model.records.decisions import Dismissal
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run


def reported_by(reviewer: Run) -> tuple[Finding, ...]:
    return reviewer.verdict.findings if reviewer.verdict else reviewer.other_findings


def latest_findings(review: Review, cycles: Sequence[Sequence[Finding]]) -> list[Finding]:
    """Each finding of a review's decided cycles once, as the latest of them has it."""
    # Findings of 0.3.0 have no id, and only those of the last cycle hold.
    if cycles and not all(finding.id for finding in cycles[-1]):
        return [replace(one, id=f"{review.id}.{n}") for n, one in enumerate(cycles[-1], 1)]
    return list({one.id: one for cycle in cycles for one in cycle if one.id}.values())


def findings_of(journal: JournalReader, review: Review) -> list[Finding]:
    cycles = [reported_by(run) for run in deciding_runs(journal, review)]
    return with_dismissals(journal, latest_findings(review, cycles))


def deciding_runs(journal: JournalReader, review: Review) -> list[Run]:
    """For each decided cycle, the run that holds its verdict and findings."""
    names = (cycle.review for cycle in review.cycles if cycle.decision)
    return [journal.require(Run, name, skip=BULKY_FIELDS) for name in names]


def with_dismissals(journal: JournalReader, findings: Iterable[Finding]) -> list[Finding]:
    """Marks the findings that the operator has dismissed, and adds the reasons."""
    findings = list(findings)
    ids = [finding.id for finding in findings if finding.id and finding.status != "fixed"]
    dismissals = dismissals_of(journal, ids) if ids else []
    reasons = {one.finding: one.reason for one in dismissals if one.state == "dismissed"}
    return [
        replace(finding, status="dismissed", reason=reasons[finding.id] or None)
        if finding.id in reasons
        else finding
        for finding in findings
    ]


def dismissals_of(journal: JournalReader, finding_ids: Sequence[str]) -> list[Dismissal]:
    clause = "json_extract(facts, '$.finding') IN (SELECT value FROM json_each(?))"
    return journal.select(Dismissal, clause, [msgspec.json.encode(finding_ids).decode()])


def dismissed_in(journal: JournalReader, repository: str) -> list[Dismissal]:
    """The repository's dismissals that still have their text, the newest first."""
    clause = "json_extract(facts, '$.repository') = ? ORDER BY rowid DESC"
    found = journal.select(Dismissal, clause, [repository])
    return [one for one in found if one.state == "dismissed" and one.about]


def later_reviews(journal: JournalReader, review_id: str) -> Iterator[Review]:
    """The reviews that took over this one's findings, directly or not."""
    clause = "json_extract(facts, '$.follows') = ? ORDER BY rowid"
    waiting = journal.select(Review, clause, [review_id])
    for review in waiting:
        yield review
        waiting += journal.select(Review, clause, [review.id])


def find_finding(journal: JournalReader, finding_id: str) -> tuple[Review, Finding]:
    """The finding, and the latest review that has it."""
    first = journal.get(Review, finding_id.rpartition(".")[0])
    reviews = [first, *later_reviews(journal, first.id)] if first else []
    for review in reversed(reviews):
        for finding in findings_of(journal, review):
            if finding.id == finding_id:
                return review, finding
    known = first or journal.get(Review, finding_id)
    hint = Hint.of(
        "`", Fix("show", known.id if known else "REVIEW"), "` lists a review's findings."
    )
    raise BadInput("UNKNOWN_FINDING", f'There is no finding "{finding_id}".', hint)

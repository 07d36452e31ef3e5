"""Reads what the attempts of a race have achieved and spent."""

from routedeck.core.base.home import Home
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.journal.review_state import latest_review, review_state
from routedeck.core.model.records.races import AttemptResult, AttemptVerdict, Race
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.status import STATUS_WORDS, status_key
from routedeck.core.model.run_totals import total_usage, with_descendants
from routedeck.core.model.usage import Usage


def runs_of_race(journal: JournalReader, race: Race) -> list[Run]:
    """Its attempts with their revisions, reviewers and descendants, without bulky text."""
    roots = dict.fromkeys(map(journal.root_of, race.attempts))
    runs = journal.with_reviewed_trees([run for root in roots for run in journal.family_of(root)])
    return with_descendants({run.id for run in runs if run.race == race.id}, runs)


def usage_of_attempt(runs: list[Run], attempt: str) -> Usage | None:
    """What its author spent. Reviewers are left out, since attempts get different ones."""
    thread = {run.id for run in runs if run.thread_id == attempt}
    return total_usage(with_descendants(thread, runs))


def result_of(journal: JournalReader, home: Home, race: Race, attempt: str) -> AttemptResult:
    first = journal.require(Run, attempt, skip=BULKY_FIELDS)
    run = journal.require(Run, journal.latest_of_thread(first), skip=BULKY_FIELDS)
    usage = usage_of_attempt(runs_of_race(journal, race), attempt)
    cost = usage.cost_usd if usage and usage.complete and not usage.subscription else None
    review = latest_review(journal, run)
    status = STATUS_WORDS[status_key(run)]
    verdict: AttemptVerdict | None = "missing" if race.reviewed or review else None
    if review_state(journal, home, review) == "verified":
        verdict = "verified"
    elif review and review.reason == "CANCELLED" and status == "done":
        status = "cancelled"
    elif review and review.cycles and review.cycles[-1].declared:
        cycle = review.cycles[-1]
        # A verdict counts only for the work that it is about.
        if not cycle.revise:
            verdict = "failed" if cycle.declared == "failed" else "partial"
    return AttemptResult(
        id=attempt,
        route=first.route.id,
        status=status,
        changed_files=run.changed_files,
        checks=run.check_state,
        verdict=verdict,
        cost_usd=None if cost is None else round(cost, 6),
        reason=run.reason,
    )

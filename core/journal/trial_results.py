"""Reads a trial's runs and attempts, and what earlier trials have prepared."""

from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.trials import Preparation, Trial, TrialAttempt
from routedeck.core.text.free_text import free_fields

_SINCE = "(SELECT rowid FROM records WHERE kind = 'trial' AND id = ?2)"


def runs_of_trial(journal: JournalReader, trial_id: str) -> list[Run]:
    """Its attempts, repeated ones included, and their reviewers. Without free text."""
    later = f"SELECT id FROM records NOT INDEXED WHERE rowid > {_SINCE} AND kind = 'run'"
    clause = f"id IN ({later} AND json_extract(facts, '$.trial') = ?2) ORDER BY rowid"
    return journal.select(Run, clause, [trial_id], skip=free_fields(Run))


def attempts_of(journal: JournalReader, trial_id: str) -> dict[tuple[str, str], TrialAttempt]:
    """By commit and route."""
    attempts = journal.tagged(TrialAttempt, trial_id)
    return {(attempt.commit, attempt.route.id): attempt for attempt in attempts}


def solved_by(journal: JournalReader, run: Run) -> bool | None:
    """None unless it is an attempt that was judged."""
    own = "kind = 'trial_attempt' AND tag = ? AND json_extract(facts, '$.run') = ?"
    query = f"SELECT json_extract(facts, '$.outcome') FROM records WHERE {own}"
    return {"solved": True, "failed": False}.get(journal.value(query, [run.trial, run.id]))


def can_continue(journal: JournalReader, trial: Trial) -> bool:
    """Whether it was stopped, or has attempts or reviews that an outage or a limit prevented."""
    if trial.forgotten or trial.reason == "NO_TASKS":
        return False
    attempts = attempts_of(journal, trial.id).values()
    return trial.state != "COMPLETED" or not all(attempt.finished for attempt in attempts)


def already_prepared(journal: JournalReader, trial: Trial) -> dict[str, Preparation]:
    """What trials under the same conditions found of each commit.

    One without any task proves nothing: a service that the tests need may have been down.
    """
    others = journal.tagged(Trial, trial.repository, skip=free_fields(Trial))
    same = [other for other in others if other.conditions == trial.conditions]
    known = (other.prepared for other in (*same, trial) if other.tasks)
    return {commit: found for prepared in known for commit, found in prepared.items()}

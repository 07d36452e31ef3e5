"""Replays the events of one task, to find how it went for its author and its first reviewers."""

from typing import Any

from routedeck.core.base.structs import replace
from routedeck.core.journal.kinds import load_record
from routedeck.core.journal.projection import events_of
from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.outcomes import Outcome, model_name
from routedeck.core.model.records.races import AttemptResult, Race
from routedeck.core.model.records.reviews import Cycle, Review
from routedeck.core.model.records.runs import Fate, Run
from routedeck.core.model.records.trials import TrialAttempt
from routedeck.core.text.free_text import free_fields

MOMENTS = frozenset({"state", "check_state", "fate", "cycles"})
"""An outcome changes only with an event that sets one of these fields."""
_OWN_FAILURES = ("NO_PROGRESS", "SCHEMA_NOT_MET")
"""Any other early end, such as an outage, a limit or a cancellation, is not the model's fault."""
_JUDGED = ("VERIFIED", "REVISING", "UNCONVERGED", "CHECK_FAILED")
_VERDICTS = ("verified", "partial", "failed")
_NO_ENDING = ("QUEUED", "RUNNING", "PLANNED", "NOT_STARTED")
_KEPT = ("applied", "landed")


def is_task(run: Run) -> bool:
    """Whether it begins a task. A trial judges its own runs, and a repair continues a task."""
    return run.kind in ("delegate", "ask") and not (run.thread or run.trial or run.repairs)


def counts_unreviewed(run: Run) -> bool:
    """Other read-only work has an outcome only once a review has judged it."""
    return run.scope.writes or bool(run.race)


def outcomes_of(journal: JournalReader, first: Run, repository: str) -> list[Outcome]:
    """The author's outcome, then its reviewers'. Empty until a turn has ended."""
    family = journal.database.execute(
        "SELECT id, json_extract(facts, '$.thread'), json_extract(facts, '$.subject'), "
        "json_extract(facts, '$.review') FROM records WHERE kind = 'run' AND tag = ?",
        [journal.root_of(first.id)],
    ).fetchall()
    runs = {name for name, thread, _, _ in family if first.id in (name, thread)}
    subjects = {f"run/{name}" for name in runs}
    subjects |= {f"review/{review}" for _, _, subject, review in family if subject in runs}
    events = {name: events_of(journal, name) for name in subjects}
    in_order = sorted((one.seq, name, one.facts) for name, own in events.items() for one in own)

    history = _History(journal, first.id, in_order[0][0], repository)
    fields: dict[str, dict[str, Any]] = {name: {} for name in events}
    for _, name, facts in in_order:
        fields[name] |= facts
        history.snapshot = facts.get("snapshot") or history.snapshot
        if not facts.keys() & MOMENTS:
            continue
        if name.startswith("review/"):
            for cycle in load_record(Review, fields[name]).cycles:
                history.add_cycle(cycle)
        elif not history.add_run(load_record(Run, fields[name]), facts):
            break
    return history.outcomes()


def outcomes_of_attempt(journal: JournalReader, attempt: TrialAttempt) -> list[Outcome]:
    """The same for an attempt in a trial, whose tests show the truth."""
    if not (attempt.run and attempt.outcome):
        return []
    run = journal.require(Run, attempt.run, skip=free_fields(Run))
    seq = journal.value("SELECT min(seq) FROM events WHERE subject = ?", [f"run/{run.id}"])
    repository = run.repository or run.scope.cwd
    counts = attempt.counts and not _was_handed_over(run)
    solved = attempt.outcome == "solved" if counts else None
    author = replace(
        _outcome(run, seq, repository),
        shared=f"commit/{attempt.commit}",
        succeeded=solved,
        solved=solved,
        ms=_duration(run) if counts else None,
    )
    reviewers = (
        replace(
            _outcome(journal.require(Run, one.run, skip=free_fields(Run)), seq, repository),
            part="reviewer",
            author=author.model,
            shared=f"attempt/{attempt.id}",
            succeeded=one.approves == solved,
            verified=one.approves,
            good=solved,
        )
        for one in attempt.verdicts
        if counts and one.declared in _VERDICTS
    )
    return [author, *reviewers]


def _outcome(run: Run, seq: int, repository: str) -> Outcome:
    return Outcome(
        seq=seq,
        part="reviewer" if run.kind == "review" else "author",
        repository=repository,
        route=run.route.id,
        asked=model_name(run.route),
        model=model_name(run.route, run.served_model),
        cost_usd=run.usage.cost_usd if run.usage else None,
        subscription=bool(run.usage and run.usage.subscription),
    )


def _was_handed_over(run: Run) -> bool:
    """Whether another model did part of the work. Another login of the same model is none."""
    return any(model_name(one.route) != model_name(run.route) for one in run.handovers)


def _had_its_chance(attempt: AttemptResult, race: Race) -> bool:
    """Whether it came to an end, failed by its own doing, or was too slow to be the first."""
    failed = "failed" in (attempt.checks, attempt.verdict) or attempt.reason in _OWN_FAILURES
    return failed or not attempt.cut_off or (race.first and attempt.status == "cancelled")


def _duration(run: Run) -> int:
    """Of its last turn."""
    return run.finished_at - run.started_at if run.finished_at and run.started_at else 0


class _History:
    def __init__(self, journal: JournalReader, name: str, seq: int, repository: str) -> None:
        self._journal, self._name, self._seq, self._repository = journal, name, seq, repository
        self.snapshot: str | None = None
        self._turns = self._ms = 0
        self._handed_over = False
        self._author: Run | None = None
        """The first run, as it was when it was first judged."""
        self._finished = self._failed = self._changed = self._delivered = False
        self._checks: bool | None = None
        self._cycle: Cycle | None = None
        self._fate: Fate | None = None
        self._reviewed: object = None
        self._disposed: object = None

    @property
    def _content(self) -> object:
        """Differs once the work may have changed. 0.3.0 recorded no snapshots."""
        return self.snapshot or self._turns

    def add_run(self, run: Run, facts: dict[str, Any]) -> bool:
        """False once it was handed to another model: what follows is the work of neither alone."""
        if _was_handed_over(run):
            self._handed_over = True
            return False
        if facts.get("state") == "RUNNING":
            self._turns, self._finished, self._disposed = self._turns + 1, False, None
        ended = "state" in facts and run.state not in _NO_ENDING
        if ended:
            self._finished = run.state == "COMPLETED"
            self._failed |= run.scope.writes and run.reason in _OWN_FAILURES and not self._judged
            self._changed |= bool(run.changed_files)
            self._delivered |= self._finished and self._changed and not run.worktree
        if run.id == self._name and not self._judged:
            if ended:
                self._author = run
                self._ms += _duration(run)
            # Checks that pass on files that it did not change say nothing of the author.
            passed = run.check_state == "passed" and run.changed_files != 0
            if self._finished and run.scope.writes and (passed or run.check_state == "failed"):
                self._checks = passed
        if facts.get("fate") and self._finished and self._changed:
            self._fate, self._disposed = run.fate, self._disposed or self._content
            self._delivered |= run.fate in _KEPT
        return True

    def add_cycle(self, cycle: Cycle) -> None:
        if self._finished and not self._cycle and cycle.decision in _JUDGED:
            self._cycle, self._reviewed = cycle, self._content
            if self._checks is None and self._changed and cycle.checks:  # as 0.3.0 kept them
                self._checks = all(status == 0 for status in cycle.checks)

    @property
    def _judged(self) -> bool:
        return self._checks is not None or self._cycle is not None

    def outcomes(self) -> list[Outcome]:
        run = self._author
        if run is None or not (self._cycle or counts_unreviewed(run)):
            return []
        fate = self._fate
        verified = self._cycle.decision == "VERIFIED" if self._cycle else None
        race = self._journal.get(Race, run.race or "", skip=free_fields(Race))
        cut_off = bool(race and any(one.id == run.id and one.cut_off for one in race.results))
        succeeded = self._succeeded(verified, cut_off=cut_off)
        author = replace(
            _outcome(run, self._seq, self._repository),
            shared=run.race and f"race/{run.race}",
            succeeded=succeeded,
            checks=self._checks,
            verified=verified,
            landed=fate in _KEPT if fate and fate != "merged" else None,
            undone=fate == "undone" if self._delivered else None,
            won=self._won(race, excused=cut_off and succeeded is not False),
            ms=self._ms if self._finished or self._judged else None,
        )
        cycle = self._cycle
        panel = [(member.run, member.declared) for member in cycle.panel] if cycle else []
        verdicts = panel or ([(cycle.review, cycle.declared)] if cycle else [])
        reviewers = (
            self._reviewer(name, author, approved=declared == "verified")
            for name, declared in verdicts
            if declared in _VERDICTS
        )
        return [author, *reviewers]

    def _succeeded(self, verified: bool | None, *, cut_off: bool) -> bool | None:
        """Checks and the review decide. Without them, what the operator did with the work."""
        if self._failed or self._fate == "undone" or False in (self._checks, verified):
            return False
        if self._judged or self._delivered:
            return True
        # Choosing one attempt of a race discards the others, even those that were still at work.
        return False if self._fate == "discarded" and not cut_off else None

    def _won(self, race: Race | None, *, excused: bool) -> bool | None:
        """The operator's choice comes before the rank. Nobody wins a tie.

        Nobody loses if cut off, or wins if all the others were.
        """
        winner = race and (race.chosen or race.best)
        ended = self._finished or self._judged or self._failed
        if not (race and winner and ended) or self._handed_over:
            return None
        won = winner == self._name and bool(race.chosen or not race.tied)
        if not won:
            return None if excused else False
        rivals = (one for one in race.results if one.id != self._name)
        return any(_had_its_chance(one, race) for one in rivals) or None

    def _reviewer(self, name: str | None, author: Outcome, *, approved: bool) -> Outcome:
        """Only what happened later shows whether a verdict was right."""
        run = self._journal.require(Run, name, skip=free_fields(Run))
        good = None
        if self._disposed == self._reviewed:
            # An attempt that lost a race is discarded, however good it is.
            broken = self._fate == "undone" or (self._fate == "discarded" and not author.shared)
            good = True if self._fate in _KEPT else False if broken else None
        elif self._fate in _KEPT and not approved:
            good = False  # It was revised before it was kept.
        return replace(
            _outcome(run, self._seq, self._repository),
            author=author.model,
            succeeded=None if good is None else good == approved,
            verified=approved,
            good=good,
            landed=author.landed,
            undone=author.undone,
        )

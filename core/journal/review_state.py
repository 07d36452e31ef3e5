"""Finds a run's latest review, and tells whether a verdict is still about the work as it is."""

from typing import NamedTuple

from routedeck.core.base.home import Home
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.check_states import ReviewState
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.text.free_text import free_fields

_BUT_SEEN = tuple(name for name in BULKY_FIELDS if name != "seen")


class Staleness(NamedTuple):
    stale: bool = False
    changed_files: tuple[str, ...] = ()


def latest_review(journal: JournalReader, run: Run) -> Review | None:
    """The latest review of a run that is the last of its thread."""
    name = run.last_review or _review_by_its_steps(journal, run)
    return journal.get(Review, name, skip=free_fields(Review)) if name else None


def review_state(journal: JournalReader, home: Home, review: Review | None) -> ReviewState | None:
    if review is None:
        return None
    if review.active:
        return "under-review"
    if review.stop != "VERIFIED":
        return "not-verified"
    reviewer = journal.get(Run, review.cycles[-1].review, skip=_BUT_SEEN) if review.cycles else None
    return "stale" if reviewer and staleness(journal, home, reviewer).stale else "verified"


def staleness(journal: JournalReader, home: Home, reviewer: Run) -> Staleness:
    """Whether the work has had another turn, or its files have changed, since this reviewer."""
    subject = journal.require(Run, reviewer.subject, skip=BULKY_FIELDS)
    continued = (
        journal.latest_of_thread(subject) != subject.id
        or (subject.started_at or 0) > reviewer.created_at
        or bool(subject.snapshot and reviewer.seen and reviewer.seen.mark != subject.snapshot)
    )
    changed: list[str] = []
    # A landed change is a commit, whatever happens to the files afterwards.
    if reviewer.seen and reviewer.seen.files and not subject.commit:
        from routedeck.core.changes.snapshots.file_digests import changed_since
        from routedeck.core.changes.tracker import ChangeTracker

        look = (
            ChangeTracker(home.changes_folder(subject.thread_id)).changed_since
            if subject.worktree
            else changed_since
        )
        changed = look(reviewer.seen.files)
    return Staleness(continued or bool(changed), tuple(changed))


def _review_by_its_steps(journal: JournalReader, run: Run) -> str | None:
    """Finds the review of a revision or of a 0.3.0 run, which do not name it."""
    query = (
        "SELECT json_extract(facts, '$.review') FROM records WHERE kind = 'run' "
        "AND tag = (SELECT tag FROM records WHERE kind = 'run' AND id = ?1) "
        "AND json_extract(facts, '$.subject') = ?1 ORDER BY rowid DESC LIMIT 1"
    )
    return journal.value(query, [run.id]) or (run.review if run.kind == "revise" else None)

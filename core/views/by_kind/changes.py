"""A run's whole change with its latest review, as the diff screen and `diff` show it."""

from collections.abc import Callable

from msgspec import Struct

from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.journal.full_diffs import FullDiff, read_full_diff
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.findings import Finding
from routedeck.core.model.records.runs import Run
from routedeck.core.views.rows import ReviewRow, Row, RunRow, WorkflowRow


class ChangeView(Struct, frozen=True, kw_only=True):
    run: RunRow
    """The latest run of the thread."""
    thread: str
    diff: FullDiff
    review: ReviewRow | None = None
    against: str | None = None
    """The attempt that the diff starts from, with its route, if it compares two."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.review.findings if self.review else ()


def change_view(
    journal: JournalReader, home: Home, find: Callable[[str], Row | None], row: Row
) -> ChangeView | None:
    run = _writer_behind(journal, row)
    diff = run and _full_diff(journal, home, run)
    if not (run and diff and isinstance(latest := find(run.id), RunRow)):
        return None
    name = row.id if isinstance(row, ReviewRow) else latest.last_review
    review = found if name and isinstance(found := find(name), ReviewRow) else None
    return ChangeView(run=latest, thread=run.thread_id, diff=diff, review=review)


def _writer_behind(journal: JournalReader, row: Row) -> Run | None:
    """Return the latest run of the work that a run or a review is, or is about."""
    name = row.subject if isinstance(row, ReviewRow) else row.id
    if isinstance(row, WorkflowRow) and row.work:
        name = row.work.id
    run = journal.get(Run, name or "", skip=BULKY_FIELDS)
    if run and run.kind in ("review", "compact"):
        run = journal.get(Run, run.subject or "", skip=BULKY_FIELDS)
    return run and journal.get(Run, journal.latest_of_thread(run), skip=BULKY_FIELDS)


def _full_diff(journal: JournalReader, home: Home, run: Run) -> FullDiff | None:
    """Return the whole change. While a revision is under way, that of the run before it."""
    if run.changed_files is None or run.forgotten:
        earlier = run.active and journal.get(Run, run.continues or "", skip=BULKY_FIELDS)
        return _full_diff(journal, home, earlier) if earlier else None
    stored = read_full_diff(home.changes_folder(run.thread_id), run)
    if stored.text:
        return stored
    text = journal.require(Run, run.id, skip=("prompt", "output", "files")).diff
    return None if text is None else replace(stored, text=text)

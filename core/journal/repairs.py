"""Pairs a work with the run that took over its change at a landing, to repair it."""

from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.records.runs import Run


def original_of(journal: JournalReader, run: Run) -> Run | None:
    """The latest run of the work that this one repairs, if that is unchanged and can land."""
    repairs = journal.require(Run, run.thread_id, skip=BULKY_FIELDS).repairs
    if not (repairs and run.live_worktree and (first := journal.get(Run, repairs[0]))):
        return None
    work = journal.require(Run, journal.latest_of_thread(first))
    is_open = work.fate in (None, "applied") and not (work.forgotten or work.cleaned)
    return work if is_open and work.snapshot == repairs[1] else None


def repair_of(journal: JournalReader, work: Run) -> Run | None:
    """The latest run of the newest repair of this work that is still in its worktree."""
    if work.live_worktree and work.kind != "merged":
        return None
    clause = "json_extract(facts, '$.repairs[0]') = ? ORDER BY rowid DESC"
    for first in journal.select(Run, clause, [work.thread_id], skip=BULKY_FIELDS):
        if not first.forgotten and original_of(journal, first):
            return journal.require(Run, journal.latest_of_thread(first))
    return None


def first_run_to_land(journal: JournalReader, run: Run) -> Run:
    """The run whose task is the commit message: the first of the thread, or of what it repairs."""
    return journal.require(Run, (original_of(journal, run) or run).thread_id)


def unprepared_repairs(journal: JournalReader, thread: str) -> list[Run]:
    """The repairs of a work whose worktrees never got its change."""
    clause = "json_extract(facts, '$.repairs[0]') = ? AND json_extract(facts, '$.repairs[1]') = ''"
    return [run for run in journal.select(Run, clause, [thread]) if not (run.turns or run.fate)]

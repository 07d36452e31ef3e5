"""The steps that bring an older journal up to date. The engine runs them under the home's lock."""

import os
from contextlib import suppress
from pathlib import Path

from routedeck.core.journal.kinds import RECORD_TYPES
from routedeck.core.journal.projection import (
    HourlySpending,
    Projection,
    add_spending,
    events_of,
    reorder_family,
)
from routedeck.core.journal.reader import BULKY_FIELDS, UNREADABLE, JournalReader


def backup_path(journal_path: Path) -> Path:
    return journal_path.with_name(f"{journal_path.name}.backup")


def back_up(journal: JournalReader, journal_path: Path) -> None:
    """Copies the journal. The copy gets its name only once it is whole and on the disk."""
    backup = backup_path(journal_path)
    draft = backup.with_name(f"{backup.name}.new")
    _remove_files(draft)
    try:
        draft.touch(mode=0o600)
        # Unlike a copy of the file, this takes in the log and leaves out deleted text.
        journal.database.execute("VACUUM INTO CAST(? AS TEXT)", [bytes(draft)])
        _sync(draft)
        _remove_files(backup.with_name(f"{backup.name}-"))  # side files of an earlier backup
        draft.replace(backup)
        _sync(backup.parent)
    finally:
        _remove_files(draft)


def remove_backups(journal_path: Path) -> None:
    """Also removes what a backup that was cut off left behind."""
    _remove_files(backup_path(journal_path))


def rebuild_projection(journal: JournalReader, old: Projection, new: Projection) -> None:
    """Derives the look-ups anew, inside the caller's transaction.

    Whatever does not follow from the old rules was altered, and stays as it is for `verify`
    to find. Events, texts and the records' own fields are never touched.
    """
    execute = journal.database.execute
    old_spending, new_spending = HourlySpending(old), HourlySpending(new)
    intact: list[int] = []
    for rowid, kind, name, *columns in execute(
        "SELECT rowid, kind, id, place, tag, open, words, excerpt FROM records ORDER BY rowid"
    ):
        with suppress(*UNREADABLE):
            record_type, events = RECORD_TYPES[kind], events_of(journal, f"{kind}/{name}")
            old_spending.add(record_type, events)
            new_spending.add(record_type, events)
            if old.matches(journal, journal.require(record_type, name, skip=BULKY_FIELDS), columns):
                intact.append(rowid)

    # A second pass, since a place follows from the parent's place, old or new.
    for rowid in intact:
        query = "SELECT kind, id, place, tag, open FROM records WHERE rowid = ?"
        kind, name, old_place, old_tag, was_open = execute(query, [rowid]).fetchone()
        record = journal.require(RECORD_TYPES[kind], name, skip=BULKY_FIELDS)
        (place, tag), columns = new.sort_key_and_tag(journal, record), new.columns(record)
        if old_place and place:
            place = old_place[0] + place[1:]
        execute(
            "UPDATE records SET place = ?, tag = ?, open = ?, words = ?, excerpt = ? "
            "WHERE rowid = ?",
            [place, tag, *columns, rowid],
        )
        if (tag, columns[0]) != (old_tag, was_open):
            reorder_family(journal, record)

    altered = set(old_spending.wrong_hours(journal))
    for hour in (old_spending.hours.keys() | new_spending.hours.keys()) - altered:
        execute("DELETE FROM spending WHERE hour = ?", [hour])
        add_spending(journal, hour, new_spending.hours[hour])


def _remove_files(prefix: Path) -> None:
    for path in prefix.parent.glob(f"{prefix.name}*"):
        path.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

"""A journal of an older format, or of older rules, is migrated whole or not at all."""

import contextlib
import gc
import itertools
import multiprocessing
import os
import signal
import sqlite3
import sys

import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.journal import writer
from routedeck.core.journal.migration import backup_path
from routedeck.core.journal.projection import CURRENT, Projection
from routedeck.core.journal.reader import FORMAT, JournalReader
from routedeck.core.journal.verify import verify_journal
from routedeck.core.journal.writer import JournalWriter
from tests.core.journal.sample import SAMPLE


def old_home(folder):
    home = Home(folder)
    home.create()
    with contextlib.closing(sqlite3.connect(home.journal)) as database:
        database.execute("PRAGMA synchronous = OFF")
        database.executescript(SAMPLE.read_text())
        database.execute("PRAGMA journal_mode = WAL")
    return home


@pytest.fixture
def renamed_status(monkeypatch):
    """A version that calls `done` otherwise, and so has rows to rewrite."""
    words = CURRENT.status_words | {"COMPLETED": "finished"}
    monkeypatch.setattr(writer, "CURRENT", Projection(version=CURRENT.version, status_words=words))


def contents(path, head=None):
    """Verifies it. Returns its format, its head, and all its rows."""
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        return (
            version,
            verify_journal(JournalReader(database), head).head,
            list(database.iterdump()),
        )


def migrate(home, on_step):
    """Calls `on_step` at each call into C, and between SQLite's instructions."""
    connect = sqlite3.connect

    def watched(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_progress_handler(on_step, 20)
        return database

    sqlite3.connect = watched
    gc.disable()  # A collection would add steps of its own.
    sys.setprofile(lambda _frame, event, _function: event == "c_call" and on_step())
    JournalWriter(home).close()
    sys.setprofile(None)


def in_a_process(work):
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join()
    return process.exitcode


def steps_of_a_migration(home):
    steps, counter = multiprocessing.Value("i", lock=False), itertools.count()

    def count():
        steps.value = next(counter)

    assert in_a_process(lambda: migrate(home, count)) == 0
    return steps.value


def kill_migration(home, step):
    counter = itertools.count()

    def on_step():
        if next(counter) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    assert in_a_process(lambda: migrate(home, on_step)) == -signal.SIGKILL


@pytest.mark.parametrize("kills", [20, pytest.param(400, marks=pytest.mark.long)])
def test_a_migration_that_is_killed_loses_nothing(tmp_path, renamed_status, kills):
    old = contents(old_home(tmp_path / "old").journal)
    JournalWriter(
        old_home(tmp_path / "warm-up")
    ).close()  # Fills the caches, so all runs are alike.
    steps, seen = steps_of_a_migration(old_home(tmp_path / "count")), set()
    # The backup and the commit take few steps, near each end.
    shares = [number / kills for number in range(kills)]
    for step in {*(int(steps * share**3) for share in shares), *range(steps - 3, steps)}:
        home = old_home(tmp_path / str(step))
        kill_migration(home, step)
        backup, left = backup_path(home.journal), contents(home.journal, old[1])
        assert left == old or (left[0] == FORMAT and backup.exists())
        seen.add((left[0], backup.exists(), any(home.folder.glob("*.backup.new"))))

        JournalWriter(home).close()
        assert contents(backup) == old
        version, _, rows = contents(home.journal, old[1])
        assert version == FORMAT and sum("journal.rebuilt" in row for row in rows) == 1
        assert {row for row in old[2] if 'INTO "records"' not in row} <= set(rows)
        assert any("completed finished" in row for row in rows)
    assert {(1, False, False), (1, False, True), (1, True, False), (FORMAT, True, False)} <= seen


def test_a_migration_does_not_hide_an_altered_row(tmp_path, renamed_status):
    home = old_home(tmp_path)
    with contextlib.closing(sqlite3.connect(home.journal)) as database, database:
        database.execute("UPDATE records SET words = 'other' WHERE id = 'fix'")
    JournalWriter(home).close()
    with pytest.raises(Problem, match="run/fix was altered"):
        contents(home.journal)

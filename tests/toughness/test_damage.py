"""A journal that is damaged, newer or out of reach gives one clear message, and stays as it is."""

import contextlib
import random
import shutil
import sqlite3
from types import SimpleNamespace

import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.journal import writer
from routedeck.core.journal.reader import FORMAT
from routedeck.core.model.requests import CreatePlan, RunPlan, Status, Wait
from routedeck.core.views.journal_source import JournalSource
from routedeck.tui.dispatch import Routedeck
from tests.core.plans.specs import plan
from tests.kit.sandbox import Sandbox, eventually, is_running, verdict
from tests.toughness.forms import only_long
from tests.toughness.limited import unshared

PAGE = 4096
COMMANDS = [
    ["runs"],
    ["verify"],
    ["send", "job", "More."],
    ["show", "job"],
    ["logs", "job"],
    ["export", "job"],
    ["reviews"],
    ["show", "rev"],
    ["workflows"],
    ["show", "plan"],
    ["routes"],
    ["requests"],
    ["doctor"],
    ["forget", "job", "--force", "--yes"],
]


@pytest.fixture(scope="module")
def worked_in(tmp_path_factory):
    """A home with a run, a review and a plan, and no engine."""
    sandbox = Sandbox(tmp_path_factory.mktemp("worked"))
    sandbox.add_stand_in("one", "north")
    sandbox.add_stand_in("two", "south", f"--script=DO:say '{verdict('verified')}'")
    sandbox.run("delegate", "Go.", "--id", "job")
    sandbox.run("review", "job", "--id", "rev")
    ask = sandbox.context().client.request
    ask(CreatePlan(id="plan", spec=plan("a")))
    ask(RunPlan(id="plan", cwd=str(sandbox.project)))
    ask(Wait(id="plan"))
    sandbox.close()
    return sandbox


@pytest.fixture
def deck(sandbox, worked_in):
    shutil.copytree(worked_in.home, sandbox.home)
    sandbox.journal = sandbox.home / "journal.db"
    return sandbox


def truncated(deck):
    deck.journal.write_bytes(deck.journal.read_bytes()[: 5 * PAGE + 100])


def garbage_pages(deck):
    whole = deck.journal.read_bytes()
    deck.journal.write_bytes(whole[:PAGE] + random.Random(1).randbytes(len(whole) - PAGE))


def no_database(deck):
    deck.journal.write_bytes(b"not a database, " * 512)


def emptied(deck):
    deck.journal.write_bytes(b"")


def altered(statement):
    def alter(deck):
        deck.sql(statement)

    alter.__name__ = statement
    return alter


DAMAGE = [
    truncated,
    altered("UPDATE records SET facts = '[]' WHERE id = 'job'"),
    *only_long(
        emptied,
        garbage_pages,
        no_database,
        altered("UPDATE records SET facts = '42' WHERE id = 'job'"),
        altered("UPDATE records SET facts = 'null' WHERE id = 'job'"),
        altered("UPDATE records SET contents = '\"text\"' WHERE id = 'job'"),
        altered("UPDATE records SET contents = CAST(x'ff' AS TEXT) WHERE id = 'job'"),
        altered("UPDATE contents SET body = '{' WHERE subject = 'run/job'"),
        altered("DROP TABLE contents"),
        altered("PRAGMA user_version = 0"),
    ),
]


def what_is_stored(deck):
    """An engine that has started notes its own pid, which is no part of the record."""
    try:
        return [deck.sql(f"SELECT hex(facts) FROM {table}") for table in ("events", "records")]
    except sqlite3.Error:
        return deck.journal.read_bytes()


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_named_by_commands_and_the_console(deck, terminal, long, damage):
    damage(deck)
    before = what_is_stored(deck)
    for command in COMMANDS[: 4 if long else 3]:
        said = deck.run(*command, status=1).err
        assert "[JOURNAL_DAMAGED]" in said or (command == ["verify"] and "ALTERED" in said)
        assert "backup" in said
    with pytest.raises(Problem, match="is damaged"):
        Routedeck(deck.env).show("job")
    assert "JOURNAL_DAMAGED" in terminal().last_words()
    deck.run("engine", "stop", status=None)
    assert what_is_stored(deck) == before


@pytest.mark.parametrize("left", [b"", b"S", None], ids=["no bytes", "one byte", "no file"])
def test_no_engine_starts_over_what_is_left_of_a_journal(deck, left):
    log = deck.home / "journal.db-wal"
    log.write_bytes(b"the last commits")
    deck.journal.unlink()
    if left is not None:
        deck.journal.write_bytes(left)
        assert deck.json("runs", status=1)["reason"] == "JOURNAL_DAMAGED"
    with pytest.raises(Problem, match="is damaged"):
        deck.context().client.request(Status())
    assert log.read_bytes() == b"the last commits"
    assert (deck.journal.read_bytes() if deck.journal.exists() else None) == left


def test_a_first_start_leaves_no_damage_wherever_it_is_cut_off(tmp_path, monkeypatch):
    """A reader looks before each opening, as it would after a kill there."""
    home, looks = Home(tmp_path), []
    (tmp_path / "journal.new").write_bytes(b"of a start that was killed")

    def watched(path, **options):
        looks.append(len(JournalSource(home).listing("runs")))
        return sqlite3.connect(path, **options)

    monkeypatch.setattr(writer, "sqlite3", SimpleNamespace(connect=watched, Error=sqlite3.Error))
    writer.JournalWriter(home).close()
    assert looks == [0, 0]
    assert not (tmp_path / "journal.new").exists()


def test_a_journal_from_a_newer_version_is_named_too(deck, terminal):
    deck.sql(f"PRAGMA user_version = {FORMAT + 1}")
    before = deck.journal.read_bytes()
    for command in COMMANDS[:3]:
        assert "Upgrade routedeck" in deck.run(*command, status=1).err
    assert "JOURNAL_TOO_NEW" in terminal().last_words()
    assert deck.journal.read_bytes() == before


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_damage_at_random_never_ends_in_a_traceback(deck, seed):
    lots, whole = random.Random(seed), deck.journal.read_bytes()
    records = [row for (row,) in deck.sql("SELECT rowid FROM records")]
    for _ in range(40):
        for suffix in ("-wal", "-shm"):
            (deck.home / f"journal.db{suffix}").unlink(missing_ok=True)
        at, length = lots.randrange(len(whole) // PAGE) * PAGE, lots.choice([8, 300, PAGE])
        at += lots.choice([0, PAGE - length])
        if lots.random() < 0.5:
            deck.journal.write_bytes(whole[:at] + lots.randbytes(length) + whole[at + length :])
        else:
            deck.journal.write_bytes(whole)
            change = lots.choice(["DELETE FROM records", "UPDATE records SET facts = '[1]'"])
            deck.sql(f"{change} WHERE rowid = ?", lots.choice(records))
        for command in COMMANDS:
            assert "INTERNAL_ERROR" not in deck.run(*command, status=None).err, command
        with contextlib.suppress(Problem):
            deck.context().client.shut_down()


@pytest.mark.long
def test_an_engine_leaves_a_journal_that_was_moved_away(deck):
    deck.run("delegate", "Go.")
    engine = deck.engine_pid()
    for file in deck.home.glob("journal.db*"):
        file.rename(deck.folder / file.name)
    eventually(lambda: not is_running(engine))
    deck.run("delegate", "Go.", "--id", "fresh")
    assert [run["id"] for run in deck.json("runs")] == ["fresh"]


def test_a_home_that_its_user_cannot_write_can_still_be_read(deck, terminal):
    deck.launcher = unshared("--map-user=1000", "--map-group=1000")
    ours, before = [deck.home, *deck.home.rglob("*")], deck.journal.read_bytes()
    for path in ours:
        path.chmod(path.stat().st_mode & ~0o222)
    try:
        assert deck.json("delegate", "Go.", status=1)["reason"] == "HOME_UNWRITABLE"
        elsewhere = {"ROUTEDECK_HOME": str(deck.home / "new")}
        assert "HOME_UNWRITABLE" in deck.run("ask", "Go.", status=1, env=elsewhere).err
        assert "job" in [run["id"] for run in deck.json("runs")]
        assert deck.json("verify")["verified"]
        console = terminal()
        console.wait_for("job")
        console.press("d")
        console.wait_for("Delegate")
        console.type("Go.")
        console.press("enter")
        console.wait_for("Cannot write")
        assert deck.journal.read_bytes() == before

        for path in ours:
            path.chmod(path.stat().st_mode | 0o200 * ("journal" not in path.name))
        assert "permissions" in deck.run("delegate", "Go.", status=1).err
        assert deck.journal.read_bytes() == before
    finally:
        for path in ours:
            path.chmod(path.stat().st_mode | 0o200)

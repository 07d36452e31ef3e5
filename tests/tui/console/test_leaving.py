"""However the console ends, it ends soon, says why once, and leaves the terminal usable."""

import signal

import pytest

from tests.kit.journals import fill_journal
from tests.kit.terminal import MAIN_SCREEN


@pytest.mark.parametrize("arguments", [(), ("watch",)])
def test_it_ends_when_the_terminal_goes_and_runs_go_on(sandbox, terminal, arguments):
    sandbox.add_stand_in("one", "north")
    sandbox.run("delegate", "DO:wait go-on", "--background", "--id", "patient")
    console = terminal(*arguments, controlling=False)
    console.wait_for("1 working")
    console.hang_up()
    assert console.wait_for_exit() == 0
    (sandbox.project / "go-on").touch()
    sandbox.until_state("patient", "COMPLETED")


def test_without_a_terminal_it_says_so(sandbox):
    process = sandbox.start("watch")
    assert b"ssh -t" in process.communicate()[1]
    assert process.returncode == 2


def test_sigterm_gives_the_terminal_back(terminal):
    console = terminal()
    console.wait_for("Welcome")
    console.signal(signal.SIGTERM)
    assert console.wait_for_exit() == 0
    assert MAIN_SCREEN in console.raw


def not_a_database(sandbox):
    (sandbox.home / "journal.db").write_bytes(b"not a database" * 100)


def newer(sandbox):
    sandbox.sql("PRAGMA user_version = 99")


def first_record_garbled(sandbox):
    sandbox.sql("UPDATE records SET facts = '{}' WHERE id = 'run-000000'")


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        (not_a_database, "JOURNAL_DAMAGED"),
        (first_record_garbled, "JOURNAL_DAMAGED"),
        (newer, "JOURNAL_TOO_NEW"),
    ],
)
def test_a_journal_that_cannot_be_read_gives_one_message(sandbox, terminal, harm, reason):
    fill_journal(sandbox.home, 3)
    sandbox.sql("PRAGMA journal_mode = DELETE")
    harm(sandbox)
    console = terminal()
    assert console.last_words().count(reason) == 1


def test_so_does_damage_that_is_only_met_by_scrolling(sandbox, terminal):
    fill_journal(sandbox.home, 100)
    sandbox.sql("UPDATE records SET facts = '{}' WHERE id = 'run-000099'")
    console = terminal()
    console.wait_for("auth-scan-0")
    console.press("end")
    assert "JOURNAL_DAMAGED" in console.last_words()

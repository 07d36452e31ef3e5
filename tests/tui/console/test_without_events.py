"""Changes reach the screen when file events are unavailable or silent."""

import errno
import os
import signal

import pytest
import watchfiles

from routedeck.tui.console.app import Console
from routedeck.tui.services.context import ReadOnlyContext
from tests.kit import harness_files
from tests.kit.journals import Scribe
from tests.tui.console.scene import seen


def exhausted(code):
    def watch(*_paths, **_options):
        raise OSError(code, os.strerror(code))

    return watch


def silent(*_paths, stop_event, **_options):
    while not stop_event.wait(0.2):
        yield set()


@pytest.mark.parametrize(
    "watch",
    [exhausted(errno.EMFILE), exhausted(errno.ENOSPC), silent],
    ids=["EMFILE", "ENOSPC", "silent"],
)
async def test_polling_takes_over(sandbox, monkeypatch, watch):
    monkeypatch.setattr(watchfiles, "watch", watch)
    home = sandbox.user / ".dsh"
    log, ledger = harness_files.Log(home).start("First."), harness_files.Ledger(home)
    path = ledger.create(log, "wf-before")
    with Scribe(sandbox.home) as scribe:
        route = scribe.route("one")
        async with Console(ReadOnlyContext(sandbox.env)).run_test(size=(132, 38)) as pilot:
            await seen(pilot, "wf-before", "❯ First.")
            was = path.stat()
            draft = path.with_name("draft")
            draft.write_bytes(path.read_bytes().replace(b"wf-before", b"wf-latest"))
            os.utime(draft, ns=(was.st_atime_ns, was.st_mtime_ns))
            draft.replace(path)
            log.say("It grew.")
            await seen(pilot, "wf-latest", "It grew.")
            scribe.run("ours", route, scribe.evidence(route), intent="our-own")
            await seen(pilot, "our-own")


def test_a_journal_that_is_started_anew_is_followed(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    sandbox.run("delegate", "DO:say old-words", "--id", "job")
    sandbox.run("engine", "stop")
    console = terminal("watch")
    console.wait_for("  old-words")
    console.signal(signal.SIGSTOP)  # so that it never sees the home without a journal
    for file in sandbox.home.glob("journal.db*"):
        file.rename(sandbox.user / file.name)
    sandbox.run("delegate", "DO:say new-words", "--id", "job")
    console.signal(signal.SIGCONT)
    assert "old-words" not in console.wait_for("  new-words")
    sandbox.run("verify")

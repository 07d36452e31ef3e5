"""`clean` at a terminal and in the console."""

import pexpect

from tests.benchmarks.desk import Desk, furnish, script
from tests.kit.model_server import ModelServer
from tests.kit.sandbox import ROUTEDECK


def test_unapplied_work_goes_only_after_a_yes(sandbox, terminal):
    with ModelServer(script) as server:
        furnish(sandbox, server)
        name = Desk(sandbox).worktree_run()
    worktree = sandbox.home / "changes" / name / "worktree"
    (worktree / "mine.txt").write_text("by hand\n")
    assert "+by hand" in sandbox.run("diff", name).out

    outcome = sandbox.run("clean")
    assert f"{name} · 2 files" in outcome.out and "clean --yes" in outcome.err
    with pexpect.spawn(ROUTEDECK, ["clean"], env=sandbox.env) as command:
        command.expect("never applied\\?")
        command.sendline("n")
        command.expect("Freed")
    assert worktree.exists()

    console = terminal()
    console.wait_for(name)
    console.press("K")
    console.wait_for("Work that was never applied", "a with the unapplied work")
    console.press("a")
    console.wait_for("Freed")
    assert not worktree.exists()

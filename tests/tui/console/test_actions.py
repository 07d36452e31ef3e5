"""Worktrees, forks, attaching, forgetting and revoking, by keys in a real terminal."""

import re

from routedeck.core.model.records.runs import Run
from tests.kit.git import git
from tests.kit.sandbox import eventually, verdict
from tests.tui.console.scene import delegate


def confirm(console, key, verb):
    console.wait_for(f"{key} {verb}")
    console.press(key)
    console.wait_for(f"y {verb}")
    console.press("y")
    console.wait_for_gone("esc close")


def test_a_worktree_is_checked_reviewed_applied_undone_and_forgotten(sandbox, terminal):
    sandbox.add_stand_in("author", "north", "--script=DO:write made.txt marker-of-the-work")
    sandbox.add_stand_in("judge", "south", "--script=DO:quiet-run cat $HOME/verdict")
    (sandbox.user / "verdict").write_text(verdict("verified"))
    git(sandbox, "init", "-q")
    made = sandbox.project / "made.txt"
    console = terminal()
    console.wait_for("Found 2 routes")
    console.type("dMake it.\t")
    console.press("left", "left", "ctrl+o", *"make", "tab", "right", *["tab"] * 4, "right", "tab")
    console.type("test -f made.txt\r")
    console.wait_for("done, verified, checks pass, to land", "+marker-of-the-work")
    assert not made.exists()

    console.press("3")
    console.wait_for("✓ verified", "✓ passed  test -f made.txt")
    console.type("Discard? Why, yes\r")
    console.wait_for("y discard")
    console.press("escape")
    confirm(console, "A", "apply")
    console.wait_for_gone("to land")
    assert made.read_text() == "marker-of-the-work"
    confirm(console, "U", "undo")
    assert not made.exists()
    console.wait_for("verified, stale")

    console.press("2", "g")
    confirm(console, "F", "forget")
    console.wait_for("Its text was forgotten.", "forgotten, verified")
    assert "marker-of" not in console.text
    assert b"Make it." not in sandbox.stored_bytes()

    delegate(sandbox, "spare", "Again.", "full", worktree=True)
    console.wait_for("done, to land")
    console.press("g")
    confirm(console, "D", "discard")
    console.wait_for("discarded")
    assert not made.exists()


def test_a_role_a_fork_an_attach_and_a_revocation(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    interface = sandbox.bin / "agent"
    backend = sandbox.config["backends"]["one"]
    own_screen = 'case "$*" in *--open*) echo "stand-in screen"; read said; exit 0;; esac'
    interface.write_text(f'#!/bin/sh\n{own_screen}\nexec {" ".join(backend["command"])} "$@"\n')
    interface.chmod(0o755)
    backend["command"] = [str(interface)]
    backend["modes"]["readonly"] = {"attach_args": ["--open={session}"]}
    sandbox.save()
    console = terminal()
    console.wait_for("Found 1 route")
    console.type("dA heron.\x0flook\t\t")
    console.press(*["right"] * 8)
    console.wait_for("● debug", "● asks first", "It asks you before each edit")
    console.press("left", "left", "left")
    console.wait_for("● general", "● read-only")
    console.press("enter")
    console.wait_for(
        "✓ look", "See the task through", "kept open · 1 turn", "no file changed", "t attach"
    )

    console.type("t\r")
    console.wait_for("stand-in screen")
    (run,) = sandbox.json("runs")
    assert run["session"] == "attached"
    console.press("enter")
    console.wait_for("Children", "Routes", "not open · 1 turn", re.compile(r"unobserved .* to 2"))

    console.type("fDO:write bird.txt heron\twrite\t")
    console.press("left", "enter")
    console.wait_for("✓ └ write")
    (fork,) = sandbox.context().views.local.journal.select(Run, "id != ?", [run["id"]])
    assert (fork.forked_from, fork.scope.permission) == (run["id"], "full")

    console.type("aAda Byron\tRead the terms of the contract.\r")
    console.wait_for(re.compile("✓ one .* attested"))
    console.wait_for_gone("Attest a route")
    console.press("1")
    confirm(console, "R", "revoke")
    eventually(lambda: "attested" not in console.text)
    assert sandbox.json("routes")[0]["attested_by"] is None

import contextlib
import re
import signal
import subprocess
import time

import psutil
import pytest

from tests.kit.sandbox import eventually


def left_behind(sandbox):
    """Files, and processes that were given the demo's folder."""
    scratch, processes = sandbox.folder / "tmp", []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if str(scratch) in " ".join([*process.cmdline(), process.environ().get("HOME", "")]):
                processes.append(process.cmdline())
    return [*scratch.iterdir(), *sandbox.user.iterdir(), *sandbox.project.iterdir(), *processes]


def check_gone(sandbox, demo):
    assert demo.wait_for_exit() == 0
    assert b"Traceback" not in demo.raw
    eventually(lambda: not left_behind(sandbox), 5)


def git(sandbox, *arguments):
    (shop,) = (sandbox.folder / "tmp").glob("routedeck-demo-*/shop")
    return subprocess.check_output(["git", *arguments], cwd=shop, env=sandbox.env, text=True)


def users_git_settings(folder):
    """Variables under which a commit has another author, or fails, or leaves a file `ran`."""
    (hooks := folder / "git" / "hooks").mkdir(parents=True)
    for name in ("pre-commit", "post-checkout", "reference-transaction", "sign"):
        (hooks / name).write_text(f"#!/bin/sh\n: > {folder}/ran\nexit 1\n")
        (hooks / name).chmod(0o755)
    (config := folder / "git" / "config").write_text(
        f"[core]\nhooksPath={hooks}\n[commit]\ngpgSign=true\n[gpg]\nprogram={hooks}/sign\n"
    )
    return {
        "XDG_CONFIG_HOME": str(folder),
        "GIT_CONFIG_GLOBAL": str(config),
        "GIT_CONFIG_SYSTEM": str(config),
        "GIT_TEMPLATE_DIR": str(folder / "git"),
        "GIT_DIR": str(folder / "ran"),
        "GIT_AUTHOR_NAME": "Ada",
        "GIT_COMMITTER_NAME": "Ada",
    }


def check_story(sandbox, demo):
    """Each caption stands over a screen that shows what it says."""
    frames = [lines for lines in demo.frames() if lines[1].strip()]
    assert all("scripted stand-ins" in lines[0] for lines in frames)
    commit = git(sandbox, "rev-parse", "--short=7", "main").strip()
    for caption, *shown in [
        ("dune is logged out", "✗ dune", "✓ atlas", "✓ birch", "✓ cedar"),
        ("One task goes to two agents", "─ rounding-1 ─", "─ rounding-2 ─"),
        ("birch has broken a test", "FAIL test_many_cheap_items"),
        ("finds a bug", r"\+ 50\) // 100.*\n.*cedar +A discount over 100"),
        ("added a guard", r"\+ +if not 0 <= discount <= 100"),
        ("atlas wins", "✓.* atlas.*✗ birch"),
        ("Landing commits", "─ Land "),
        (f"as commit {commit}", "landed"),
        ("next task", "Replace MD5.* atlas"),
        ("used up its quota", "! atlas", "Replace MD5.* birch"),
        ("Your turn: ", "Replace MD5.* birch +verified"),
    ]:
        screens = ["\n".join(lines) for lines in frames if caption in lines[1]]
        assert screens, caption
        assert any(all(re.search(one, screen) for one in shown) for screen in screens), screens[-1]


def test_the_tour_tells_its_story_apart_from_the_users_git(sandbox, terminal, tmp_path):
    demo = terminal("demo", "--pace", "0", env=users_git_settings(tmp_path), size=(110, 30))
    demo.wait_for("Your turn", seconds=90)
    check_story(sandbox, demo)
    assert git(sandbox, "log", "--format=%an %cn %s").splitlines() == [
        "demo demo Round cart totals to the nearest cent",
        "demo demo Open the shop",
    ]
    assert "raise ValueError" in git(sandbox, "show", "main:cart.py")
    assert not git(sandbox, "status", "--porcelain")
    assert not (tmp_path / "ran").exists()
    assert not re.search(rb"\x1b\](9|99|777);", demo.raw), "a desktop notification"
    demo.press("q")
    check_gone(sandbox, demo)


@pytest.mark.long
def test_it_takes_about_a_minute_and_leaves_a_change_to_land(sandbox, terminal):
    started, demo = time.monotonic(), terminal("demo", size=(110, 30))
    demo.wait_for("Your turn", seconds=120)
    assert time.monotonic() - started > 45
    check_story(sandbox, demo)
    demo.press("L")
    demo.wait_for("scripted stand-ins", "Land passwords")
    demo.press("enter")
    eventually(lambda: "scrypt" in git(sandbox, "show", "main:auth.py"), 30)


@pytest.mark.long
@pytest.mark.parametrize("moment", ["Each agent must", "finds a bug"])
def test_after_a_key_the_race_ends_unguided_and_nothing_lands(sandbox, terminal, moment):
    demo = terminal("demo", "--pace", "0.5")
    demo.wait_for(moment, seconds=90)
    demo.press("escape")
    demo.wait_for("Your turn. ", "partial ▸ verified", "[1] Routes", seconds=90)
    demo.sent_during(5)
    demo.wait_for("Your turn. ", "[1] Routes")
    assert git(sandbox, "rev-list", "--count", "main") == "1\n"


@pytest.mark.long
def test_if_one_attempt_fails_the_tour_says_that_it_stops(sandbox, terminal):
    demo = terminal("demo")
    demo.wait_for("I will start", seconds=90)
    (worktree,) = (sandbox.folder / "tmp").glob("*/.routedeck/changes/rounding-2/worktree")
    for process in psutil.process_iter(["cwd"]):
        if process.info["cwd"] == str(worktree.resolve()):
            process.kill()
    demo.wait_for("Your turn. ", "The tour has stopped", seconds=60)


def test_a_key_stops_the_tour_and_has_its_own_effect(sandbox, terminal):
    demo = terminal("demo")
    demo.wait_for("any key takes over")
    demo.press("?")
    demo.wait_for("scripted stand-ins", "Your turn. ", "esc close")
    demo.press("escape", "q")
    check_gone(sandbox, demo)


def test_without_git_it_says_so(sandbox, terminal):
    (sandbox.bin / "git").unlink()
    demo = terminal("demo")
    assert demo.wait_for_exit() == 3
    assert "git is not on PATH" in demo.text
    assert not left_behind(sandbox)


def test_a_pace_out_of_range_is_refused(terminal):
    demo = terminal("demo", "--pace", "nan")
    assert demo.wait_for_exit() == 2
    assert "from 0 to 10" in demo.text


@pytest.mark.parametrize(
    ("number", "moment"),
    [
        (signal.SIGHUP, "probing"),
        pytest.param(signal.SIGTERM, "birch has broken a test", marks=pytest.mark.long),
    ],
)
def test_a_signal_leaves_nothing_behind(sandbox, terminal, number, moment):
    demo = terminal("demo")
    demo.wait_for(moment, seconds=90)
    demo.signal(number)
    check_gone(sandbox, demo)


@pytest.mark.long
def test_nor_does_leaving_at_the_first_frame(sandbox, terminal):
    demo = terminal("demo")
    demo.wait_for("Routes")
    demo.press("q")
    check_gone(sandbox, demo)


def test_nor_does_a_signal_before_it(sandbox, terminal):
    demo = terminal("demo")
    eventually(lambda: any((sandbox.folder / "tmp").glob("routedeck-demo-*")))
    demo.signal(signal.SIGTERM)
    check_gone(sandbox, demo)

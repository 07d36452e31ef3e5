"""The keys from a task to a commit, and what the delegate dialog remembers."""

import re

import pytest

from routedeck.tui.console.dialogs.delegate.last_choices import (
    Choices,
    last_choices,
    remember_choices,
)
from routedeck.tui.console.operator_app import OperatorConsole
from tests.kit.git import git
from tests.kit.sandbox import verdict
from tests.tui.console import scene


def test_three_keys_make_a_checked_change_and_two_land_it(sandbox, terminal):
    sandbox.add_stand_in("author", "north")
    sandbox.add_stand_in("judge", "south", "--script=DO:quiet-run cat verdict")
    (sandbox.user / ".gitconfig").write_text("[user]\nname=T\nemail=t@t\n")
    (sandbox.project / "verdict").write_text(verdict("verified"))
    (sandbox.project / "Makefile").write_text("test:\n")
    (make := sandbox.bin / "make").write_text("#!/bin/sh\ntest -f one\n")
    make.chmod(0o755)
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        git(sandbox, *words)
    console = terminal(env={"ROUTEDECK_PASTE": ""})
    console.wait_for("Found 2 routes")

    # The second time, the choices are remembered.
    for name, further in (("one", ["ctrl+t"]), ("two", [])):
        console.press("d")
        console.wait_for("What should the agent do?")
        console.type(f"\x1b[200~DO:write {name} text\x1b[201~")
        console.press(*further)
        screen = console.wait_for("● may edit", "in a worktree · reviewed", "check: make test")
        assert "Route " not in screen.partition("Delegate")[2]
        console.press("enter")
        console.wait_for("verified, checks pass, to land", "L land", seconds=90)
        assert not (sandbox.project / name).exists()
        console.press("L")
        console.wait_for("One commit goes on")
        console.press("enter")
        console.wait_for(re.compile(f"write {name} .*landed"), "q quit", seconds=90)
        assert git(sandbox, "show", "--format=", "--name-only").split() == [name]


@pytest.fixture
def console(sandbox):
    scene.configure(sandbox)
    for name in "ab":
        (sandbox.user / name).mkdir()
    return OperatorConsole(sandbox.context(), sandbox.user / "a")


def remember(console, project, host=None, **choices):
    folder = str(console.folder.parent / project)
    remember_choices(console.context.home, host, folder, Choices(**choices))


async def test_choices_stay_with_their_project(console):
    remember(console, "a", permission="full", worktree=False, check="true", route="birch")
    remember(console, "b", data_class="confidential", route="no-longer-there")
    remember(console, "b", "another-host", permission="full")
    async with console.run_test(size=(100, 30)) as pilot:
        await pilot.press("d")
        await scene.seen(pilot, "● full", "without asking", "in your files", "route birch")
        # Chosen by hand, too, they do not follow to the next project.
        await pilot.press("tab", "left", "right", "ctrl+o", *["tab"] * 4, "right")
        await pilot.press("ctrl+o", "shift+tab", "end", "backspace", "b")
        asked = console.screen.request()
        assert (asked.scope.permission, asked.task.data_class) == ("readonly", "confidential")
        assert (asked.checks, asked.worktree, asked.pin.route) == (None, None, None)


async def test_a_question_takes_no_writers_choices_and_a_secret_is_not_kept(console):
    remember(console, "a", permission="edit", worktree=True, review=True, check="true")
    home, folder = console.context.home, str(console.folder)
    async with console.run_test(size=(100, 30)) as pilot:
        await pilot.press("d", "tab", "left", "left")
        dialog = console.screen
        asked = dialog.request()
        assert (asked.review, asked.checks, asked.worktree) == (None, None, None)
        await pilot.press("right", "ctrl+o", *["tab"] * 6)
        console.focused.value = "DB_PASSWORD=h7Kq2mZx9Lw4 make test"
        dialog.work()
        dialog.cancelled = True
        dialog.accepted({"id": "run"})
    assert last_choices(home, None, folder) == Choices(permission="ask", worktree=True, review=True)
    next((home.folder / "choices").iterdir()).write_text('{"permission": "root"}')
    assert last_choices(home, None, folder) == Choices()


async def test_an_empty_pane_shows_only_when_it_is_asked_for(console):
    def shown():
        return [kind for kind, pane in console.panes.lists.items() if pane.region.area]

    async with console.run_test(size=(80, 24)) as pilot:
        await scene.seen(pilot, "Welcome")
        assert shown() == ["routes", "runs"] and console.panes.detail.size.height >= 13
        await pilot.press("tab")
        assert console.panes.detail.has_focus
        await pilot.press("4")
        await scene.seen(pilot, "No plans.")
        assert console.focused.kind == "workflows"
        await pilot.press("2")
        assert shown() == ["routes", "runs"]

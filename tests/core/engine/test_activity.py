"""What the engine makes of reports that overlap, come late, or cannot be recorded."""

import asyncio
import os
import subprocess
from pathlib import Path

import pytest

from routedeck.core.base.process_id import ProcessId
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.sessions.activity import SessionActivity


class Recording:
    """A turn in a new repository, whose session has the processes in `processes`."""

    def __init__(self, scratch):
        self.folder, self.processes = scratch / "project", {ProcessId(1, 0)}
        env = {"HOME": str(scratch), "PATH": os.defpath}
        subprocess.run(["git", "init", "-q", self.folder], check=True, env=env)
        self.workspace = ChangeTracker(scratch / "changes", env)
        self.activity = SessionActivity(lambda: set(self.processes))

    def write(self, name):
        (self.folder / name).write_text("x\n")

    async def end(self):
        """The names of the files that are the child's, and of the uncertain ones."""
        await self.activity.end_turn()
        self.workspace.end()
        changed = {Path(file).name for file in self.workspace.change().files}
        uncertain = {Path(file).name for file in self.workspace.undo().uncertain}
        return changed - uncertain, uncertain


@pytest.fixture
async def turn(tmp_path):
    turn = Recording(tmp_path)
    turn.workspace.begin(turn.folder, observed=True)
    await turn.activity.begin_turn(turn.workspace, observable=True)
    return turn


async def test_changes_are_uncertain_until_the_last_command_and_its_processes_end(turn):
    turn.write("users-first")
    await asyncio.gather(*map(turn.activity.before_command, "ab"))
    await turn.activity.ended("a")
    turn.write("during-b")
    turn.processes.add(leftover := ProcessId(2, 0))
    await turn.activity.ended("b")
    turn.write("during-leftover")
    await turn.activity.before_command("c")
    turn.processes.remove(leftover)
    await turn.activity.ended("c")
    turn.write("users-last")
    assert await turn.end() == (set(), {"during-b", "during-leftover"})


async def test_a_write_that_was_cut_short_is_the_childs(turn):
    await turn.activity.before_write("a", [turn.folder / "cut"])
    turn.write("cut")
    turn.write("users")
    assert await turn.end() == ({"cut"}, set())


async def test_a_hook_that_shows_late_makes_the_earlier_changes_uncertain_too(turn):
    turn.write("earlier")
    turn.activity.mark_unobserved()
    await turn.activity.before_command("a")
    await turn.activity.ended("a")
    turn.write("later")
    assert await turn.end() == (set(), {"earlier", "later"})
    assert not await turn.activity.is_idle()


async def test_a_write_whose_report_is_lost_is_not_taken_for_the_users(turn, monkeypatch):
    def full_disk(paths):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(turn.workspace, "wrote", full_disk)
    monkeypatch.setattr(turn.workspace, "before_write", full_disk)
    with pytest.raises(OSError, match="No space"):
        await turn.activity.before_write("a", [turn.folder / "refused"])
    turn.write("unannounced")
    turn.activity.saw_write([turn.folder / "unannounced"])
    assert await turn.end() == (set(), {"unannounced"})

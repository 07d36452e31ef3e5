"""Checks run on the bytes that land, and edits that are made meanwhile are not lost."""

from pathlib import Path

import pytest

from routedeck.core.model import requests
from routedeck.core.model.records.base import Origin
from routedeck.core.model.records.runs import Scope
from routedeck.core.views.views import Views
from tests.core.changes.repos import write
from tests.kit.sandbox import until


def set_up_with(project, command):
    project.configure(projects={str(project.project): {"setup": [command]}})


@pytest.mark.parametrize("worktree", [True, False])
async def test_what_setup_does_to_tracked_files_is_put_back(project, worktree):
    set_up_with(project, "echo setup > b; rm a; echo setup >> c; echo built > out.log")
    project.repo.commit({"c": "c\n"})
    check = ("test -e a && cat b c out.log >> $LOG",)
    await project.change("one", {"c": "mine\n"}, worktree=worktree, checks=check, review=True)
    assert await project.land("one") == (["one"], {})
    assert project.log.read_text().split() == ["b", "mine", "built"] * 2


async def test_no_change_passes_on_what_another_ones_check_left(project):
    write(project.project, {"old.log": "old\n"})
    builds = "cat old.log >> $LOG; echo new > old.log; touch stray; ! test -e x || touch built.log"
    await project.change("x", {"x": ""}, checks=(builds, "! test -e x -a -e new"))
    await project.change("y", {"y": ""}, checks=("! test -e new || test -e built.log",))
    project.repo.commit({"new": ""})
    project.log.write_text("")
    assert await project.land("x", "y") == ([], {"x": "CHECK_FAILED", "y": "CHECK_FAILED"})
    assert project.log.read_text().split()[:2] == ["old", "old"]


async def test_what_appears_or_changes_during_a_check_is_kept_and_named(project):
    write(project.project, {"notes.log": "old"})
    check = "! test -s $LOG || { : > $LOG; echo mine | tee idea notes.log new.log; }"
    project.log.write_text("now")
    await project.change("one", {"c": ""}, checks=(check,))
    kept = project.home.changes_folder("one") / "kept"
    assert (kept / "idea").read_text() == "mine\n"
    assert str(kept / "idea") in project.journal.texts("one", "note")[-1]
    await project.land("one")
    files = {
        Path(path).name: Path(path).read_text() for path in project.result["landed"][0]["kept"]
    }
    assert files == {"notes.log": "mine\n", "new.log": "mine\n"}


async def test_edits_made_while_setup_awaits_approval_join_the_diff(project):
    set_up_with(project, "touch out.log")
    project.configure(mcp={"permission": "edit"})
    origin = Origin(client="editor", connection="1", folder=str(project.project))
    scope = Scope(cwd=str(project.project), permission="edit")
    project.next_turns["one"] = [{"c": ""}]
    delegate = requests.Delegate(id="one", prompt="Do one", scope=scope, worktree=True)
    await project.request(delegate, origin=origin)
    await until(lambda: Views(project.home).requests())
    write(Path(project.run("one").worktree), {"b": "mine\n", "d": "mine\n"})
    await project.request(requests.Answer(id=Views(project.home).requests()[0].id, allow=True))
    await project.request(requests.Wait(id="one"))
    assert [Path(file).name for file in project.run("one").files] == ["b", "c", "d"]


async def test_an_edit_during_the_checks_makes_a_verdict_on_commits_stale(project):
    project.repo.commit({"b": "committed\n"})
    terms = requests.ReviewTerms(id="rev", checks=("echo edited > $(dirname $LOG)/repo/b",))
    cwd = str(project.project)
    await project.request(requests.ReviewChanges(cwd=cwd, revisions="HEAD", terms=terms))
    await project.request(requests.Wait(id="rev"))
    assert (project.row("rev").stop, project.row("rev").stale) == ("VERIFIED", True)

"""What lands, what goes back to its author, and what is held back."""

import asyncio

import pytest

from routedeck.core.base.errors import Refusal
from routedeck.core.changes.landing import rebase
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.model import requests
from routedeck.core.model.records.base import Origin
from routedeck.core.model.records.decisions import LandTerms
from routedeck.core.views.views import Views
from tests.core.changes.repos import LINES, edited
from tests.kit.sandbox import until

NOT_BOTH = "! test -e x -a -e y"


async def test_runs_become_one_commit_each_and_are_checked_together(project):
    check = ("echo ran >> $LOG",)
    await project.change("one", {"a": edited(1), "b": None}, checks=check, review=True)
    await project.change("two", {"a": edited(20), "new/c": "c"}, checks=check)
    project.log.write_text("")
    landed = await project.land("one", "two", messages={"two": "Add c\n\nFixes: #1"})
    assert landed == (["one", "two"], {})
    assert project.log.read_text() == "ran\n"
    assert " ".join(project.git("log", "-2", "--format=%an: %B", "--name-status").split()) == (
        "Test: Add c Fixes: #1 Authored-by: a (anthropic) Verdict: not reviewed M a A new/c "
        "Test: Do one Authored-by: a (anthropic) Reviewed-by: b (openai) Verdict: verified M a D b"
    )
    assert (project.repo.read("a"), project.status()) == (edited(1, 20), [])
    row = project.row("one")
    assert (row.fate, row.branch, row.review_state) == ("landed", "main", "verified")
    assert (row.commit, row.worktree) == (project.git("rev-parse", "HEAD~").strip(), None)
    assert row.actions == ("fork",)
    with pytest.raises(Refusal, match="has landed on main"):
        await project.request(requests.Dispose(id="one", how="undo"))


async def test_two_changes_that_pass_alone_and_fail_together_never_both_land(project):
    await project.change("x", {"x": ""}, checks=(NOT_BOTH,))
    await project.change("y", {"y": ""})
    await project.change("z", {"z": ""})
    assert await project.land("x", "y", "z", force=True) == (["x", "z"], {"y": "CHECK_FAILED"})
    assert project.subjects() == ["Do z", "Do x", "Start"]
    assert sum(NOT_BOTH in prompt for prompt in project.prompts()) == 1
    assert "failed with status 1 on main" in project.row("y").held_back.message


async def test_nor_do_they_when_they_are_landed_apart(project):
    await project.change("old", {"old": ""}, checks=("test -e old",))
    await project.change("x", {"x": ""}, checks=(NOT_BOTH,))
    await project.change("y", {"y": ""})
    await project.land("old")
    project.repo.commit({"old": None}, "Make its check obsolete")
    assert await project.land("x") == (["x"], {})
    for _ in range(2):
        assert await project.land("y") == ([], {"y": "CHECK_FAILED"})
    assert not (project.project / "y").exists()


async def test_nor_when_one_landed_from_another_git_worktree(project, tmp_path):
    project.git("worktree", "add", "-qb", "side", str(tmp_path / "side"))
    await project.change("y", {"y": ""})
    project.project = tmp_path / "side"
    await project.change("x", {"x": ""}, checks=(NOT_BOTH,))
    assert await project.land("x", onto="main") == (["x"], {})
    assert await project.land("y") == ([], {"y": "CHECK_FAILED"})


async def test_a_conflict_goes_back_to_the_author_and_what_it_changes_is_reviewed(project):
    def resolve(folder):
        assert "<<<<<<< " in (folder / "a").read_text() and (folder / "c").exists()
        return {"a": LINES.replace("line 5\n", "both\n")}

    await project.change("one", {"a": edited(5), "c": "c"})
    await project.change("two", {"a": LINES.replace("line 5\n", "two\n"), "d": "d"}, resolve)
    assert await project.land("one", "two") == (["one", "two"], {})
    (reviewed,) = project.prompts("review")
    assert "-edit 5\n+both" in reviewed and "b/c" not in reviewed
    assert project.git("show", "--format=", "--name-only").split() == ["a", "d"]
    assert "Verdict: verified" in project.git("log", "-1")
    assert ("both" in project.repo.read("a"), project.status()) == (True, [])


async def test_conflict_markers_never_land(project):
    await project.change("two", {"a": LINES.replace("line 5\n", "two\n")})
    project.repo.commit({"a": LINES.replace("line 5", "on the branch")})
    assert await project.land("two", force=True) == ([], {"two": "CONFLICT"})
    assert "markers are left in a" in project.row("two").held_back.message


async def test_a_rebase_that_was_cut_off_loses_nothing(project, monkeypatch):
    await project.change("one", {"a": edited(1), "c": "c"})
    project.repo.commit({"a": LINES + "more\n", "d": "d"})
    tracker = ChangeTracker(project.home.changes_folder("one"), project.env)
    with monkeypatch.context() as patched, pytest.raises(TypeError):
        patched.setattr(rebase, "merge_onto", None)
        tracker.rebase(project.git("rev-parse", "HEAD").strip())
    assert not (tracker.worktree / "c").exists()
    await project.request(requests.Dispose(id="one", how="apply"))
    assert (project.status(), project.repo.read("a")) == ([" M a", "?? c"], edited(1) + "more\n")


async def test_work_that_is_not_verified_needs_force_and_says_so(project):
    project.declared = "failed"
    await project.change("bad", {"c": ""}, review=True)
    assert await project.land("bad") == ([], {"bad": "NOT_VERIFIED"})
    assert project.row("bad").held_back is None
    assert await project.land("bad", force=True) == (["bad"], {})
    assert "Verdict: not verified" in project.git("log", "-1")


async def test_a_branch_that_moves_during_the_checks_is_built_on(project):
    moves = "git -C $(dirname $LOG)/repo commit -q --allow-empty -m Meanwhile"
    await project.change("one", {"c": ""}, checks=(f"! test -s $LOG || {{ : >$LOG; {moves}; }}",))
    project.log.write_text("now")
    assert await project.land("one") == (["one"], {})
    assert (project.subjects(), project.status()) == (["Do one", "Meanwhile", "Start"], [])


async def test_cancelling_a_landing_leaves_the_branch_and_the_run(project):
    await project.change("one", {"c": ""}, checks=("! test -s $LOG || { : >$LOG; sleep 60; }",))
    project.log.write_text("now")
    landing = asyncio.create_task(project.land("one"))
    await until(lambda: not project.log.read_text())
    assert project.row("one").landing
    await project.request(requests.Cancel(id="one"))
    assert (await landing, project.subjects()) == (([], {"one": "CANCELLED"}), ["Start"])
    assert "land" in project.row("one").actions


async def test_an_agents_request_waits_for_the_operator(project):
    await project.change("one", {"c": ""})
    origin = Origin(client="editor", connection="1", folder=str(project.project))
    land = requests.Land(terms=LandTerms(ids=("one",), branch="side"))
    for traits in ({"origin": origin}, {"child": "one"}):
        assert (await project.request(land, **traits))["state"] == "requested"
    (waiting,) = Views(project.home).requests()
    assert "routedeck land --branch side one" in waiting.detail
    assert project.git("branch").split() == ["*", "main"]
    await project.request(requests.Answer(id=waiting.id, allow=True))
    await project.request(requests.Wait(id="one"))
    assert (project.subjects("side"), Views(project.home).requests()) == (["Do one", "Start"], [])

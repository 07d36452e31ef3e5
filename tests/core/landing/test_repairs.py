"""Work without a worktree of its author's is repaired in a copy, and `--force` hides no failure."""

import asyncio
import re
from pathlib import Path

import pytest

from routedeck.core.changes.landing.stage import Stage
from routedeck.core.engine.jobs.landing import author
from routedeck.core.model import requests
from routedeck.core.model.records.decisions import LandTerms
from tests.core.changes.repos import LINES, edited, on_disk, write
from tests.core.plans.specs import plan, stage
from tests.kit.sandbox import until

BOTH = LINES.replace("line 5\n", "both\n")
GLUED = "! test -e x -a -e y || test -e glue"


async def in_the_users_files(project, how, *turns, **options):
    await project.change("one", *turns, worktree=how == "applied", **options)
    if how == "applied":
        await project.request(requests.Dispose(id="one", how="apply"))


def commit_only(project, files):
    write(project.project, files)
    project.git("add", *files)
    project.git("commit", "-qm", "Theirs")


@pytest.mark.parametrize("how", ["in place", pytest.param("applied", marks=pytest.mark.long)])
async def test_a_failing_check_is_fixed_in_a_copy_and_reviewed(project, how):
    def repair(folder):
        assert on_disk(project.project) == before and (folder / "y").exists()
        return {"glue": "", "a": edited(1, 2), "extra": None}

    await in_the_users_files(project, how, {"x": "", "a": edited(1), "extra": ""}, checks=(GLUED,))
    commit_only(project, {"y": ""})
    write(project.project, {"a": edited(1, 20)})
    before, project.next_turns["one-repair"] = on_disk(project.project), [repair]
    assert await project.land("one") == (["one"], {})
    assert project.run("one-repair").forked_from == "one"
    assert "+edit 2" in project.prompts("review")[0]
    assert project.git("show", "--format=%s", "--name-only") == "Do one\n\na\nglue\nx\n"
    assert (project.repo.read("a"), project.status()) == (edited(1, 2, 20), [" M a"])
    assert project.row("one").commit == project.row("one-repair").commit
    assert project.row("one").fate == project.row("one-repair").fate == "landed"


async def test_a_conflict_with_another_branch_leaves_the_users_files_alone(project):
    def resolve(folder):
        assert "<<<<<<< " in (folder / "a").read_text()
        return {"a": BOTH}

    project.git("checkout", "-qb", "other")
    project.repo.commit({"a": LINES.replace("line 5", "on the branch")})
    project.git("checkout", "-q", "main")
    await in_the_users_files(project, "in place", {"a": edited(5)})
    before, project.next_turns["one-repair"] = on_disk(project.project), [resolve]
    assert await project.land("one", onto="other") == (["one"], {})
    assert (project.git("show", "other:a"), on_disk(project.project)) == (BOTH, before)
    assert project.result["landed"][0]["still_in_files"]


@pytest.mark.parametrize("name", ["one", pytest.param("one-repair", marks=pytest.mark.long)])
async def test_a_repair_that_was_held_back_lands_later_by_either_id(project, name):
    await in_the_users_files(project, "in place", {"x": ""}, checks=(GLUED,))
    commit_only(project, {"y": ""})
    project.declared, project.next_turns["one-repair"] = "failed", [{"glue": ""}]
    assert await project.land("one") == ([], {"one": "NOT_VERIFIED"})
    assert (project.status(), project.row("one").landing) == (["?? x"], False)
    assert "one-repair" in project.row("one").held_back.message
    assert await project.land(name, "one", force=True) == ([name], {})
    assert (project.subjects()[0], project.status()) == ("Do one", [])
    assert project.row("one").fate == "landed" and (project.project / "glue").exists()


async def test_force_does_not_cover_a_fix_whose_review_fails(project):
    await project.change("one", {"a": edited(5)}, {"a": BOTH})
    project.repo.commit({"a": LINES.replace("line 5", "on the branch")})
    project.declared = "failed"
    assert await project.land("one", force=True) == ([], {"one": "NOT_VERIFIED"})
    assert await project.land("one", force=True) == (["one"], {})


async def test_force_runs_a_failed_check_again_and_never_waives_it(project):
    await project.change("one", {"c": ""}, checks=("test -s $LOG",))
    assert await project.land("one", force=True) == ([], {"one": "CHECK_FAILED"})
    project.log.write_text("It was the network.")
    assert await project.land("one", force=True) == (["one"], {})


async def run_plan(project, *stages):
    """Each stage writes the file of its name."""

    def answer(asked):
        if asked.run.merges_into:
            name = re.search(r"Do (\w)\.", asked.prompt)[1]
            project.next_turns[asked.run.thread_id] = [{name: f"{name} of the plan\n"}]
        project._answer(asked)

    project.on_asked = answer
    name = (await project.request(requests.CreatePlan(spec=plan(*stages))))["id"]
    terms = {"cwd": str(project.project), "permission": "edit", "worktree": True}
    await project.request(requests.RunPlan(id=name, **terms))
    await project.request(requests.Wait(id=name))
    return name


async def test_a_plans_conflict_goes_to_the_stage_that_wrote_the_file(project):
    name = await run_plan(project, stage("b"), stage("c", "b"))
    project.repo.commit({"b": "theirs\n"})
    project.next_turns[f"{name}-repair"] = [{"b": "both\n"}]
    assert await project.land(name) == ([name], {})
    source = project.run(project.run(f"{name}-repair").forked_from)
    assert [Path(file).name for file in source.files] == ["b"]
    assert (project.repo.read("b"), project.repo.read("c")) == ("both\n", "c of the plan\n")
    assert ("Verdict: verified" in project.git("log", "-1"), project.status()) == (True, [])
    assert not list(project.home.changes_folder("").glob("*/worktree"))


@pytest.mark.parametrize(
    ("reviewed", "by_hand", "verdict"),
    [
        (True, {}, "verified"),
        pytest.param(False, {}, "partly reviewed", marks=pytest.mark.long),
        pytest.param(True, {"e": ""}, "partly reviewed", marks=pytest.mark.long),
    ],
)
async def test_a_plans_commit_has_the_verdict_of_its_stages(project, reviewed, by_hand, verdict):
    name = await run_plan(project, stage("c", review=True), stage("d", review=reviewed))
    write(Path(project.run(project.journal.changes_named(name)).worktree), by_hand)
    assert await project.land(name) == ([name], {})
    assert f"Reviewed-by: b (openai)\nVerdict: {verdict}\n" in project.git(
        "log", "-1", "--format=%B"
    )


@pytest.mark.long
async def test_a_repair_that_cannot_be_set_up_leaves_no_worktree(project):
    await in_the_users_files(project, "in place", {"x": ""}, checks=(GLUED,))
    commit_only(project, {"y": ""})
    project.configure(projects={str(project.project): {"setup": ["! pwd | grep -e one-repair"]}})
    assert await project.land("one") == ([], {"one": "CHECK_FAILED"})
    assert "The setup" in project.row("one").held_back.message
    assert (project.run("one-repair").fate, project.status()) == ("discarded", ["?? x"])


async def test_the_next_engine_removes_a_repair_that_was_being_set_up(project, monkeypatch):
    await in_the_users_files(project, "in place", {"x": ""}, checks=(GLUED,))
    commit_only(project, {"y": ""})
    setup = '! pwd | grep -e one-repair || { echo began > "$LOG"; sleep 60; }'
    project.configure(projects={str(project.project): {"setup": [setup]}})
    landing = asyncio.create_task(project.request(requests.Land(terms=LandTerms(ids=("one",)))))
    await until(project.log.read_text, 20)
    with monkeypatch.context() as killed:  # A killed engine tidies nothing up.
        killed.setattr(author, "_discard", lambda *_: asyncio.sleep(0))
        killed.setattr(Stage, "release", lambda _: None)
        await project.__aexit__()
    await project.__aenter__()
    await landing
    repair = project.run("one-repair")
    assert (repair.state, repair.fate) == ("NOT_STARTED", "discarded")
    assert not Path(repair.worktree).exists()


async def test_a_repair_whose_landing_was_cut_off_needs_its_review(project):
    await in_the_users_files(project, "in place", {"x": ""}, checks=(GLUED,), review=True)
    commit_only(project, {"y": ""})
    project.on_asked = lambda asked: None
    landing = asyncio.create_task(project.land("one"))
    await until(lambda: project.waiting, 20)
    await project.restart()
    await landing
    project.on_asked, project.next_turns["one-repair"] = project._answer, [{"glue": ""}]
    await project.request(requests.Send(id="one-repair", prompt="Finish it."))
    await project.request(requests.Wait(id="one-repair"))
    assert await project.land("one") == ([], {"one": "NOT_VERIFIED"})

"""Plans that write: worktrees, merges and checks, with a real engine, git and shell."""

import random
import re
import time
from pathlib import Path

import pytest

from routedeck.core.model.records.base import Origin
from routedeck.core.model.requests import (
    Answer,
    Cancel,
    Clean,
    CreatePlan,
    DecideStage,
    Dispose,
    Forget,
    Send,
    Status,
)
from tests.core.plans.specs import plan, stage
from tests.kit.git import git
from tests.kit.model_server import Call, Gate, Reply
from tests.kit.problems import reason_of
from tests.kit.sandbox import eventually

WRITE = {"permission": "edit", "worktree": True}
NOT_BOTH = "! (test -e a.txt && test -e b.txt) || test -e glue.txt"


@pytest.fixture
def shop(desk):
    project = desk.sandbox.project
    git(desk.sandbox, "init", "-q", "-b", "main")
    (project / "cart.txt").write_text("one\ntwo\nthree\n")
    git(desk.sandbox, "add", "-A")
    git(desk.sandbox, "commit", "-qm", "Start")
    return project


def writes(gate=None, **files):
    """Reads each file, as the tools demand, and then writes it. `a="x"` is a.txt."""
    reads = [Call("read", {"path": f"{name}.txt"}) for name in files]
    calls = [Call("write", {"path": f"{n}.txt", "content": text}) for n, text in files.items()]
    steps = {0: Reply(calls=reads), len(files): Reply(calls=calls)}
    return lambda conversation: steps.get(
        len(conversation.results), Reply("Tests pass.", gate=gate)
    )


def reads(name):
    return lambda c: c.results[0] if c.results else Reply(calls=[Call("read", {"path": name})])


def worktrees(desk):
    return sorted(path.parent.name for path in (desk.sandbox.home / "changes").glob("*/worktree"))


def files_of(folder):
    return {path.stem: path.read_text() for path in Path(folder).glob("*.txt")}


def one_after_the_other(desk, first, second, *more, **terms):
    """Both start from the same files, and `a` is merged first."""
    gates = Gate(), Gate()
    desk.replies |= {"a": writes(gates[0], **first), "b": writes(gates[1], **second)}
    desk.create(plan(stage("a"), stage("b", review=terms.pop("review", False)), *more))
    desk.start(**WRITE, **terms)
    eventually(lambda: {"a", "b"} <= set(desk.started))
    gates[0].set()
    desk.until(a="done")
    gates[1].set()
    return desk.wait()


def test_writers_run_at_once_and_later_stages_see_their_merged_work(desk, shop):
    def edit_by_the_user(conversation):
        (shop / "cart.txt").write_text("mine\n")
        return writes(c="c\n")(conversation)

    desk.replies |= {"c": edit_by_the_user, "look": reads("cart.txt"), "last": reads("cart.txt")}
    later = stage("c", "a", "b"), stage("look", "c", permission="readonly"), stage("last", "look")
    first, second = {"cart": "ONE\ntwo\nthree\n"}, {"cart": "one\ntwo\nTHREE\n"}
    states = one_after_the_other(desk, first, second, *later, checks=("test -e cart.txt",))
    assert set(states.values()) == {"done"}
    assert re.search("ONE.*THREE", desk.prompts["last"], re.S)
    assert str(shop) not in desk.prompts["c"]
    assert files_of(shop) == {"cart": "mine\n"}
    assert worktrees(desk) == [desk.row.work.id]
    assert (desk.row.status, desk.row.work.check_state) == ("done", "passed")
    assert desk.stage("last").changed_files == 0

    shown = desk.sandbox.run("show", desk.name).out
    assert "checks pass" in shown and "1 file merged" in shown
    diff = desk.sandbox.run("diff", desk.name).out
    assert "+ONE" in diff and "+THREE" in diff and "mine" not in diff
    assert reason_of(desk.ask, Dispose(id=desk.stage("a").run, how="apply")) == "PART_OF_PLAN"
    assert reason_of(desk.ask, Send(id=desk.name, prompt="More.")) == "RUN_IS_CLOSED"
    assert reason_of(desk.ask, Forget(id=desk.name)) == "WORKTREE_IN_USE"
    git(desk.sandbox, "checkout", "cart.txt")
    desk.ask(Dispose(id=desk.name, how="apply"))
    assert files_of(shop) == {"cart": "ONE\ntwo\nTHREE\n", "c": "c\n"}
    assert set(desk.states.values()) == {"done"} and worktrees(desk) == []
    desk.ask(Forget(id=desk.name))
    assert not list((desk.sandbox.home / "changes").glob("wf-*"))


def test_a_conflict_goes_back_to_its_author_and_the_repair_is_reviewed(desk, shop):
    seen = []

    def repair(conversation):
        seen.extend(conversation.results[:1])
        return writes(cart="one\nA and B\nthree\n")(conversation)

    desk.replies["repair"] = repair
    first, second = {"cart": "one\nA\nthree\n"}, {"cart": "one\nB\nthree\n"}
    assert one_after_the_other(desk, first, second, review=True) == {"a": "done", "b": "done"}
    assert "<<<<<<<" in seen[0] and "cart.txt" in desk.prompts["repair"]
    assert files_of(desk.row.work.worktree) == {"cart": "one\nA and B\nthree\n"}
    assert (desk.stage("b").repairs, len(desk.stage("b").reviews)) == (1, 2)

    # `b` now builds on `a`, so a new `a` needs a new `b`.
    desk.replies |= {"a": writes(a="a\n"), "b": writes(b="b\n")}
    desk.ask(DecideStage(id=desk.name, stage="a", decision="retry"))
    assert desk.run(permission="edit") == {"a": "done", "b": "done"}
    assert files_of(desk.row.work.worktree) == files_of(shop) | {"a": "a\n", "b": "b\n"}
    assert worktrees(desk) == [desk.row.work.id]


def test_markers_that_are_left_stop_the_stage_until_they_are_mended(desk, shop):
    desk.replies["repair"] = "Resolved!"
    first, second = {"cart": "one\nA\nthree\n"}, {"cart": "one\nB\nthree\n"}
    states = one_after_the_other(desk, first, second, stage("c", "b"))
    assert states == {"a": "done", "b": "unmerged", "c": "pending"}
    assert "cart.txt" in desk.stage("b").why and not desk.row.work.ready
    assert reason_of(desk.ask, Dispose(id=desk.name, how="apply")) == "PLAN_UNFINISHED"
    assert reason_of(desk.start, permission="edit", worktree=False) == "WORKTREE_IN_USE"
    Path(desk.stage("b").worktree, "cart.txt").write_text("mended\n")
    assert set(desk.run(permission="edit").values()) == {"done"}
    assert desk.started.count("repair") == 1
    assert files_of(desk.row.work.worktree) == {"cart": "mended\n"}


@pytest.mark.parametrize("repaired", [True, False])
def test_changes_that_fail_only_together_are_never_both_merged_unrepaired(desk, shop, repaired):
    desk.replies["repair"] = writes(glue="x") if repaired else "It is fine."
    states = one_after_the_other(desk, {"a": "a"}, {"b": "b"}, checks=(NOT_BOTH,))
    assert NOT_BOTH in desk.prompts["repair"]
    assert states["b"] == ("done" if repaired else "unverified")
    assert ("b" in files_of(desk.row.work.worktree)) == desk.row.work.ready == repaired
    if repaired:
        return
    assert NOT_BOTH in desk.stage("b").why
    desk.ask(DecideStage(id=desk.name, stage="b", decision="accepted"))
    assert desk.run(permission="edit") == {"a": "done", "b": "done"}
    assert (desk.row.status, desk.row.stop) == ("failed", "INCOMPLETE")
    assert reason_of(desk.ask, Dispose(id=desk.name, how="apply")) == "CHECK_FAILED"


def test_a_removed_stage_is_taken_out_and_again_starts_from_the_users_files(desk, shop):
    desk.replies |= {"a": writes(a="a"), "b": writes(b="b")}
    desk.create(plan(stage("a"), stage("b"))).run(**WRITE)
    desk.adapt(stage("b"))
    assert desk.states == {"b": "done"} and desk.row.status == "partial"
    assert reason_of(desk.ask, Dispose(id=desk.name, how="apply")) == "PLAN_UNFINISHED"
    desk.run(permission="edit")
    assert desk.row.work.ready and files_of(desk.row.work.worktree).keys() == {"cart", "b"}

    (shop / "new.txt").write_text("new")
    desk.run(permission="edit", again=True)
    assert files_of(desk.row.work.worktree).keys() == {"cart", "b", "new"}
    assert worktrees(desk) == [desk.row.work.id]
    desk.ask(Dispose(id=desk.name, how="discard"))
    assert desk.states == {"b": "pending"} and worktrees(desk) == []
    desk.ask(Dispose(id=desk.name, how="apply"))
    assert desk.states == {"b": "done"} and "b" in files_of(shop)


@pytest.mark.parametrize("how", ["cancel", pytest.param("kill", marks=pytest.mark.long)])
def test_a_plan_that_is_cut_off_keeps_its_work_and_leaves_nothing_once_discarded(desk, shop, how):
    desk.replies |= {"a": writes(a="a"), "b": writes(Gate(), b="b")}
    desk.create(plan(stage("a"), stage("b"))).start(**WRITE)
    desk.until(a="done")
    eventually(lambda: desk.stage("b").worktree and "b" in files_of(desk.stage("b").worktree))
    assert reason_of(desk.ask, Dispose(id=desk.name, how="discard")) == "PLAN_IS_RUNNING"
    desk.ask(Cancel(id=desk.name)) if how == "cancel" else desk.sandbox.kill_engine()
    desk.ask(Clean(days=0))
    assert desk.states == {"a": "done", "b": "uncertain"} and len(worktrees(desk)) == 2
    assert reason_of(desk.ask, Dispose(id=desk.name, how="apply")) == "PLAN_UNFINISHED"
    if how == "kill":
        desk.ask(DecideStage(id=desk.name, stage="b", decision="accepted"))
        desk.run(permission="edit")
        assert desk.row.work.ready and desk.row.work.changed_files == 2
    desk.ask(Dispose(id=desk.name, how="discard"))
    assert worktrees(desk) == [] and desk.requests() == []


def test_checks_gate_a_stage_in_the_users_folder_and_its_own_word_counts_for_nothing(desk, shop):
    desk.replies["a"] = writes(a="a")
    desk.create(plan(stage("a", success="The tests pass"), stage("b", "a", permission="readonly")))
    assert reason_of(desk.start, worktree=True) == "INVALID_INPUT"
    assert reason_of(desk.start, **WRITE, checks=("no-such-program",)) == "CHECK_CANNOT_START"
    unchecked = desk.sandbox.run("plan", "run", desk.name, "--permission", "edit").err
    assert "no check ran" in unchecked and "checks pass" not in unchecked
    assert desk.stage("b").only_read
    desk.run(**WRITE)
    assert (desk.row.status, desk.row.work) == ("done", None)
    for checks in (("false",), None):
        states = desk.run(permission="edit", again=True, checks=checks)
        assert states == {"a": "unverified", "b": "pending"}
    assert reason_of(desk.ask, Dispose(id=desk.name, how="apply")) == "NO_WORKTREE"


def test_checks_of_a_plan_that_an_agent_wrote_wait_for_the_operator(desk, shop, tmp_path):
    desk.replies["a"] = writes(a="a")
    origin = Origin(client="agent", connection="1", folder=str(shop))
    agent = desk.sandbox.context().client.on_behalf_of(origin)
    desk.name = agent.request(CreatePlan(spec=plan("a")))["id"]
    desk.start(**WRITE, checks=(f"echo ran >> {tmp_path}/ran",))
    for earlier in ("", "ran\n"):
        (asked,) = eventually(desk.requests)
        assert asked.kind == "checks" and desk.row.status == "waiting"
        assert "".join(path.read_text() for path in tmp_path.glob("ran")) == earlier
        desk.ask(Answer(id=asked.id, allow=True))
    assert desk.wait() == {"a": "done"} and desk.row.work.ready


@pytest.mark.long
def test_land_takes_a_plan_only_once_it_has_finished_and_credits_its_stages(desk, shop):
    git(desk.sandbox, "config", "user.name", "maintainers")
    git(desk.sandbox, "config", "user.email", "maintainers@example.com")
    desk.replies |= {"a": writes(a="a"), "b": Reply("no", status=400)}
    desk.create(plan(stage("a", route="one"), stage("b", route="two"))).run(**WRITE)
    held = desk.sandbox.run("land", desk.name, status=1).out
    assert "not all finished" in held and "a" not in files_of(shop)
    desk.replies["b"] = writes(b="b")
    desk.run(permission="edit")
    desk.sandbox.run("land", desk.name)
    log = git(desk.sandbox, "show", "--stat")
    assert "The shop needs work" in log and "a.txt" in log and "b.txt" in log
    assert log.count("Authored-by") == 2
    assert desk.states == {"a": "done", "b": "done"} and worktrees(desk) == []


@pytest.mark.long
def test_the_console_runs_a_plan_in_a_worktree_and_applies_it(desk, shop, terminal):
    desk.replies["a"] = writes(a="Added.\n")
    desk.create(plan("a"))
    console = terminal()
    console.wait_for("not run")
    console.press("4", "l")
    console.wait_for("● read-only")
    console.press("right", "right")
    console.wait_for("No check will run")
    console.press("tab", "right", "tab")
    console.type("test -e a.txt\r")
    console.wait_for("checks pass", "1 file merged", "A apply")
    assert "a" not in files_of(shop)
    console.press("A")
    console.wait_for(f"Apply the changes of {desk.name}?", "y apply")
    console.press("y")
    eventually(lambda: "a" in files_of(shop))


@pytest.mark.long
@pytest.mark.parametrize("seed", range(12))
def test_a_kill_at_any_moment_loses_and_repeats_no_stage(desk, shop, seed):
    """A stage that was cut off is retried. The merged work must come out the same."""
    desk.replies |= {"a": writes(cart="ONE\ntwo\nthree\n"), "b": writes(cart="one\ntwo\nTHREE\n")}
    desk.replies |= {"c": writes(c="c"), "d": writes(d="d")}
    desk.create(plan(stage("a"), stage("b"), stage("c"), stage("d", "a", "b")))
    desk.start(**WRITE, checks=("test -e cart.txt",))
    eventually(lambda: {"unmerged", "done"} & set(desk.states.values()))
    time.sleep(random.Random(seed).uniform(0, 0.6))
    desk.sandbox.kill_engine()
    desk.ask(Status())
    kept = [name for name, state in desk.states.items() if state in ("done", "unmerged")]
    for name, state in desk.states.items():
        if state in ("uncertain", "unverified"):
            desk.ask(DecideStage(id=desk.name, stage=name, decision="retry"))
    assert set(desk.run(permission="edit").values()) == {"done"}
    assert all(desk.started.count(name) == 1 for name in kept)
    desk.ask(Dispose(id=desk.name, how="apply"))
    assert files_of(shop) == {"cart": "ONE\ntwo\nTHREE\n", "c": "c", "d": "d"}
    assert worktrees(desk) == []

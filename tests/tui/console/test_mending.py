"""A refusal's fix as one key, and dialogs that check and keep what is typed."""

import json
import re

import pytest

from routedeck.core.base.fixes import EDIT_CONFIG, Fix
from routedeck.tui.console.state.suggested_fix import suggest_fix
from tests.core.plans.specs import plan
from tests.kit.git import git
from tests.kit.sandbox import eventually, verdict


@pytest.mark.parametrize(
    ("fixes", "expected"),
    [
        ([EDIT_CONFIG, Fix("qualify", "a.1@high")], ("probe", "probe a.1@high")),
        (
            [Fix("qualify", "模型", {"probe": ("image",)}), Fix("attest", "b")],
            ("probe", "probe 模型"),
        ),
        ([Fix("wait", "job")], ("", "go to job")),
        ([EDIT_CONFIG], ("configure", "edit config.toml")),
        ([Fix("show", "r"), Fix("review", "job")], ("review", "review job")),
        ([Fix("init")], ("configure", "edit config.toml")),
        ([Fix("runs")], None),
        ([Fix("send")], None),
        ([Fix("edit", "scout.toml")], None),
        # The user's own text is never taken for a command.
        (
            [Fix("review", "job", {"objective": "routedeck review --commits x"})],
            ("review", "review job"),
        ),
    ],
)
def test_f5_stands_for_the_first_fix_that_the_console_can_apply(fixes, expected):
    suggested = suggest_fix(fixes)
    assert (suggested and (suggested.action, suggested.label)) == expected


def test_a_probe_keeps_the_variant_and_the_probes_of_its_fix():
    fix = Fix("qualify", "one", {"model": "a b", "probe": ("image",)})
    request = suggest_fix([fix]).probe_request()
    assert (request.routes, request.model, request.probes) == (("one",), "a b", ("image",))


def test_two_refusals_are_mended_and_the_task_is_kept(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    console = terminal()
    console.wait_for("Found 1 route")
    console.type("dDO:say kept-task")
    console.press("escape", "d", "ctrl+o", *["tab"] * 3, "right", "right", "tab", "tab", "right")
    console.press("ctrl+o", "shift+tab")
    console.type("/no/such")
    console.wait_for("DO:say kept-task", "/no/such is not an existing folder")
    console.press("ctrl+u", ".", "enter")
    console.wait_for("That did not go through", "F5 probe one")
    console.press("f5")
    console.wait_for("F5 attest one")
    console.type("\x12Ada Byron\tRead the terms of the contract.\r")
    console.wait_for("✓ one · north", "DO:say kept-task")
    console.press("enter")
    console.wait_for("  kept-task", re.compile("data class +confidential"))
    console.press("d")
    console.wait_for("What should the agent do?")


def test_a_refused_reply_comes_back_into_its_box(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    sandbox.run("delegate", "Hello.", "--intent", "chat")
    console = terminal()
    console.wait_for("✓ chat")
    console.type("sDO:say first-reply\r")
    console.wait_for("  first-reply", "2 turns")
    good = (sandbox.home / "config.toml").read_text()
    (sandbox.home / "config.toml").write_text("nonsense")
    console.type("DO:say second-reply\r")
    console.wait_for("That did not go through", "│ DO:say second-reply")
    (sandbox.home / "config.toml").write_text(good)
    console.press("enter")
    console.wait_for("  second-reply", "3 turns")


def test_files_in_and_out_and_the_engine(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    (sandbox.project / "plan.json").write_text(json.dumps(plan("look")))
    tasks = {"id": "sweep", "tasks": [{"id": "left", "prompt": "DO:say swept"}]}
    (sandbox.project / "tasks.json").write_text(json.dumps(tasks))
    console = terminal(env={"HOME": str(sandbox.folder)})  # so that no path is long enough to wrap
    console.wait_for("Found 1 route")
    console.type("Btasks.js")
    console.wait_for("tasks.js is not a file")
    console.type("on\r")
    console.wait_for("✓ sweep/left", "  swept")

    console.press("E", "home", "ctrl+k", *"plan.json", "enter")
    console.wait_for("plan.json is there already")
    console.press("ctrl+u", *"out.md", "enter")
    console.wait_for("Wrote")
    assert "swept" in (sandbox.project / "out.md").read_text()

    console.press("N", "shift+tab", "right", "tab", *"plan.json", "enter")
    console.wait_for("The shop needs work.", "l launch")
    console.press("V")
    console.wait_for("✓ Verified", sandbox.json("verify")["head"])
    console.press("escape", "Q")
    console.wait_for("y stop it")
    console.click("y stop it")
    eventually(lambda: not sandbox.context().views.local.engine_alive())


def test_a_model_writes_a_plan_and_reviews_ones_own_change(sandbox, terminal):
    sandbox.add_stand_in("one", "north", "--script=DO:quiet-run cat $HOME/reply")
    (reply := sandbox.user / "reply").write_text(json.dumps(plan("drafted-stage")))
    git(sandbox, "init", "-q")
    (sandbox.project / "mine.txt").write_text("mine")
    console = terminal()
    console.wait_for("Found 1 route")
    console.type("NAudit the shop.\r")
    console.wait_for("drafted-stage", "l launch")
    reply.write_text(verdict("verified"))
    console.type("W\r")
    console.wait_for("review of working tree", "✓ verified")


def test_a_worktree_with_stray_edits_is_discarded_only_on_a_second_yes(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    git(sandbox, "init", "-q")
    run = sandbox.json("delegate", "DO:write a.txt", "--permission", "full", "--worktree")
    (stray := sandbox.project / run["worktree"] / "stray.txt").write_text("by hand")
    console = terminal()
    console.wait_for("D discard")
    console.press("D")
    console.wait_for("y discard")
    console.press("y")
    console.wait_for("stray.txt", "y discard those edits too")
    assert stray.exists()
    console.press("y")
    eventually(lambda: not stray.exists())


def test_replies_typed_ahead_keep_their_order_and_leave_the_cursor_alone(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    for name in ("other", "chat"):
        sandbox.run("delegate", "Hello.", "--id", name, "--intent", name)
    sandbox.run("engine", "stop")
    console = terminal()
    console.wait_for("▎✓ chat")
    console.type("sfirst\rsecond\rthird\rdraft")
    console.press("escape", "j")
    prompts = "SELECT text FROM pieces WHERE run = 'chat' AND kind = 'prompt' ORDER BY id"
    eventually(lambda: sandbox.sql(prompts)[1:] == [("first",), ("second",), ("third",)])
    sandbox.until_state("chat", "COMPLETED")
    console.wait_for("✓ chat", "▎✓ other")
    console.press("k", "s")
    console.wait_for("│ draft  ")


def test_ones_own_commits_are_reviewed_again_with_the_new_ones(sandbox, terminal, model_server):
    sandbox.add_api("judge", model_server, "south")
    model_server.script = lambda c: verdict("verified" if "+the-fix" in c.prompt else "failed")

    def commit(text):
        (sandbox.project / text).write_text(text)
        git(sandbox, "add", ".")
        git(sandbox, "commit", "-m", text)

    git(sandbox, "init", "-q")
    commit("start")
    commit("the-bug")
    terms = ("--author", "north", "--data-class", "internal", "--check", "test -f the-bug")
    sandbox.run("review", "--commits", "HEAD", *terms, status=1)
    commit("the-fix")
    console = terminal()
    console.wait_for("not verified")
    console.press("3")
    console.click("F5 review your changes")
    console.wait_for("Review your own changes", "..HEAD", "check: test -f the-bug")
    console.press("enter")
    console.wait_for("✓ verified", "2 commits · 2 files", "✓ passed  test -f the-bug")
    again = sandbox.json("reviews")[0]
    assert (again["stop"], again["independent"]) == ("VERIFIED", True)
    assert sandbox.json("show", again["subject"])["data_class"] == "internal"


def test_a_review_without_a_verdict_is_tried_again_from_its_row(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    sandbox.run("delegate", "Hello.", "--id", "job", "--review", status=1)
    console = terminal()
    console.wait_for("no verdict")
    console.press("3")
    console.click("F5 review job")
    console.wait_for("Review Hello.", "Written by one")

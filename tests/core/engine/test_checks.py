"""A writer's checks and setup, and what `apply` makes of checks and verdicts."""

from itertools import product
from pathlib import Path
from typing import get_args

import pytest
from msgspec.structs import replace

from routedeck.bridges.mcp import results
from routedeck.core.engine.handlers.recovery import recover_lost_work
from routedeck.core.engine.runs.shell_commands import Place, why_cannot_start
from routedeck.core.model import requests
from routedeck.core.model.check_states import CheckState, ReviewState
from routedeck.core.model.records.base import Origin
from routedeck.core.model.records.runs import Run, Scope
from routedeck.core.model.requests import Answer, Cancel, Dispose, ReviewTerms, Send, StartReview
from routedeck.core.rules.readiness import why_not_ready
from routedeck.tui.display.changes import about_changes
from routedeck.tui.display.readiness import row_mark
from routedeck.tui.display.tables import COLUMNS, activity
from tests.kit.problems import problem
from tests.kit.sandbox import is_running, until

GOOD = 'echo ran >> "$LOG"; echo "it is $(cat price)"; grep -q good price'
SLOW = 'grep -q good price || { echo $$ >> "$LOG"; sleep 60; }'
APPLY = Dispose(id="job", how="apply")


def listed(row):
    return row_mark(row).text + " " + "".join(part.text for part in activity(row))


async def test_checks_run_after_each_turn_and_failed_work_is_not_applied(shop):
    await shop.delegate("job", "edit", worktree=True, checks=(GOOD,))
    await shop.write("bad")
    row = await shop.ended("job")
    assert listed(row) == "✗ done, check failed"
    assert "apply" not in "".join(part.text for line in about_changes(row) for part in line.body)
    assert "a check failed" in results.delegation(shop.run("job"), row)["not_ready"]
    assert (await problem(shop.request(APPLY))).reason == "CHECK_FAILED"
    first_content = shop.run("job").checked_content

    await shop.request(Send(id="job", prompt="Fix it."))
    assert "it is bad" in (await shop.write("good")).prompt
    assert listed(await shop.ended("job")) == "✓ done, checks pass, to land"
    assert shop.run("job").checked_content not in (None, first_content)

    await shop.request(StartReview(id="rev", subject="job"))
    assert listed(shop.row("job")) == "● done, under review, checks pass"
    await shop.declare("verified")
    await shop.ended("rev")
    assert listed(shop.row("job")) == "✓ done, verified, checks pass, to land"
    assert shop.logged == ["ran", "ran"], "the review repeats no check on the same content"

    await shop.request(Send(id="job", prompt="More."))
    await shop.write("good, but unreviewed")
    assert listed(await shop.ended("job")) == "◑ done, verdict stale, checks pass"
    assert row_mark(shop.row("rev")).text == "◑"
    assert (await problem(shop.request(APPLY))).reason == "REVIEW_STALE"
    assert (shop.project / "price").read_text() == "old"
    await shop.request(Dispose(id="job", how="apply", force=True))
    await shop.request(Dispose(id="job", how="undo"))
    assert (shop.project / "price").read_text() == "old"
    await shop.request(APPLY)
    assert (shop.project / "price").read_text() == "good, but unreviewed"


async def test_a_review_and_its_revision_run_each_check_once(shop):
    await shop.delegate("job", "edit", checks=(GOOD,), review=ReviewTerms(id="rev"))
    await shop.write("bad")
    await shop.declare("verified")
    assert "it is bad" in (await shop.write("good")).prompt
    await shop.declare("verified")
    assert (await shop.ended("rev")).stop == "VERIFIED"
    assert shop.logged == ["ran", "ran"]
    assert listed(shop.row("job")) == "✓ done, verified, checks pass"


async def test_a_check_holds_for_later_reviews_unless_it_could_not_start(shop):
    await shop.delegate("job", "edit", worktree=True)
    await shop.write("bad")
    await shop.ended("job")
    await shop.request(StartReview(id="typo", subject="job", checks=("./no-such-script",)))
    review = await shop.ended("typo")
    assert (review.stop, review.reason) == ("CHECK_UNAVAILABLE", "CHECK_CANNOT_START")
    assert len(shop.asked) == 1, "no reviewer was paid"
    assert (await problem(shop.request(APPLY))).reason == "NOT_VERIFIED"

    for name, checks in {"first": (GOOD,), "second": (), "third": ("true",)}.items():
        await shop.request(StartReview(id=name, subject="job", cycles=1, checks=checks))
        await shop.declare("verified")
        assert (await shop.ended(name)).stop == "CHECK_FAILED"
    await shop.request(StartReview(id="bare", subject="job", cycles=1, drop_checks=True))
    await shop.declare("verified")
    await shop.ended("bare")
    assert listed(shop.row("job")) == "✗ done, check failed, verified"


async def test_a_check_has_the_operators_variables_and_no_model_sees_their_secrets(shop):
    secret = shop.env["DEPLOY_TOKEN"] = "q7Zk-made-up-41xw"
    check = 'test ${#DEPLOY_TOKEN} = 17 && echo "sent $DEPLOY_TOKEN"; grep -q good price'
    await shop.delegate("job", "edit", checks=(check,), review=ReviewTerms(id="rev"))
    await shop.write("bad")
    turns = [await shop.declare("verified"), await shop.write("good")]
    for turn in turns:
        assert "sent [REDACTED" in turn.prompt
        assert secret not in turn.prompt


async def test_a_check_that_is_known_not_to_start_is_refused_before_the_author_runs(shop):
    refusal = await problem(shop.delegate("job", "edit", worktree=True, checks=("pyest -q",)))
    assert refusal.message == "The check `pyest -q` cannot start: pyest is not on PATH."
    assert not shop.asked
    assert not shop.home.changes_folder("job").exists()

    place = Place(shop.project, shop.env)
    for command in ("nosuch", "cd ../.. && nosuch -q", "/no/such", "/etc/passwd", "echo 'open"):
        assert why_cannot_start(command, place), command
    fine = ("./made-later", "A=1 ls", "cd x; ls", "if true; then :; fi", "nosuch || ls", "! false")
    for command in (*fine, "f () { :; }; f", "$TOOL -q", "(ls)", ". ./env && tool", "touch ran"):
        assert why_cannot_start(command, place) is None, command
    assert not (shop.project / "ran").exists()


@pytest.mark.parametrize("how", ["cancel", "stop", "follow-up"])
async def test_checks_that_are_interrupted_never_count(shop, how):
    await shop.delegate("job", "edit", worktree=True, checks=(SLOW,))
    await shop.write("bad")
    await until(lambda: shop.logged)
    assert listed(shop.row("job")) == "● checking"
    if how == "follow-up":
        await shop.request(Send(id="job", prompt="Stop that."))
        await shop.write("good")
        assert (await shop.ended("job")).check_state == "passed"
    else:
        await (shop.request(Cancel(id="job")) if how == "cancel" else shop.restart())
        run = shop.run("job")
        assert (run.state, run.output, run.check_state) == ("COMPLETED", "Done.", "unfinished")
        assert (await problem(shop.request(APPLY))).reason == "CHECKS_UNFINISHED"
    assert not is_running(int(shop.logged[0]))


async def test_an_engine_that_died_during_checks_leaves_nothing_to_reconcile(shop):
    await shop.delegate("job", "edit", checks=("true",))
    await shop.write("good")
    await shop.ended("job")
    shop.journal.change(
        "run.checking",
        shop.run("job"),
        replace(shop.run("job"), state="RUNNING", check_state="running"),
    )
    recover_lost_work(shop.journal, shop.home)
    assert listed(shop.row("job")) == "◑ done, not checked yet"
    assert shop.run("job").output == "Done."


async def test_setup_runs_first_and_is_no_part_of_the_change(shop):
    shop.settings(worktree=True, setup=['echo "$LOG" > built'], check=["test -s built"])
    await shop.delegate("job", "edit")
    assert Path((await shop.turn()).run.folder, "built").read_text().strip() == str(shop.log)
    await shop.write("good")
    row = await shop.ended("job")
    assert (row.check_state, row.changed_files) == ("passed", 1)
    assert (await shop.request(APPLY))["kept"] == []
    assert not (shop.project / "built").exists()

    shop.settings(worktree=True, setup=["touch half; echo no compiler; exit 3", GOOD])
    await shop.delegate("broken", "edit")
    row = await shop.ended("broken")
    assert (row.status, row.reason, row.turns, shop.logged) == ("failed", "SETUP_FAILED", 0, [])
    assert shop.run("broken").message.endswith("failed with status 3.\nno compiler")
    await shop.request(Dispose(id="broken", how="discard"))


async def test_for_an_mcp_client_setup_and_checks_wait_for_the_operator(shop):
    shop.settings(worktree=True, setup=['echo setup >> "$LOG"'], check=[GOOD])
    shop.configure(mcp={"permission": "full"})
    origin = Origin(client="agent", connection="1", folder=str(shop.project))
    scope = Scope(cwd=str(shop.project), permission="full")
    unchecked = requests.Delegate(prompt="Do it.", scope=scope, checks=())
    assert (await problem(shop.request(unchecked, origin=origin))).reason == "OPERATOR_ONLY"

    await shop.request(requests.Delegate(id="job", prompt="Do it.", scope=scope), origin=origin)
    assert ((await shop.approval()).kind, shop.logged) == ("setup", [])
    await shop.allow()
    await shop.write("good")
    asked = await shop.approval()
    assert (asked.kind, asked.detail, shop.row("job").status) == ("checks", GOOD, "waiting")
    await shop.request(Answer(id=asked.id, allow=False))
    row = await shop.ended("job")
    assert (row.check_state, row.reason, shop.logged) == ("unfinished", "CHECKS_DENIED", ["setup"])

    await shop.request(StartReview(id="rev", subject="job"), origin=origin)
    await shop.approval()
    await shop.allow()
    await shop.declare("verified")
    assert (await shop.ended("rev")).stop == "VERIFIED"
    assert (shop.row("job").reason, shop.logged) == (None, ["setup", "ran"])


async def test_a_follow_up_from_a_child_makes_the_operators_checks_wait(shop):
    await shop.delegate("job", "edit", worktree=True, checks=(GOOD,))
    await shop.write("good")
    await shop.ended("job")
    await shop.delegate("other", "edit")
    await shop.request(Send(id="job", prompt="Change it."), child="other")
    await until(lambda: len(shop.waiting) == 2)
    shop.waiting[1].end()
    assert ((await shop.approval()).requested_by, shop.logged) == ("job", ["ran"])


async def test_a_review_that_0_3_0_recorded_still_counts(shop):
    await shop.delegate("job", "edit", worktree=True, review=ReviewTerms(id="rev", cycles=1))
    await shop.write("bad")
    await shop.declare("failed")
    await shop.ended("rev")
    await shop.restart()
    shop.journal.change(
        "run.reviewed",
        shop.journal.get(Run, "job"),
        replace(shop.journal.get(Run, "job"), last_review=None),
    )
    assert listed(shop.row("job")) == "✗ done, not verified"
    assert "routedeck show rev" in (await problem(shop.request(APPLY))).hint


async def test_a_narrow_list_keeps_what_stands_against_the_work(shop):
    status = next(column for column in COLUMNS["runs"] if column.heading == "STATUS")
    await shop.delegate("job", "edit")
    await shop.write("new")
    done = await shop.ended("job")
    for (checks, review), wanted in {
        ("failed", "not-verified"): "check failed",
        ("passed", "not-verified"): "not verified",
        ("passed", "stale"): "verdict stale",
        ("unfinished", "stale"): "verdict stale",
        ("passed", "verified"): "verified",
    }.items():
        row = replace(done, check_state=checks, review_state=review)
        assert "".join(part.text for part in status.shorten(activity(row), 14)) == wanted


def test_only_passed_checks_and_a_current_verdict_are_ready():
    for checks, review in product([None, *get_args(CheckState)], [None, *get_args(ReviewState)]):
        ready = checks in (None, "passed") and review in (None, "verified")
        assert (why_not_ready("job", checks, review, "rev") is None) == ready

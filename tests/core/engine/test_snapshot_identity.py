"""A check, a verdict and an apply are about the same bytes."""

import subprocess
from pathlib import Path

from routedeck.core.model.requests import Dispose, ReviewChanges, ReviewTerms, Send, StartReview
from tests.kit.problems import problem

GOOD = 'cat price >> "$LOG"; echo >> "$LOG"; grep -q good price'
APPLY = Dispose(id="job", how="apply")


def git(shop, *words):
    command = ["git", "-c", "user.name=T", "-c", "user.email=t@t", *words]
    subprocess.run(command, cwd=shop.project, env=shop.env, check=True, capture_output=True)


async def read_and_verify(shop):
    """What the reviewer finds in its folder."""
    folder = (await shop.turn()).spec.cwd
    price = (folder / "price").read_text()
    await shop.declare("verified")
    await shop.ended("rev")
    return folder, price


async def test_a_run_is_checked_and_read_as_it_left_the_files(shop):
    await shop.delegate("job", "edit")
    await shop.write("bad")
    await shop.ended("job")
    (shop.project / "price").write_text("good, by the user")

    await shop.request(StartReview(id="rev", subject="job", cycles=1, checks=(GOOD,)))
    folder, price = await read_and_verify(shop)
    assert (price, shop.logged, shop.review("rev").stop) == ("bad", ["bad"], "CHECK_FAILED")
    assert shop.row("rev").stale and not folder.exists()
    assert (shop.project / "price").read_text() == "good, by the user"


async def test_a_stashed_change_is_not_revised_and_leaves_the_diff_at_the_next_turn(shop):
    await shop.delegate("job", "edit")
    await shop.write("bad")
    await shop.ended("job")
    git(shop, "stash")
    await shop.request(StartReview(id="rev", subject="job", checks=("! grep -q bad price",)))
    await read_and_verify(shop)
    review = shop.review("rev")
    assert (review.stop, review.reason) == ("REVISE_UNAVAILABLE", "CHANGE_NOT_IN_FILES")

    await shop.request(Send(id="job", prompt="Add a note."))
    await shop.turn()
    (shop.project / "note").write_text("new")
    await shop.answer()
    await shop.ended("job")
    assert shop.run("job").files == (str(shop.project / "note"),)


async def test_commits_are_checked_and_read_whatever_is_checked_out(shop):
    git(shop, "switch", "-c", "topic")
    (shop.project / "price").write_text("bad")
    git(shop, "commit", "-am", "Break it")
    git(shop, "switch", "-")
    (shop.project / "price").write_text("good")

    terms = ReviewTerms(id="rev", checks=(GOOD,))
    await shop.request(ReviewChanges(cwd=str(shop.project), revisions="topic", terms=terms))
    assert (await read_and_verify(shop))[1] == "bad"
    assert shop.review("rev").stop == "CHECK_FAILED"


async def test_the_working_tree_is_reviewed_as_it_was_when_asked(shop):
    (shop.project / "price").write_text("good")
    request = ReviewChanges(cwd=str(shop.project), terms=ReviewTerms(id="rev", checks=(GOOD,)))
    await shop.engine.handle(request, shop.caller())
    git(shop, "stash")
    assert (await read_and_verify(shop))[1] == "good"
    assert (shop.review("rev").stop, (shop.project / "price").read_text()) == ("VERIFIED", "old")


async def test_what_a_check_rewrites_in_a_worktree_is_checked_again_and_applied(shop):
    formatter = "grep -q formatted price || echo ', formatted' >> price; echo 1 > report.xml"
    await shop.delegate("job", "edit", worktree=True, checks=(GOOD, formatter))
    await shop.write("good")
    assert (await shop.ended("job")).check_state == "passed"
    assert shop.logged == ["good", "good,", "formatted"] and "formatted" in shop.run("job").diff
    await shop.request(APPLY)
    assert (shop.project / "price").read_text() == "good, formatted\n"
    assert not (shop.project / "report.xml").exists()


async def test_a_check_that_always_rewrites_or_rewrites_a_copy_fails(shop):
    for name, worktree, check in [("a", True, "echo >> price"), ("b", False, "echo good > price")]:
        await shop.delegate(name, "edit", worktree=worktree, checks=(check, "true"))
        await shop.write("bad")
        assert (await shop.ended(name)).check_state == "failed"
        assert "the checks changed price" in shop.run(name).checks[0].outcome
    assert (shop.project / "price").read_text() == "bad"


async def test_a_file_added_by_hand_after_the_verdict_is_not_applied_unreviewed(shop):
    await shop.delegate("job", "edit", worktree=True, review=ReviewTerms(id="rev"))
    await shop.write("good")
    await read_and_verify(shop)
    Path(shop.run("job").folder, "extra").write_text("by hand")
    assert (await problem(shop.request(APPLY))).reason == "REVIEW_STALE"

    await shop.request(StartReview(id="rev-2", subject="job"))
    assert "by hand" in (await shop.declare("verified")).prompt
    await shop.ended("rev-2")
    await shop.request(APPLY)
    assert (shop.project / "extra").exists()


async def test_setup_runs_in_the_copy_too(shop):
    (shop.project / ".gitignore").write_text("built\n")
    shop.settings(setup=["cp price built"], check=["grep -q good built"])
    await shop.delegate("job", "edit")
    await shop.write("good")
    assert (await shop.ended("job")).check_state == "passed"
    assert not (shop.project / "built").exists()

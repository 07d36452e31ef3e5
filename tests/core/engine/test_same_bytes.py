"""Checks and verdicts hold only for the files that they saw, whenever the user edits them."""

import subprocess
from pathlib import Path

import pytest

from routedeck.core.model.records.base import Origin
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import Answer, Delegate, Dispose, ReviewChanges, ReviewTerms
from tests.kit.sandbox import until


@pytest.mark.parametrize("staged", [False, True])
async def test_an_edit_during_the_checks_makes_the_verdict_stale(shop, staged):
    (shop.project / "price").write_text("good")
    subprocess.run(["git", "add", "price"], cwd=shop.project, env=shop.env, check=True)
    waits = 'echo ran >> "$LOG"; until grep -q go "$LOG"; do sleep 0.02; done'
    terms = ReviewTerms(id="rev", checks=(waits,))
    await shop.request(ReviewChanges(cwd=str(shop.project), terms=terms, staged=staged))
    await until(lambda: shop.logged, 20)
    (shop.project / "price").write_text("bad")
    shop.log.write_text("go")
    assert "+good" in (await shop.declare("verified")).prompt
    await shop.ended("rev")
    assert shop.row(shop.review("rev").subject).review_state == "stale"


async def test_a_file_added_while_checks_await_approval_is_applied(shop):
    shop.settings(check=["test -e helper"])
    shop.configure(mcp={"permission": "edit"})
    scope = Scope(cwd=str(shop.project), permission="edit")
    request = Delegate(id="job", prompt="Do it.", scope=scope, worktree=True)
    origin = Origin(client="agent", connection="1", folder=str(shop.project))
    await shop.request(request, origin=origin)
    await shop.write("new")
    approval = await shop.approval()
    Path(shop.run("job").folder, "helper").write_text("mine")
    await shop.request(Answer(id=approval.id, allow=True))
    assert (await shop.ended("job")).check_state == "passed"
    await shop.request(Dispose(id="job", how="apply"))
    assert (shop.project / "helper").read_text() == "mine"

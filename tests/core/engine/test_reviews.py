"""Who counts as an author, and what a review is shown and keeps."""

import asyncio

import pytest

from routedeck.bridges.mcp import results
from routedeck.core.model import requests
from routedeck.core.model.backend import ApprovalRequest
from routedeck.core.model.records.runs import RouteOverride
from routedeck.core.views.views import Views
from tests.kit.problems import problem
from tests.kit.sandbox import verdict


async def test_a_maker_that_served_only_an_earlier_turn_is_an_author(rig):
    await rig.delegate("job")
    await rig.answer(served_by="gpt-x")
    await rig.request(requests.Send(id="job", prompt="More."))
    await rig.answer(served_by="claude-x")
    await rig.request(requests.StartReview(id="rev", subject="job", pin=RouteOverride(route="b")))
    assert not rig.review("rev").cycles[0].independent


async def test_what_a_child_forks_from_another_tree_is_among_its_authors(rig):
    await rig.delegate("other", pin=RouteOverride(route="b"))
    await rig.answer()
    await rig.delegate("job")
    await rig.request(requests.Fork(source="other", prompt="Help."), child="job")
    await rig.answer()
    await rig.answer()
    await rig.request(requests.StartReview(id="rev", subject="job", pin=RouteOverride(route="b")))
    assert not rig.review("rev").cycles[0].independent


async def test_a_reviewer_that_asked_is_shown_a_turn_that_the_author_had_meanwhile(rig):
    await rig.delegate("job", review=requests.ReviewTerms(id="rev"))
    await rig.answer("The first answer.")
    await rig.answer(verdict("needs-clarification", clarifications=["Which one?"]))
    await rig.request(requests.Send(id="job", prompt="Do it differently."))
    await rig.answer("The second answer.")
    await rig.request(requests.Clarify(id="rev", answer="That one."))
    for told in ("Do it differently.", "The second answer.", "That one."):
        assert told in rig.waiting[0].prompt


async def test_work_that_is_only_planned_is_not_reviewed(rig):
    planned = rig.delegate("job", plan_only=True, review=requests.ReviewTerms())
    assert (await problem(planned)).reason == "INVALID_INPUT"


@pytest.mark.parametrize(("served_by", "apart"), [("claude-opus-5", True), ("gpt-5", False)])
async def test_every_surface_judges_an_avoided_provider_by_what_really_ran(rig, served_by, apart):
    await rig.delegate("job", avoid_provider="openai")
    await rig.answer(served_by=served_by)
    run, views = rig.run("job"), Views(rig.home)
    row = views.find("job")
    assert views.whole(row)["independent"] is apart
    assert results.delegation(run, row)["independence"]["independent"] is apart


async def test_a_key_that_a_reviewer_quotes_or_a_tool_is_named_by_is_not_stored(rig):
    await rig.delegate("job", "ask")
    proposal = ApprovalRequest(kind="other", tool=f"ghp_{'hunter22' * 3}", detail="")
    asking = asyncio.create_task(rig.waiting[0].host.approve(proposal))
    await rig.settle()
    await rig.answer()
    assert not await asking
    await rig.request(requests.StartReview(subject="job", id="rev", cycles=1))
    finding = {"severity": "blocker", "detail": 'app.py has api_key = "hunter22hunter22".'}
    await rig.answer(verdict("failed", findings=[finding]))
    assert "[REDACTED:api_key]" in rig.run("rev-review-1").verdict.findings[0].detail
    assert "hunter22" not in "".join(rig.journal.database.iterdump())

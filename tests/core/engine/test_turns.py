"""Rounds, follow-ups and failovers, and turns that are cut short."""

import asyncio

import pytest

from routedeck.core.base.errors import Refusal
from routedeck.core.model import requests


async def test_rounds_are_joined_also_where_a_later_one_calls_a_tool(rig):
    await rig.delegate("job")
    await rig.answer("The first half ", "token-limit")
    await rig.answer("and the second.", tool=True)
    assert rig.run("job").output == "The first half and the second."


@pytest.mark.parametrize("meanwhile", ["a follow-up", "a restart"])
async def test_a_run_still_fails_over_after(rig, meanwhile):
    await rig.delegate("job", failover=True, plan_only=meanwhile == "a restart")
    if meanwhile == "a restart":
        await rig.restart()
        await rig.request(requests.Resume(id="job"))
    else:
        await rig.request(requests.Send(id="job", prompt="And more."))
    await rig.answer("", "RATE_LIMITED")
    assert [(one.spec.model, one.prompt) for one in rig.waiting] == [("b", "Do job.")]


async def test_a_fault_of_ours_does_not_leave_a_run_working_for_ever(rig, monkeypatch):
    await rig.delegate("job", "full")
    monkeypatch.setattr("routedeck.core.engine.runs.turn.Turn.stop_timers", lambda turn: 1 / 0)
    await rig.answer()
    assert rig.run("job").state == "INTERRUPTED_UNKNOWN"
    assert "ZeroDivisionError" in rig.run("job").message


@pytest.mark.parametrize("stopped", [True, False], ids=["after its end", "while it stops"])
async def test_what_a_cancelled_child_had_asked_for_does_not_start_late(rig, stopped):
    await rig.delegate("other")
    await rig.answer()
    await rig.delegate("parent")
    child = rig.caller("parent")  # whose requests wait, as behind a probe
    cancelling = asyncio.create_task(rig.request(requests.Cancel(id="parent")))
    await (cancelling if stopped else rig.settle(1))
    late = requests.Delegate(prompt="Go.", scope=rig.run("parent").scope)
    for request in (late, requests.Send(id="other", prompt="More.")):
        with pytest.raises(Refusal, match="was cancelled"):
            await rig.engine.handle(request, child)
    await cancelling
    assert len(rig.asked) == 2


async def test_a_follow_up_to_a_turn_without_an_answer_knows_what_was_asked(rig):
    await rig.delegate("job")
    await rig.answer("", "RATE_LIMITED")
    await rig.request(requests.Send(id="job", prompt="Try again."))
    again = await rig.answer("Done.")
    assert "Do job." in again.prompt
    assert again.prompt.endswith("Try again.")

    await rig.request(requests.Send(id="job", prompt="Now the tests."))
    await rig.request(requests.Cancel(id="job"))
    await rig.request(requests.Send(id="job", prompt="Go on."))
    history = [(one.prompt, one.answer) for one in rig.asked[-1].spec.resume.history]
    assert history == [("Do job.", ""), ("Try again.", "Done."), ("Now the tests.", "")]


async def test_a_prompt_that_failed_over_is_told_once(rig):
    await rig.delegate("job", failover=True)
    await rig.answer("", "RATE_LIMITED")
    assert (await rig.answer()).prompt == "Do job."
    await rig.restart()
    await rig.request(requests.Send(id="job", prompt="More."))
    assert [one.prompt for one in rig.asked[-1].spec.resume.history] == ["Do job."]


async def test_of_two_requests_that_are_prepared_with_one_id_only_one_starts(rig):
    results = await asyncio.gather(rig.delegate("job"), rig.delegate("job"), return_exceptions=True)
    (refusal,) = (result for result in results if isinstance(result, Exception))
    assert refusal.reason == "ASSIGNMENT_ALREADY_EXISTS"
    assert [asked.run.id for asked in rig.asked] == ["job"]

"""Evidence, budgets and independence, where time passes or things change under a run."""

import asyncio

import pytest

from routedeck.bridges.mcp import results
from routedeck.core import clock, requests
from routedeck.core.backend import Proposal
from routedeck.core.problems import Refusal
from routedeck.core.records import Evidence, Pin
from routedeck.core.rules.tasks import Task
from routedeck.core.usage import Budget
from routedeck.core.views.views import Views
from tests.engine.in_process import Rig
from tests.kit.problems import problem
from tests.kit.sandbox import verdict


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path, {"a": "anthropic", "b": "openai"}) as rig:
        yield rig


def let_pass(monkeypatch, minutes):
    for module in ("choosing", "engine.qualifier"):
        monkeypatch.setattr(f"routedeck.core.{module}.now", lambda: clock.now() + minutes * 60_000)


async def test_a_rate_limit_does_not_erase_good_evidence_but_a_wrong_key_does(rig):
    await rig.request(probe := requests.Qualify(routes=("a",)))
    rig.probes_fail["a"] = "RATE_LIMITED"
    assert "its evidence stands" in (await problem(rig.request(probe))).message
    await rig.delegate("kept", probe=False)
    rig.probes_fail["a"] = "AUTH_FAILED"
    await rig.request(probe)
    assert "probe failed" in (await problem(rig.delegate("lost", probe=False))).message


async def test_a_preferred_route_is_tried_again_some_minutes_after_an_outage(rig, monkeypatch):
    rig.probes_fail["a"] = "ENDPOINT_UNREACHABLE"
    await rig.delegate("during")
    rig.probes_fail.clear()
    await rig.delegate("soon")
    let_pass(monkeypatch, 6)
    await rig.delegate("later")
    assert [asked.spec.model for asked in rig.asked] == ["b", "b", "a"]
    assert rig.run("soon").routing.passed_over == {"a": "UNAVAILABLE_AT_PROBE"}


@pytest.mark.parametrize("expiry", [10**15, "never"])
async def test_evidence_that_was_edited_counts_as_none(rig, expiry):
    await rig.request(requests.Qualify(routes=("a",)))
    edit = "UPDATE records SET facts = json_set(facts, '$.expires_at', ?) WHERE kind = 'evidence'"
    rig.journal.database.execute(edit, [expiry])
    refusal = await problem(rig.delegate("job", pin=Pin(route="a"), probe=False))
    assert refusal.reason == "INVALID_QUALIFICATION"
    await rig.delegate("job")
    assert rig.probed == ["a", "a"]


async def test_a_cost_of_whole_dollars_does_not_break_the_seal(rig):
    rig.probe_costs["a"] = 0
    await rig.delegate("job")
    assert rig.journal.get(Evidence, rig.run("job").evidence_id).route == "a"


async def test_a_route_that_would_lack_an_attestation_is_not_probed_for_nothing(rig):
    statement = {"by": "The maintainers", "basis": "Read the terms.", "confirmed": True}
    attest = requests.Attest(route="b", data_classes=("confidential",), **statement)
    await rig.request(attest, at_terminal=True)
    await rig.delegate("job", task=Task(data_class="confidential"))
    assert rig.probed == ["b"]


async def test_a_queued_run_starts_on_the_evidence_of_that_moment(rig):
    rig.configure(limits={"max_concurrent": 1})
    await rig.delegate("first")
    await rig.delegate("second")
    newer = await rig.request(requests.Qualify(routes=("a",), probes=("image",)))
    await rig.answer()
    assert [rig.run("second").evidence_id] == newer["evidence_ids"]


async def test_a_floor_that_is_raised_holds_a_queued_run_back(rig):
    rig.configure(limits={"max_concurrent": 1})
    await rig.delegate("first")
    await rig.delegate("second")
    rig.configure(projects={str(rig.project): {"data_class": "confidential"}})
    await rig.answer()
    assert (rig.run("second").state, len(rig.asked)) == ("PLANNED", 1)


async def test_a_floor_that_is_raised_holds_a_waiting_follow_up_back(rig):
    await rig.delegate("job")
    await rig.request(requests.Send(id="job", prompt="And more."))
    rig.configure(projects={str(rig.project): {"data_class": "confidential"}})
    await rig.answer()
    assert (rig.run("job").state, len(rig.asked)) == ("PLANNED", 1)


async def test_a_queued_run_does_not_take_old_evidence_to_a_changed_backend(rig):
    rig.configure(limits={"max_concurrent": 1})
    await rig.delegate("first")
    await rig.delegate("second")
    rig.configure(backends={"api": rig.config["backends"]["api"] | {"api_key_env": "OTHER_KEY"}})
    await rig.answer()
    assert (rig.run("second").state, len(rig.asked)) == ("PLANNED", 1)
    await rig.request(requests.Resume(id="second"))
    assert (rig.probed, len(rig.asked)) == (["a", "a"], 2)


async def test_no_further_round_begins_on_lapsed_evidence(rig, monkeypatch):
    await rig.delegate("job")
    let_pass(monkeypatch, 25 * 60)
    await rig.answer("The first half", "token-limit")
    assert (rig.run("job").state, len(rig.asked)) == ("PARTIAL", 1)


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


async def test_a_child_cannot_spend_an_ancestors_dollars_on_an_unpriced_route(rig):
    rig.probe_costs["a"] = 0.001
    await rig.delegate("parent", budget=Budget(usd=1))
    refusal = await problem(rig.delegate("child", child="parent", pin=Pin(route="b")))
    assert refusal.reason == "UNPRICED_ROUTE"


async def test_a_review_with_a_dollar_budget_starts_no_unpriced_revision(rig):
    rig.probe_costs["b"] = 0.001
    await rig.delegate("job", review=requests.ReviewTerms(id="rev", budget=Budget(usd=1)))
    await rig.answer()
    await rig.answer(verdict("partial"))
    assert (rig.review("rev").stop, rig.waiting) == ("REVISE_UNAVAILABLE", [])


async def test_a_maker_that_served_only_an_earlier_turn_is_an_author(rig):
    await rig.delegate("job")
    await rig.answer(served_by="gpt-x")
    await rig.request(requests.Send(id="job", prompt="More."))
    await rig.answer(served_by="claude-x")
    await rig.request(requests.StartReview(id="rev", subject="job", pin=Pin(route="b")))
    assert not rig.review("rev").cycles[0].independent


async def test_what_a_child_forks_from_another_tree_is_among_its_authors(rig):
    await rig.delegate("other", pin=Pin(route="b"))
    await rig.answer()
    await rig.delegate("job")
    await rig.request(requests.Fork(source="other", prompt="Help."), child="job")
    await rig.answer()
    await rig.answer()
    await rig.request(requests.StartReview(id="rev", subject="job", pin=Pin(route="b")))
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


async def test_what_is_allowed_for_a_run_holds_for_its_revision_but_not_for_a_fork(rig):

    await rig.delegate("job", "ask", review=requests.ReviewTerms(cycles=2))
    await rig.propose()
    await rig.allow(for_run=True)
    await rig.answer()
    await rig.answer(verdict("partial"))
    assert (await rig.propose()).result() is True
    await rig.answer()
    await rig.answer(verdict("verified"))
    await rig.request(requests.Fork(source="job", prompt="Again."))
    assert not (await rig.propose()).done()


async def test_a_fault_of_ours_does_not_leave_a_run_working_for_ever(rig, monkeypatch):
    await rig.delegate("job", "full")
    monkeypatch.setattr("routedeck.core.engine.turn.Turn.fall_silent", lambda turn: 1 / 0)
    await rig.answer()
    assert rig.run("job").state == "INTERRUPTED_UNKNOWN"
    assert "ZeroDivisionError" in rig.run("job").message


@pytest.mark.parametrize(("served_by", "apart"), [("claude-opus-5", True), ("gpt-5", False)])
async def test_every_surface_judges_an_avoided_provider_by_what_really_ran(rig, served_by, apart):
    await rig.delegate("job", avoid_provider="openai")
    await rig.answer(served_by=served_by)
    run, views = rig.run("job"), Views(rig.home)
    row = views.find("job")
    assert views.whole(row)["independent"] is apart
    assert results.delegation(run, row)["independence"]["independent"] is apart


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


async def test_a_key_that_a_reviewer_quotes_or_a_tool_is_named_by_is_not_stored(rig):
    await rig.delegate("job", "ask")
    proposal = Proposal(kind="other", tool=f"ghp_{'hunter22' * 3}", detail="")
    asking = asyncio.create_task(rig.waiting[0].host.approve(proposal))
    await rig.settle()
    await rig.answer()
    assert not await asking
    await rig.request(requests.StartReview(subject="job", id="rev", cycles=1))
    finding = {"severity": "blocker", "detail": 'app.py has api_key = "hunter22hunter22".'}
    await rig.answer(verdict("failed", findings=[finding]))
    assert "[REDACTED:api_key]" in rig.run("rev-review-1").verdict.findings[0].detail
    assert "hunter22" not in "".join(rig.journal.database.iterdump())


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

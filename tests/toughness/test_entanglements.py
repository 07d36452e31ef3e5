"""Children that reach beyond their own tree: budgets follow them, and no wait is for ever."""

import asyncio

import pytest

from routedeck.core.base.errors import Refusal
from routedeck.core.model import requests
from routedeck.core.model.backend import UsageReport
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.usage import Budget, Usage
from tests.core.engine.in_process import Rig
from tests.core.plans.specs import plan
from tests.kit.journals import fill_journal
from tests.kit.sandbox import verdict

FAULTY = verdict("failed", findings=[{"severity": "major", "detail": "Wrong."}])


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path, {"a": "north", "b": "south"}) as rig:
        await rig.delegate("outside")
        await rig.answer()
        yield rig


async def stage_under_budget(rig):
    await rig.request(requests.CreatePlan(id="plan", spec=plan("a", budget={"maxTokens": 30})))
    await rig.request(requests.RunPlan(id="plan", cwd=str(rig.project)))
    return "plan-1"


async def run_under_budget(rig):
    await rig.delegate("asker", budget=Budget(tokens=30))
    return "asker"


@pytest.mark.parametrize("start", [stage_under_budget, run_under_budget])
@pytest.mark.parametrize(
    "order",
    [
        requests.Fork(source="outside", prompt="Go."),
        requests.StartReview(subject="outside", cycles=1),
    ],
    ids=["fork", "review"],
)
async def test_what_a_child_orders_elsewhere_counts_against_its_budget(rig, start, order):
    asker = await start(rig)
    for _ in range(2):  # 20 tokens each
        await rig.request(order, child=asker)
        rig.asked[-1].say(FAULTY).emit(UsageReport(Usage(10, 10)))
        rig.asked[-1].end()
        await rig.settle()
    with pytest.raises(Refusal) as refused:
        if start is run_under_budget:
            await rig.request(requests.Send(id=asker, prompt="More."))
        await rig.delegate("last", child=asker)
    assert "40 of 30 tokens" in refused.value.message
    assert len(rig.asked) == 4


@pytest.mark.parametrize("start", [stage_under_budget, run_under_budget])
async def test_a_child_under_a_budget_cannot_spend_another_runs_turns(rig, start):
    asker = await start(rig)
    with pytest.raises(Refusal) as refused:
        await rig.request(requests.Send(id="outside", prompt="Do mine."), child=asker)
    assert refused.value.reason == "OUTSIDE_BUDGET"
    await rig.delegate("own", child=asker)
    await rig.request(requests.Send(id="own", prompt="More."), child=asker)


async def test_forgetting_a_plan_spares_the_outside_run_that_it_had_revised(rig):
    await rig.request(requests.CreatePlan(id="plan", spec=plan("a")))
    await rig.request(requests.RunPlan(id="plan", cwd=str(rig.project)))
    await rig.request(requests.StartReview(subject="outside", id="rev", cycles=2), child="plan-1")
    for said in (FAULTY, "Revised.", verdict("verified"), "Done."):
        rig.waiting[-1].say(said).end()
        await rig.settle()
    assert len(rig.journal.runs_of_plan("plan")) == 4
    gone = (await rig.request(requests.Forget(id="plan", force=True)))["forgotten"]
    assert set(gone) == {"plan", "plan-1", "rev", "rev-review-1", "rev-review-2"}


def test_following_a_budget_into_other_trees_does_not_read_the_whole_journal(sandbox):
    fill_journal(sandbox.home, 500)
    journal, steps = sandbox.context().views.local.journal, []
    family = journal.family_of("run-000001")
    journal.database.set_progress_handler(lambda: steps.append(1), 1)
    assert journal.with_reviewed_trees(family) == family
    assert len(steps) < 500


async def writer(rig, name, folder, parent=None):
    (rig.project / folder).mkdir(exist_ok=True)
    scope = Scope(cwd=str(rig.project / folder), permission="full")
    await rig.request(requests.Delegate(id=name, prompt="Go.", scope=scope), child=parent)


async def waiting(rig, run, name):
    wait = asyncio.create_task(rig.request(requests.Wait(id=name), child=run))
    await rig.settle(200)
    return wait


async def end(rig, name):
    next(asked for asked in rig.waiting if asked.run.id == name).say("Done.").end()
    await rig.settle(200)


@pytest.mark.parametrize("size", [2, 3])
async def test_the_wait_that_closes_a_circle_of_writers_is_refused(rig, size):
    for number in range(size):
        await writer(rig, f"w{number}", f"f{number}")
    for number in range(size):
        await writer(rig, f"child{number}", f"f{(number + 1) % size}", f"w{number}")
    *earlier, last = [await waiting(rig, f"w{number}", f"child{number}") for number in range(size)]
    assert last.exception().reason == "WAIT_WOULD_NEVER_END"
    assert not any(wait.done() for wait in earlier)

    await end(rig, f"w{size - 1}")
    for number in reversed(range(size - 1)):
        await end(rig, f"child{number}")
        assert earlier[number].result() == {"ended": True}
        await end(rig, f"w{number}")
    await end(rig, f"child{size - 1}")
    assert not rig.engine.working


async def test_so_is_a_wait_for_a_stranger_that_needs_the_folder_or_the_slot(rig):
    await writer(rig, "holder", "f")
    await writer(rig, "same-folder", "f")
    assert (
        await waiting(rig, "holder", "same-folder")
    ).exception().reason == "WAIT_WOULD_NEVER_END"
    rig.configure(limits={"max_concurrent": 1})
    await rig.delegate("reader")
    assert (await waiting(rig, "holder", "reader")).exception().reason == "WAIT_WOULD_NEVER_END"
    poll = requests.Wait(id="reader", timeout=0)
    assert await rig.request(poll, child="holder") == {"ended": False}


async def test_a_circle_that_a_revision_closes_later_spares_whoever_only_looks_on(rig):
    await writer(rig, "author", "right")
    await end(rig, "author")
    await writer(rig, "left", "left")
    await writer(rig, "right", "right")
    await writer(rig, "child", "left", "right")
    await rig.delegate("onlooker")
    await rig.request(requests.StartReview(subject="author", id="rev"), child="left")
    waits = [
        await waiting(rig, *pair)
        for pair in (("right", "child"), ("left", "rev"), ("onlooker", "left"))
    ]
    assert not any(wait.done() for wait in waits)
    rig.waiting[-1].say(FAULTY).end()
    await rig.settle(200)
    assert [wait.done() for wait in waits] == [False, True, False]
    assert waits[1].exception().reason == "WAIT_WOULD_NEVER_END"

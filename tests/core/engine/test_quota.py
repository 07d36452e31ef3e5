"""Work that meets a limit: it moves, waits or asks, and nothing is sent into the limit."""

import asyncio
from pathlib import Path

import pytest

from routedeck.core.base.errors import Refusal
from routedeck.core.journal.verify import verify_journal
from routedeck.core.model import requests
from routedeck.core.model.backend import LimitReached, ToolCalled, ToolReturned
from routedeck.core.model.records.base import Origin
from routedeck.core.model.records.runs import RouteOverride, Run, Scope
from routedeck.core.model.usage import Window
from routedeck.core.routing.authors import authors_of
from routedeck.core.rules.commit_message import with_trailers
from routedeck.core.rules.prompts import AFTER_LIMIT
from routedeck.core.views.views import Views
from tests.core.engine.in_process import Rig
from tests.core.plans.specs import plan, stage
from tests.kit.sandbox import batch_result, until, verdict

HOUR = 3600
ON_A = RouteOverride(route="a")


@pytest.fixture
def used_up(clock):
    def make(seconds=HOUR, **more):
        resets_at = seconds and clock.in_seconds(seconds)
        return LimitReached("No more.", resets_at=resets_at, used_up=True, **more)

    return make


async def turn(rig):
    await until(lambda: rig.waiting, 10)
    return rig.waiting[0]


async def stop_midway(rig, limit, name="job", **options):
    await rig.delegate(name, "edit", **options)
    asked = await turn(rig)
    Path(asked.run.folder, "price").write_text("half")
    asked.say("I begin.").emit(ToolCalled("shell", "make price"))
    asked.emit(ToolReturned("shell", "wrote half of it"))
    asked.end(limit)
    await until(lambda: rig.run(name).limit or rig.run(name).handovers, 10)
    await rig.settle()


def routes(rig):
    return {row.id: row for row in Views(rig.home).local.routes()}


async def test_an_untouched_run_moves_and_the_route_is_passed_over_until_its_reset(
    rig, clock, used_up
):
    await rig.delegate("job")
    await rig.answer("I read.", used_up(), tool=True, served_by="claude-opus-5")
    again = await turn(rig)
    assert (again.spec.model, again.prompt, again.spec.resume) == ("b", "Do job.", None)
    await rig.answer()
    assert (rig.run("job").route.id, rig.run("job").providers) == ("b", ["openai"])

    assert routes(rig)["a"].state == "limited"
    await rig.delegate("next")
    assert rig.run("next").routing.passed_over == {"a": "RATE_LIMITED"}
    with pytest.raises(Refusal, match=r"limited until .*\d\d:\d\d"):
        await rig.delegate("pinned", pin=ON_A)
    clock.skip(HOUR)
    await rig.delegate("later")
    assert (rig.run("later").route.id, routes(rig)["a"].state) == ("a", "qualified")
    verify_journal(rig.journal)


@pytest.mark.parametrize(("whole_account", "state"), [(True, "limited"), (False, "unprobed")])
async def test_a_limit_covers_the_account_only_if_the_backend_says_so(
    rig, used_up, whole_account, state
):
    await rig.delegate("job", pin=ON_A)
    rig.waiting[0].host.quota.report([Window("5h", 0.96)], whole_account=whole_account)
    await rig.answer("", used_up(whole_account=whole_account))
    assert (rig.run("job").state, rig.run("job").route.id) == ("PLANNED", "a")
    assert (routes(rig)["b"].state, bool(routes(rig)["b"].windows)) == (state, whole_account)
    assert "the 5h quota is 96% used" in "".join(rig.journal.texts("job", "note", 1))


async def test_a_run_under_way_asks_and_continues_at_the_reset_without_a_slot(shop, clock, used_up):
    shop.configure(limits={"max_concurrent": 1})
    await stop_midway(shop, used_up(30 * HOUR))
    (question,) = Views(shop.home).requests()
    assert (question.kind, shop.row("job").status, shop.waiting) == ("limit", "waiting", [])

    await shop.request(requests.Answer(id=question.id, allow=True))
    await shop.delegate("other", "edit")
    assert (await shop.write("other")).run.id == "other"
    assert (shop.row("job").status, Views(shop.home).requests()) == ("queued", [])

    clock.skip(30 * HOUR)
    asked = await shop.write("whole")
    assert (asked.prompt, asked.spec.resume.history[0].prompt) == (AFTER_LIMIT, "Do job.")
    assert shop.probed.count("a") == 2, "its evidence had expired"
    assert (await shop.ended("job")).state == "COMPLETED"
    verify_journal(shop.journal)


@pytest.mark.parametrize("how", ["asked", "option", "config"])
async def test_a_handover_tells_all_and_makes_both_routes_authors(shop, used_up, how):
    shop.configure(limits={"on_limit": "handover" if how == "config" else "ask"})
    on_limit = "handover" if how == "option" else None
    await stop_midway(shop, used_up(), worktree=True, on_limit=on_limit)
    if how == "asked":
        await shop.request(requests.Send(id="job", prompt="Mind the cents.", route="b"))
    asked = await turn(shop)
    assert (asked.spec.model, Path(asked.spec.cwd, "price").read_text()) == ("b", "half")
    told = ["Do job.", "I begin.", "shell make price", "wrote half of it", AFTER_LIMIT]
    told += ["Mind the cents."] * (how == "asked")
    assert sorted(told, key=asked.prompt.index) == told
    await shop.write("whole")
    row, run = await shop.ended("job"), shop.run("job")
    assert (row.state, row.route, row.earlier_routes, row.turns) == ("COMPLETED", "b", ("a",), 2)
    assert set(authors_of(shop.journal, run)) == {"anthropic", "openai"}
    message = with_trailers("Set it", [run], [], "not reviewed")
    assert "Authored-by: a (anthropic)\nAuthored-by: b (openai)" in message
    verify_journal(shop.journal)


async def test_the_config_does_not_hand_over_a_pinned_run(shop, used_up):
    shop.configure(limits={"on_limit": "handover"})
    await stop_midway(shop, used_up(), pin=ON_A)
    assert (shop.row("job").status, shop.row("job").route) == ("queued", "a")
    await shop.request(requests.Send(id="job", prompt="", route="b"))
    assert (await turn(shop)).spec.model == "b"


async def test_a_working_run_cannot_be_handed_over(rig):
    await rig.delegate("job")
    with pytest.raises(Refusal, match="is working"):
        await rig.request(requests.Send(id="job", prompt="Go.", route="b"))


@pytest.mark.parametrize("end", [requests.Cancel(id="job"), requests.Dispose(id="job", how="undo")])
async def test_a_run_that_is_given_up_stops_asking(shop, used_up, end):
    await stop_midway(shop, used_up())
    await shop.request(end)
    assert (shop.row("job").status, Views(shop.home).requests()) == ("cancelled", [])


async def test_a_wait_survives_a_restart_and_a_cancel_does_too(rig, clock, used_up):
    await rig.delegate("job", pin=ON_A, on_limit="wait")
    await rig.answer("", used_up())
    await rig.delegate("dropped", pin=ON_A, on_limit="wait")
    await rig.request(requests.Cancel(id="dropped"))
    assert not rig.engine.working, "a newer engine need not wait for the reset"
    await rig.restart()
    await rig.request(requests.Status())
    assert (rig.run("job").state, rig.waiting) == ("QUEUED", [])
    clock.skip(HOUR)
    assert (await turn(rig)).prompt == "Do job."
    await rig.answer()
    assert [asked.run.id for asked in rig.asked] == ["job", "job"]


async def test_an_mcp_clients_wait_does_not_go_on_with_the_operators_keys(rig, used_up):
    origin = Origin(client="x", connection="1", folder=str(rig.project))
    scope = Scope(cwd=str(rig.project))
    task = requests.Delegate(id="job", prompt="Go.", scope=scope, pin=ON_A, on_limit="wait")
    await rig.request(task, origin=origin)
    await rig.answer("", used_up())
    await rig.restart()
    await rig.request(requests.Status())
    assert rig.run("job").state == "PLANNED"
    await rig.request(requests.Resume(id="job"), origin=origin)
    assert rig.run("job").state == "QUEUED"


async def test_an_empty_balance_holds_until_the_operator_probes(rig, used_up):
    await rig.delegate("job", pin=ON_A, on_limit="wait")
    await rig.answer("", used_up(None, whole_account=True))
    assert "no known reset" in rig.run("job").message
    await rig.request(requests.Qualify(routes=("b",)))
    assert (await turn(rig)).run.id == "job"


async def test_a_probe_waits_out_a_short_limit(rig, clock):
    rig.probes_fail["a"] = LimitReached("Slow down.", resets_at=clock.in_seconds(40))
    starting = asyncio.create_task(rig.delegate("job", pin=ON_A))
    await until(lambda: rig.probed)
    await asyncio.sleep(0.03)
    assert (rig.probed, starting.done()) == (["a"], False)
    del rig.probes_fail["a"]
    clock.skip(40)
    await starting
    assert (await turn(rig)).run.id == "job"


async def test_a_batch_waits_out_a_short_limit(rig, clock):
    rig.configure(limits={"max_concurrent": 1})
    tasks = tuple(requests.BatchItem(id=name, prompt=name) for name in "xy")
    await rig.request(requests.StartBatch(id="all", cwd=str(rig.project), tasks=tasks))
    await rig.answer("", LimitReached("Slow down.", resets_at=clock.in_seconds(20)))
    await asyncio.sleep(0.03)
    assert not rig.waiting
    clock.skip(20)
    for _ in tasks:
        assert (await turn(rig)).spec.model == "a"
        await rig.answer(batch_result())
    await rig.request(requests.Wait(id="all"))
    assert rig.journal.find("all").state == "COMPLETED"


async def test_a_reviewer_moves_only_to_a_route_that_is_as_independent(tmp_path, clock, used_up):
    async with Rig(tmp_path, {"a": "anthropic", "b": "openai", "c": "google"}) as rig:
        await rig.delegate("job", review=requests.ReviewTerms(id="check"))
        await rig.answer()
        for model, seconds in ("b", HOUR), ("c", 2 * HOUR):
            assert (await turn(rig)).spec.model == model
            await rig.answer("", used_up(seconds))
        await asyncio.sleep(0.03)
        assert not rig.waiting
        clock.skip(HOUR)
        assert (await turn(rig)).spec.model == "b"
        await rig.answer(verdict("verified"))
        await rig.request(requests.Wait(id="check"))
        (cycle,) = Views(rig.home).find("check").cycles
        assert (cycle.reviewed_by, cycle.independent, cycle.declared) == ("b", True, "verified")


async def test_a_run_that_may_not_probe_does_not_probe_a_standby(rig, used_up):
    await rig.request(requests.Qualify(routes=("a",)))
    request = requests.Delegate(
        id="job", prompt="Go.", scope=Scope(cwd=str(rig.project)), probe=False
    )
    await rig.request(request)
    await rig.answer("", used_up())
    assert (rig.run("job").state, rig.probed) == ("PLANNED", ["a"])


async def test_a_probe_that_meets_a_pause_gives_way_to_the_next_route(rig, clock):
    rig.probes_fail["a"] = LimitReached("Slow down.", resets_at=clock.in_seconds(40))
    await rig.delegate("job")
    await rig.delegate("next")
    assert (rig.probed, [asked.spec.model for asked in rig.asked]) == (["a", "b"], ["b", "b"])
    del rig.probes_fail["a"]
    clock.skip(40)
    await rig.delegate("later")
    assert rig.run("later").route.id == "a"


async def test_a_run_that_is_always_refused_fails_in_the_end(rig):
    rig.configure(limits={"retry_pause_seconds": 1e-9})
    rig.on_asked = lambda asked: asked.end(LimitReached("Too large."))
    await rig.delegate("job", pin=ON_A)
    await rig.request(requests.Wait(id="job"))
    assert (rig.run("job").state, rig.run("job").reason) == ("FAILED", "RATE_LIMITED")


async def test_a_review_of_your_own_changes_does_not_hold_up_a_push(shop, used_up):
    (shop.project / "price").write_text("new")
    terms = requests.ReviewTerms(id="gate", pin=ON_A)
    await shop.request(requests.ReviewChanges(cwd=str(shop.project), terms=terms))
    (await turn(shop)).end(used_up())
    row = await shop.ended("gate")
    assert (row.status, "limited until" in row.message) == ("failed", True)


async def test_resume_after_a_restart_goes_on_waiting(rig, used_up):
    await rig.delegate("job", pin=ON_A, on_limit="wait")
    await rig.answer("", used_up())
    await rig.restart()
    await rig.request(requests.Resume(id="job"))
    assert (rig.run("job").state, rig.waiting) == ("QUEUED", [])


async def test_a_route_that_did_nothing_is_no_author(rig):
    await rig.delegate("job")
    await rig.answer("", "AUTH_FAILED")
    await rig.request(requests.Send(id="job", prompt="Try it.", route="b"))
    assert "Do job." in (await rig.answer()).prompt
    assert rig.run("job").providers == ["openai"]


@pytest.mark.parametrize(("on_limit", "state"), [("wait", "RUNNING"), ("ask", "PLANNED")])
async def test_only_a_run_that_may_wait_is_probed_for_after_a_sleep_in_the_queue(
    rig, clock, on_limit, state
):
    rig.configure(limits={"max_concurrent": 1})
    await rig.delegate("first")
    await rig.delegate("job", on_limit=on_limit)
    clock.skip(30 * HOUR)
    await rig.answer()
    await until(lambda: rig.run("job").state != "QUEUED", 10)
    assert rig.run("job").state == state


async def test_a_plan_waits_out_a_limit(rig, clock, used_up):
    spec = plan(stage("look", route="a"))
    await rig.request(requests.CreatePlan(id="work", spec=spec))
    await rig.request(requests.RunPlan(id="work", cwd=str(rig.project)))
    for limit in LimitReached("Slow down.", resets_at=clock.in_seconds(20)), used_up():
        (await turn(rig)).end(limit)
        await until(lambda: any(run.limit for run in rig.journal.unfinished(Run)), 10)
        clock.skip(20 if not limit.used_up else HOUR)
    await turn(rig)
    await rig.answer()
    await rig.request(requests.Wait(id="work", timeout=10))
    assert Views(rig.home).find("work").status == "done"

"""Where a limit meets steering, reviews, forks, masks and a restart."""

import pytest

from routedeck.core.model import requests
from routedeck.core.model.backend import LimitReached
from routedeck.core.model.records.runs import RouteOverride
from routedeck.core.rules.prompts import AFTER_LIMIT
from routedeck.core.text.masks import MASK_NOTE
from tests.core.engine.in_process import Rig
from tests.kit.sandbox import until, verdict

HOUR = 3600
ON_A = RouteOverride(route="a")


@pytest.fixture
def used_up(clock):
    return LimitReached("No more.", resets_at=clock.in_seconds(HOUR), used_up=True)


async def turn(rig):
    await until(lambda: rig.waiting, 10)
    return rig.waiting[0]


async def test_a_steer_goes_with_the_turn_that_a_limit_held_up(rig, clock, used_up):
    await rig.delegate("job", pin=ON_A, on_limit="wait")
    await rig.answer("I read.", used_up, tool=True)
    await rig.request(requests.Send(id="job", prompt="Keep the logs."))
    await rig.restart()
    await rig.request(requests.Send(id="job", prompt="And the cache."))
    clock.skip(HOUR)
    assert (await turn(rig)).prompt == f"{AFTER_LIMIT}\n\nKeep the logs.\n\nAnd the cache."


async def test_the_authors_option_does_not_move_a_named_reviewer(tmp_path, clock, used_up):
    async with Rig(tmp_path, {"a": "anthropic", "b": "openai", "c": "google"}) as rig:
        terms = requests.ReviewTerms(id="check", pin=RouteOverride(route="b"))
        await rig.delegate("job", review=terms, on_limit="handover")
        await rig.answer()
        (await turn(rig)).end(used_up)
        await rig.settle(300)
        clock.skip(HOUR)
        assert (await turn(rig)).spec.model == "b"


@pytest.mark.parametrize("failover", [False, True])
async def test_a_run_keeps_its_effort_when_it_moves(rig, used_up, failover):
    await rig.request(requests.Qualify(routes=("a", "b"), effort="high"))
    await rig.delegate("job", pin=RouteOverride(effort="high"), failover=failover)
    await rig.answer("", "ENDPOINT_UNREACHABLE" if failover else used_up)
    spec = (await turn(rig)).spec
    assert (spec.model, spec.effort) == ("b", "high")


async def test_a_follow_up_after_a_review_asks_at_a_limit(rig):
    await rig.delegate("job", pin=ON_A, review=requests.ReviewTerms(id="check"))
    await rig.answer()
    await turn(rig)
    await rig.answer(verdict("verified"))
    await rig.request(requests.Wait(id="check"))
    await rig.request(requests.Send(id="job", prompt="More."))
    await rig.answer("", LimitReached("No balance.", used_up=True))
    assert (rig.run("job").state, rig.run("job").pending) == ("PLANNED", ("More.",))


async def test_a_fork_is_still_a_fork_after_a_limit(rig, clock, used_up):
    await rig.delegate("job", on_limit="wait")
    await rig.answer()
    await rig.request(requests.Fork(id="copy", source="job", prompt="Again."))
    await rig.answer("", used_up)
    clock.skip(HOUR)
    assert (await turn(rig)).spec.resume.fork


async def test_a_masked_prompt_that_starts_again_is_marked_as_masked(rig, used_up):
    rig.env["SHOP_API_KEY"] = secret = "c0ffee-4b1d-9e77-a1b2c3d4"
    await rig.delegate("job", pin=ON_A, objective=f"Use {secret}.")
    await rig.answer("I read.", used_up, tool=True)
    await rig.restart()
    await rig.request(requests.Send(id="job", prompt="", route="b", allow_masked=True))
    assert MASK_NOTE in (await turn(rig)).prompt


async def test_a_waiting_run_moves_by_the_config_as_it_is_then(tmp_path, clock):
    async with Rig(tmp_path, {"a": "anthropic", "b": "openai", "c": "google"}) as rig:
        rig.configure(pools={"balanced": ["a", "b"]})
        await rig.delegate("job", on_limit="wait")
        for seconds in HOUR, 2 * HOUR:
            limit = LimitReached("No more.", resets_at=clock.in_seconds(seconds), used_up=True)
            (await turn(rig)).end(limit)
            await rig.settle(300)
        rig.configure(pools={"balanced": ["c", "b"]})
        clock.skip(HOUR)
        assert (await turn(rig)).spec.model == "c"


async def test_a_wait_is_not_continued_with_another_projects_variables(shop, tmp_path, used_up):
    await shop.delegate("job", pin=ON_A, on_limit="wait")
    (await turn(shop)).end(used_up)
    await until(lambda: shop.run("job").limit, 10)
    await shop.restart()
    (tmp_path / "other/.git").mkdir(parents=True)
    for folder, state in (tmp_path / "other", "PLANNED"), (shop.project, "QUEUED"):
        shop.env = shop.env | {"PWD": str(folder)}
        await shop.request(requests.Status())
        assert shop.run("job").state == state


async def test_cancelling_a_batch_ends_the_waits_that_outlived_its_engine(rig, used_up):
    tasks = (requests.BatchItem(id="x", prompt="Go."),)
    rig.configure(pools={"balanced": ["a"]})
    await rig.request(requests.StartBatch(id="all", cwd=str(rig.project), tasks=tasks))
    await rig.answer("", used_up)
    await rig.restart()
    await rig.request(requests.Cancel(id="all"))
    assert rig.run("all-x").state == "NOT_STARTED"

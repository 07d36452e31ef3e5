"""Checks and setup run as they were written, and what they print is masked for models."""

import pytest

from routedeck.core.model import requests
from routedeck.core.text.masks import MASK_NOTE
from tests.core.engine.shop import Shop
from tests.kit.problems import problem

KEY, OTHER_KEY = "sk-" + "a1B2" * 8, "sk-" + "c3D4" * 8
LOGS_KEY = f"echo {KEY} >> $LOG"


@pytest.fixture
async def shop(tmp_path):
    async with Shop(tmp_path) as shop:
        yield shop
        assert KEY not in "".join(shop.journal.database.iterdump())


async def write(shop, price):
    await shop.write(price)
    await shop.ended("job")


async def test_a_projects_commands_are_run_whole_also_by_a_later_engine(shop):
    shop.settings(setup=[f"echo {OTHER_KEY} >> $LOG"], check=[LOGS_KEY])
    await shop.delegate("job", "edit", worktree=True, plan_only=True)
    await shop.restart()
    await shop.request(requests.Resume(id="job"))
    await write(shop, "new")
    await shop.restart()
    await shop.request(requests.Send(id="job", prompt="Again."))
    await write(shop, "newer")
    assert shop.logged == [OTHER_KEY, KEY, KEY]


async def test_a_typed_check_whose_original_is_gone_must_be_typed_again(shop):
    await shop.delegate("job", "edit", checks=(LOGS_KEY,))
    await write(shop, "new")
    await shop.restart()
    for request in (
        requests.Send(id="job", prompt="Again.", allow_masked=True),
        requests.StartReview(subject="job", allow_masked=True),
    ):
        refusal = await problem(shop.request(request))
        assert (refusal.reason, "--check" in refusal.hint) == ("ORIGINAL_GONE", True)
    await shop.request(requests.StartReview(subject="job", checks=(LOGS_KEY,)))
    await shop.declare("verified")
    assert shop.logged == [KEY, KEY]


async def test_a_result_does_not_count_for_a_check_that_differs_in_its_secret(shop):
    await shop.delegate("job", "edit", checks=(LOGS_KEY,))
    await write(shop, "new")
    other = LOGS_KEY.replace(KEY, OTHER_KEY)
    await shop.request(requests.StartReview(subject="job", checks=(other,)))
    await shop.declare("verified")
    assert shop.logged == [KEY, OTHER_KEY]


async def test_models_get_checks_and_diffs_masked_and_are_told_so(shop):
    shop.env["DB_PASSWORD"] = password = "of-no-known-form"
    await shop.delegate("job", "edit", checks=(f"echo {KEY} $DB_PASSWORD; false",))
    await write(shop, "new")
    await shop.request(requests.Send(id="job", prompt="Again."))
    await write(shop, OTHER_KEY)
    await shop.request(requests.StartReview(subject="job"))
    await shop.declare("partial")
    await shop.write("newer")
    for asked in shop.asked[1:4]:
        assert MASK_NOTE in asked.prompt
        assert "[REDACTED:key] [REDACTED:key]" in asked.prompt
        assert not any(secret in asked.prompt for secret in (KEY, OTHER_KEY, password))

"""A run whose changes are dealt with no longer needs the operator."""

from pathlib import Path

import pytest

from routedeck.core.model import requests
from routedeck.core.views.views import Views
from tests.core.engine.shop import Shop
from tests.kit.sandbox import verdict


def waiting(shop):
    return [row.kind for row in Views(shop.home).requests()]


@pytest.mark.parametrize("how", ["discard", "apply"])
async def test_a_writer_that_was_cut_off(tmp_path, how):
    async with Shop(tmp_path) as shop:
        await shop.delegate("job", "edit", worktree=True)
        Path((await shop.turn()).run.folder, "price").write_text("new")
        await shop.restart()
        assert waiting(shop) == ["reconcile"]
        await shop.request(requests.Dispose(id="job", how=how, force=True))
        assert waiting(shop) == []


async def test_a_reviewers_question_about_discarded_work(tmp_path):
    async with Shop(tmp_path) as shop:
        await shop.delegate("job", "edit", worktree=True, review=requests.ReviewTerms(id="loop"))
        await shop.write("new")
        await shop.turn()
        await shop.answer(verdict("needs-clarification", clarifications=["Which price?"]))
        await shop.ended("loop")
        assert waiting(shop) == ["clarification"]
        await shop.request(requests.Dispose(id="job", how="discard"))
        assert waiting(shop) == []

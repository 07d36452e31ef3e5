"""Checks in a project whose Python environment lies outside it, and is not active."""

import pytest

from routedeck.core.model.requests import Dispose, ReviewTerms
from tests.core.changes.environments.venvs import CODE, SOURCE, editable
from tests.core.changes.repos import write
from tests.kit.problems import problem


@pytest.fixture
def prefix(shop):
    write(shop.project, {SOURCE: CODE, "pyproject.toml": ""})
    return editable(shop.log.with_name(".virtualenvs") / "work", shop.project)


async def change(shop, check, worktree):
    await shop.delegate(
        "job", "edit", worktree=worktree, checks=(check,), review=ReviewTerms(id="r")
    )
    turn = await shop.turn()
    write(shop.project / turn.run.folder, {SOURCE: "def main(): print('new', __file__)\n"})
    await shop.answer()


@pytest.mark.parametrize("worktree", [True, False])
async def test_its_programs_are_found_and_run_the_copy(shop, prefix, worktree):
    await change(shop, 'shop > "$LOG"', worktree)
    await shop.declare("verified")
    assert (await shop.ended("r")).stop == "VERIFIED"
    said, file = shop.logged
    assert said == "new"
    assert file.startswith(str(shop.home.folder))


async def test_a_check_that_activates_it_is_refused_before_any_review(shop, prefix):
    await change(shop, f'. {prefix}/bin/activate; shop > "$LOG"', worktree=True)
    review = await shop.ended("r")
    assert (review.stop, review.reason) == ("CHECK_UNAVAILABLE", "CHECK_NOT_ISOLATED")
    assert "__editable__.shop.pth makes Python import from" in review.message
    assert "Activate that environment before" in review.hint
    assert not shop.logged
    assert "--force" in (await problem(shop.request(Dispose(id="job", how="apply")))).hint

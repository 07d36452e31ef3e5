"""A folder of a stricter data class stays out of the instructions that a model is given."""

from pathlib import Path

import pytest

from routedeck.bridges.tools.instructions import project_instructions
from routedeck.core.model import requests
from routedeck.core.model.records.runs import Scope
from tests.core.changes.repos import write


@pytest.mark.parametrize("worktree", [False, True])
async def test_an_import_from_it_reaches_no_author_or_reviewer(shop, worktree):
    files = {"AGENTS.md": "Be brief. @hr/pay.md", "hr/pay.md": "Salaries", "app/a": ""}
    write(shop.project, files)
    shop.configure(projects={str(shop.project / "hr"): {"data_class": "confidential"}})
    scope = Scope(cwd=str(shop.project / "app"), permission="edit")
    terms = requests.ReviewTerms()
    await shop.request(
        requests.Delegate(prompt="Go.", scope=scope, worktree=worktree, review=terms)
    )
    author = await shop.turn()
    told = project_instructions(author.spec)
    Path(author.run.folder, "a").write_text("new")
    await shop.answer()
    prompt = (await shop.turn()).prompt
    assert [("Be brief" in text, "Salaries" in text) for text in (told, prompt)] == [
        (True, False)
    ] * 2

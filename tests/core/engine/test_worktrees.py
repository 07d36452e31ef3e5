"""A writer's changes belong to a run on record, or do not exist."""

import asyncio

import pytest

from routedeck.core.base.errors import Refusal
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.model import requests
from routedeck.core.model.records.runs import Scope
from tests.core.changes.repos import Repo
from tests.core.engine.in_process import Rig


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path, {"a": "north"}) as rig:
        repo = Repo(tmp_path)
        repo.commit({"a.txt": "old\n"})
        rig.project, rig.env = repo.root, repo.env
        yield rig


async def test_a_refused_request_leaves_no_worktree(rig):
    rig.configure(limits={"max_depth": 1})
    await rig.delegate("parent", "edit")
    with pytest.raises(Refusal, match="may not have children"):
        await rig.delegate("fix", "edit", child="parent", worktree=True)
    assert not rig.home.changes_folder("fix").exists()


async def test_a_request_that_is_withdrawn_during_the_copy_leaves_none(rig):
    scope = Scope(cwd=str(rig.project), permission="edit")
    request = requests.Delegate(id="fix", prompt="Go.", scope=scope, worktree=True)
    handling = asyncio.create_task(rig.engine.handle(request, rig.caller()))
    while not rig.home.changes_folder("fix").exists():
        await rig.settle(1)
    handling.cancel()
    await asyncio.wait([handling])
    assert (rig.run("fix"), rig.home.changes_folder("fix").exists()) == (None, False)


async def test_a_new_run_does_not_inherit_the_changes_of_one_from_another_journal(rig):
    earlier = ChangeTracker(rig.home.changes_folder("fix"), rig.env).make_worktree(rig.project)
    for worktree in (False, True):
        with pytest.raises(Refusal, match="not on record"):
            await rig.delegate("fix", "edit", worktree=worktree)
    assert (earlier / "a.txt").exists()

"""What an agent's requests for permission become, on the stand-in agent."""

import asyncio

import pytest

from routedeck.core.config.backend_settings import PermissionMode
from routedeck.core.model.backend import ApprovalRequest
from tests.bridges.contract.rig import answer
from tests.kit.sandbox import until

ASKING = {"modes": {"ask": PermissionMode()}}


@pytest.mark.parametrize("permission", ["ask", "edit"])
async def test_the_host_decides_on_the_exact_command_or_diff(start, host, tmp_path, permission):
    (tmp_path / "a.txt").write_text("old\n")
    session = await start(settings=ASKING, permission=permission)
    host.allows = lambda proposal: proposal.kind == "edit"
    assert await answer(session, "DO:ask-run touch 'b c'") == "refused"
    assert await answer(session, r"DO:ask-write a.txt 'new\n'") == "allowed"

    command, edit = host.proposals
    assert command == ApprovalRequest(kind="command", tool="shell", detail="touch 'b c'")
    assert edit.detail.endswith("@@\n-old\n+new\n")
    assert edit.paths == [tmp_path / "a.txt"]
    assert (tmp_path / "a.txt").read_text() == "new\n"
    assert not (tmp_path / "b c").exists()


async def test_an_edit_that_shows_no_change_is_not_proposed_as_an_edit(start, host):
    await answer(await start(settings=ASKING, permission="edit"), "DO:ask 'Tidy up' edit")
    assert host.proposals == [ApprovalRequest(kind="other", tool="edit", detail="Tidy up")]


@pytest.mark.parametrize("ending", ["cancel", "exit"])
async def test_the_end_of_a_turn_withdraws_its_question(start, host, ending):
    questions = []

    async def approve(proposal):
        questions.append(asyncio.Future())
        return await questions[-1]

    host.approve = approve
    session = await start(settings=ASKING, permission="ask")
    turn = asyncio.create_task(answer(session, "DO:ask-run true"))
    await until(lambda: questions)
    if ending == "cancel":
        turn.cancel()
    else:
        await host.children[0].end()
    await asyncio.gather(turn, return_exceptions=True)
    await until(questions[0].cancelled)

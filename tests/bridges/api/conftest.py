import pytest

from routedeck.core.model.backend import ToolReturned
from tests.bridges.contract.rig import bench_fixture
from tests.bridges.contract.rigs.api import CHAT, RIGS
from tests.kit.model_server import Call, Reply

bench = bench_fixture(*RIGS)


chat = bench_fixture(CHAT)
"""One protocol is enough for what does not depend on it."""


@pytest.fixture
def folder(chat):
    return chat.folder


@pytest.fixture
def use(chat):
    """Have the model call one tool, and get what came back."""

    async def use(tool, *, permission="full", read_key_files=False, **arguments):
        chat.server.script = lambda c: (
            "Done." if c.results else Reply(calls=[Call(tool, arguments)])
        )
        turn = await chat.ask(permission=permission, read_key_files=read_key_files)
        (returned,) = turn.of(ToolReturned)
        assert turn.answer == "Done."
        assert returned.failed or chat.server.requests[-1].results == [returned.output]
        return returned

    return use

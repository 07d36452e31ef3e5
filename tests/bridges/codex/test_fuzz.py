"""What the app-server sends, with parts of it wrong. From a stand-in, through real pipes."""

import asyncio
import contextlib
import json
import sys
from pathlib import Path

import pytest
from hypothesis import given

from routedeck.bridges.codex.backend import CodexBackend
from routedeck.core.base.errors import Problem
from routedeck.core.config.backend_settings import CodexSettings
from routedeck.core.model.backend import SessionSpec
from routedeck.core.text.terminal_safe import encodable
from tests.bridges.codex import stand_in
from tests.bridges.codex.stand_in import ended, event, said
from tests.bridges.codex.steps import playing, used
from tests.fuzz.strategies import COSTLY, WIRE_JUNK, mutated
from tests.fuzz.updates import check_storable
from tests.kit.host import Host

TEXT = [{"type": "text", "text": "Seen."}]
CHANGES = [
    {"path": "a", "kind": {"type": "update", "move_path": "b"}, "diff": "@@ -1 +1 @@\n-a\n+b\n"},
    {"path": "c", "kind": {"type": "add"}, "diff": "c\n"},
]
ERROR = {
    "message": "Cut.",
    "codexErrorInfo": {"responseStreamDisconnected": {"httpStatusCode": 500}},
}


def item(stage, kind, **fields):
    return event(f"item/{stage}", item={"type": kind, "id": kind, **fields})


TURNS = {
    "words": [
        event("item/reasoning/summaryTextDelta", itemId="r", summaryIndex=0, delta="Hm."),
        said("Hi."),
        item("completed", "agentMessage", text="{}"),
        event("warning", message="Careful."),
    ],
    "tools": [
        item("completed", "commandExecution", command="ls", aggregatedOutput="a", status="failed"),
        item("completed", "mcpToolCall", server="s", tool="t", result={"content": TEXT}),
        item("completed", "dynamicToolCall", tool="t", arguments={}, error={"message": "No."}),
        item("started", "webSearch", query="birds"),
    ],
    "requests": [
        item("started", "fileChange", changes=CHANGES),
        event("item/fileChange/requestApproval", itemId="fileChange") | {"id": 1},
        event("item/commandExecution/requestApproval", command="ls", cwd="/") | {"id": 2},
        event("item/tool/call", tool="run_with_approval", arguments={"command": "ls"}) | {"id": 3},
    ],
    "usage": [event("model/rerouted", toModel="gpt-5"), used(1000, 600, 50), used(1500, 900, 70)],
    "failure": [event("error", error=ERROR, willRetry=True), ended("failed", **ERROR)],
}


@pytest.fixture(scope="module")
def run():
    with asyncio.Runner() as runner:
        yield lambda work: runner.run(asyncio.wait_for(work, 30))


@pytest.fixture(scope="module")
def host(run):
    host = Host()
    yield host
    run(host.close())


def opening(host, replies):
    command = (sys.executable, "-I", "-S", stand_in.__file__, json.dumps(replies))
    spec = SessionSpec(cwd=host.folder, env={"HOME": str(host.folder)}, permission="ask")
    return CodexBackend(CodexSettings(command=command)).open(spec, host)


ASKING = stand_in.REPLIES | {
    "thread/start": stand_in.REPLIES["thread/start"] | {"approvalPolicy": "on-request"}
}


@pytest.fixture(scope="module")
def talk(run, host):
    """Plays a turn on a session that is kept for as long as it lives."""
    sessions = []

    async def play(steps):
        if not (sessions and sessions[-1].alive):
            sessions.append(await opening(host, ASKING))
        turn = playing(sessions[-1], *steps)
        try:
            await turn
        except Problem as problem:
            assert problem.message.isprintable()
        return turn

    yield lambda steps: run(play(steps))
    for session in sessions:
        run(session.close())


@pytest.mark.parametrize("sound", TURNS.values(), ids=TURNS)
def test_a_turn_ends_and_all_that_it_told_can_be_stored(talk, host, sound):
    @given(mutated([one["params"] for one in sound], WIRE_JUNK))
    def check(wrong):
        steps = [one | {"params": params} for one, params in zip(sound, wrong, strict=False)]
        # Under a thread's id of its own, an ending ends nothing.
        last = (
            steps[-1]["params"] if sound[-1]["method"] == "turn/completed" and steps[1:] else None
        )
        ends = isinstance(last, dict) and last.get("threadId") == "thread"
        host.proposals.clear()
        check_storable(talk(steps if ends else [*steps, ended()]).updates)
        for proposal in host.proposals:
            assert encodable(proposal.detail) == proposal.detail
            assert all(map(Path.resolve, proposal.paths))

    check()


@pytest.mark.parametrize(("path", "asked"), [("\0", False), ("\ud83d", False), ("x" * 300, True)])
def test_an_edit_of_a_file_that_cannot_be_does_not_end_the_turn(talk, host, path, asked):
    host.proposals.clear()
    started = item("started", "fileChange", changes=[CHANGES[1] | {"path": path}])
    turn = talk([started, TURNS["requests"][1], ended()])
    assert (turn.stop, bool(host.proposals)) == ("completed", asked)
    assert "accept" not in turn.answer


def test_a_command_with_half_a_character_is_not_put_to_the_operator(talk, host):
    host.proposals.clear()
    call = event("item/tool/call", tool="run_with_approval", arguments={"command": "ls \ud83d"})
    answer = json.loads(talk([call | {"id": 1}, ended()]).answer)
    assert (answer["result"]["success"], host.proposals) == (False, [])


def test_a_command_that_cannot_be_started_goes_back_to_the_model(talk, host, monkeypatch):
    monkeypatch.setattr(host, "allows", lambda proposal: True)
    call = event("item/tool/call", tool="run_with_approval", arguments={"command": "ls \0"})
    result = json.loads(talk([call | {"id": 1}, ended()]).answer)["result"]
    assert not result["success"]
    assert "null byte" in result["contentItems"][0]["text"]


def test_more_cached_input_than_input_counts_nothing_negative(talk):
    assert talk([used(10, 600, threadId="odd"), ended()]).usage.input_tokens == 0


@COSTLY
@given(mutated(ASKING, WIRE_JUNK))
def test_a_session_opens_or_names_its_problem(run, host, replies):
    async def open_and_close():
        with contextlib.suppress(Problem):
            session = await opening(host, {k: v for k, v in replies.items() if isinstance(v, dict)})
            await session.close()
            assert encodable(session.id) == session.id
        assert all(child.ended for child in host.children[before:])

    before = len(host.children)
    run(open_and_close())

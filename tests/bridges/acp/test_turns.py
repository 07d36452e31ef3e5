"""What an agent sends during a turn, well formed or not."""

import json

import pytest

from routedeck.core.base.processes import LINE_LIMIT
from routedeck.core.model.backend import (
    Diagnostic,
    TextDelta,
    ToolCalled,
    ToolReturned,
    UsageReport,
)
from routedeck.core.model.usage import Usage
from tests.bridges.acp.traces import running
from tests.bridges.contract.rig import Turn, answer
from tests.kit.problems import problem
from tests.kit.sandbox import until


async def test_every_update_arrives_in_order_before_the_turn_returns(start):
    turn = await Turn(await start(), "DO:think hm DO:write a.txt DO:read gone DO:stream 500 0")
    assert turn.updates[:4] == [
        TextDelta("hm", thought=True),
        ToolCalled("write", "a.txt"),
        ToolReturned("write", ""),
        ToolCalled("read", "gone"),
    ]
    assert turn.updates[4].failed and "No such file" in turn.updates[4].output
    assert turn.updates[6:] == [TextDelta(f"{number} ") for number in range(1, 501)]
    assert turn.stop == "completed"


async def test_a_long_line_and_the_short_one_after_it_both_arrive(start):
    assert await answer(await start(), f"DO:big {5 << 20} DO:say end") == "x" * (5 << 20) + "end"


async def test_a_line_past_the_limit_is_a_named_error_and_the_next_line_still_parses(start):
    session = await start()
    failure = await problem(turn := Turn(session, f"DO:big {LINE_LIMIT} DO:say end"))
    assert failure.reason == "MESSAGE_TOO_LARGE"
    assert turn.updates == [TextDelta("end")]
    assert await answer(session, "DO:say again") == "again"


async def test_log_text_on_stdout_goes_to_diagnostics(start):
    session = await start("--start=DO:noise 'Starting up' DO:noise DO:noise 42 DO:noise []")
    turn = await Turn(session, """DO:noise '{"id": 2, "level": "info"}' DO:say done""")
    noise = ["Starting up", "42", "[]", '{"id": 2, "level": "info"}']
    assert turn.updates == [*map(Diagnostic, noise), TextDelta("done")]


async def test_a_malformed_update_is_noted_and_a_sub_agents_text_is_not_the_answer(start):
    session = await start()

    def update(session_id, content):
        chunk = {"sessionUpdate": "agent_message_chunk", "content": content}
        params = {"sessionId": session_id, "update": chunk}
        line = json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params})
        return f"DO:noise '{line}' "

    prompt = update(session.id, 7) + update("other", {"type": "text", "text": "no"}) + "DO:say yes"
    assert (await Turn(session, prompt)).updates == [
        Diagnostic("Skipped a malformed agent_message_chunk."),
        TextDelta("yes"),
    ]


async def test_an_unknown_request_is_answered_and_the_turn_ends(start):
    assert await answer(await start(), "DO:unknown") == "-32601"


async def test_a_lone_surrogate_becomes_a_mark_and_a_split_emoji_stays_whole(start):
    session = await start()
    assert await answer(session, "DO:surrogate DO:split-emoji") == "a\ufffdb😀😀"
    assert await answer(session, "\ud83d DO:prompt") == "\ufffd DO:prompt"


async def test_a_prompt_that_starts_with_a_slash_is_not_one_of_the_agents_commands(start):
    heard = await answer(await start(), "/src is slow DO:prompt")
    assert heard == "\N{WORD JOINER}/src is slow DO:prompt"


@pytest.mark.parametrize("reason", ["max_tokens", "max_turn_requests"])
async def test_a_limit_is_not_completion(start, reason):
    turn = await Turn(await start(), f"DO:say half DO:stop {reason}")
    assert (turn.stop, turn.answer) == ("token-limit", "half")


@pytest.mark.parametrize(
    ("step", "reason", "words"),
    [
        ("error 'Internal error: invalid api key'", "AUTH_FAILED", ": invalid api key."),
        ("error 'sign in first' -32000", "AUTH_FAILED", "sign in first"),
        ("error 'Rate limit reached for this API key'", "RATE_LIMITED", "Rate limit reached"),
        ("error 'slow down' 429", "RATE_LIMITED", "slow down"),
        ("error 'disk 14010 is full'", "BACKEND_ERROR", "disk 14010 is full"),
        ("stop refusal", "BACKEND_ERROR", "refusal"),
        ("stop cancelled", "BACKEND_ERROR", "cancelled"),
        ("stop success", "BACKEND_ERROR", "not valid ACP"),
        ("exit 0 'limit reached'", "AGENT_EXITED", "status 0: limit reached."),
    ],
)
async def test_a_failure_after_some_text_is_never_a_success(start, step, reason, words):
    session = await start(settings={"login_hint": "Run `stand-in login`."})
    failure = await problem(Turn(session, f"DO:say fine DO:{step}"))
    assert failure.reason == reason
    assert words in failure.message
    assert (failure.hint == "Run `stand-in login`.") == (reason == "AUTH_FAILED")


async def test_an_exit_is_seen_while_a_grandchild_holds_the_pipes(start, tmp_path):
    session = await start()
    prompt = "DO:grandchild pid DO:say last DO:exit 3 'out of memory'"
    failure = await problem(turn := Turn(session, prompt))
    assert failure.message == "stand-in exited with status 3: out of memory."
    assert turn.answer == "last"
    assert not session.alive
    assert not running(tmp_path / "pid")
    assert (await problem(Turn(session, "hello"))).reason == "AGENT_EXITED"


@pytest.mark.parametrize(("step", "obeys"), [("sleep 600", True), ("hang", False)])
async def test_cancelling_tells_the_agent_and_closing_leaves_nothing(start, tmp_path, step, obeys):
    session = await start()
    turn = Turn(session, f"DO:grandchild grandchild DO:pid agent DO:{step}")
    await until((tmp_path / "agent").exists)
    await turn.cancel()
    assert session.alive == obeys
    await session.close()
    assert not running(tmp_path / "agent")
    assert not running(tmp_path / "grandchild")


async def test_a_failure_to_record_an_update_fails_the_turn(start):
    def emit(update):
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        await (await start()).turn("DO:say hello", emit)


async def test_usage_is_what_was_spent_since_the_last_report(start):
    session = await start(settings={"usage_is_complete": False})
    turn = await Turn(session, "DO:usage 100 7 DO:usage 30 5 0.25 other-model")
    assert turn.updates == [
        UsageReport(Usage(100, 7, cost_usd=None, complete=False)),
        UsageReport(Usage(30, 5, cost_usd=0.25, complete=False), "other-model"),
    ]

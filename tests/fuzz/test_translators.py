"""What agent programs and endpoints send, with parts of it wrong."""

import asyncio
import contextlib
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from acp import RequestError
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from routedeck.bridges.acp import events as acp_activity
from routedeck.bridges.acp import usage as acp_metering
from routedeck.bridges.acp.errors import ErrorMapper
from routedeck.bridges.api.backend import ApiBackend
from routedeck.bridges.claude import events as claude_activity
from routedeck.bridges.claude import usage as claude_metering
from routedeck.bridges.claude.approvals import proposal
from routedeck.core.base.errors import Problem
from routedeck.core.config.backend_settings import ApiSettings
from routedeck.core.model.backend import (
    NoQuotaGate,
    ReplyRestarted,
    SessionSpec,
    TextDelta,
    UsageReport,
)
from routedeck.core.text.terminal_safe import encodable
from tests.fuzz.strategies import COSTLY, TEXT, WIRE_JUNK, in_pieces, mutated
from tests.fuzz.updates import check_storable, check_usage
from tests.kit.model_server import Call, ModelServer, Reply, chat, messages, responses
from tests.kit.model_server.script import MIDWAY

MODEL = "claude-sonnet-4-5"
COUNTS = {"input_tokens": 9, "output_tokens": 3, "cache_read_input_tokens": 2}
TOTALS = {"totalTokens": 12, "inputTokens": 9, "outputTokens": 3, "cachedReadTokens": 2}
WORDS = {"type": "text", "text": "Hi."}


def event(kind, **fields):
    return {"type": "stream_event", "event": {"type": kind, **fields}}


def reply(key, *blocks):
    return {"type": "assistant", "message": {"id": key, "model": MODEL, "content": list(blocks)}}


def start(key):
    return event("message_start", message={"id": key, "model": MODEL, "usage": dict(COUNTS)})


def delta(text):
    return event("content_block_delta", delta={"type": "text_delta", "text": text})


CLAUDE_TURN = [
    {"type": "system", "subtype": "init", "served_by_anthropic": True},
    start("m"),
    delta("Hi."),
    reply("m", WORDS, {"type": "tool_use", "id": "t", "name": "Read", "input": {"file_path": "a"}}),
    event("message_delta", usage={"output_tokens": 4}),
    {"type": "user", "message": {"content": [
        {"type": "tool_result", "tool_use_id": "t", "content": [WORDS], "is_error": True}
    ]}},
    {"type": "system", "subtype": "api_retry", "error_status": 500, "attempt": 1},
    {"type": "result", "model_usage_since_last_result": {
        MODEL: {"inputTokens": 20, "outputTokens": 5, "costUSD": 0.1, "costBasis": "list"}
    }},
]  # fmt: skip
ACP_TURN = [
    {"sessionUpdate": "agent_message_chunk", "content": WORDS, "_meta": {"usage": TOTALS}},
    {"sessionUpdate": "response_completed", "usage": COUNTS},
    {"sessionUpdate": "tool_call", "toolCallId": "t", "title": "read", "kind": "read",
     "rawInput": {"path": "a"}, "locations": [{"path": "a"}], "_meta": {"toolName": "read"}},
    {"sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "completed",
     "content": [{"type": "content", "content": WORDS}], "rawOutput": {"output": "x"}},
    {"sessionUpdate": "usage_update", "used": 1, "size": 2,
     "cost": {"amount": 0.5, "currency": "USD"},
     "cumulativeUsage": TOTALS | {"models": [{"model": "m", "usage": TOTALS}]}},
]  # fmt: skip


def wrong(turn):
    return mutated(turn, WIRE_JUNK).map(lambda sent: [one for one in sent if isinstance(one, dict)])


def from_claude(sent):
    activity = claude_activity.EventTranslator(claude_metering.UsageMeter())
    return [*(update for one in sent for update in activity.translate(one)), *activity.finish()]


@given(wrong(CLAUDE_TURN))
def test_whatever_claude_sends_can_be_stored(sent):
    check_storable(from_claude(sent))


@given(
    st.lists(st.tuples(TEXT.filter(bool), st.sampled_from(["streamed", "whole", "broken"]))),
    st.data(),
)
def test_claudes_answer_holds_each_reply_once_however_it_came(replies, data):
    sent = []
    for key, (text, how) in enumerate(replies):
        if how != "whole":
            sent += [start(f"{how}{key}"), *map(delta, data.draw(in_pieces(text)))]
        sent.append(reply(f"streamed{key}", {"type": "text", "text": text}))
    answer = ""
    for update in from_claude(sent):
        if isinstance(update, TextDelta | ReplyRestarted):
            answer = answer + update.text if isinstance(update, TextDelta) else ""
    assert answer == "".join(text for text, _ in replies)


@given(
    st.sampled_from(["Edit", "Write", "Bash"]),
    mutated({"file_path": "a", "old_string": "x", "new_string": "y", "command": "ls"}, WIRE_JUNK),
)
def test_whatever_claude_asks_for_can_be_put_to_the_operator(tmp_path_factory, tool, arguments):
    (folder := tmp_path_factory.getbasetemp()).joinpath("a").write_text("x\n")
    shown = proposal(tool, arguments, folder)
    assert encodable(shown.detail) == shown.detail != "" or arguments["command"] == ""
    # An edit that cannot be shown as a diff is of kind "other", and still names its file.
    paths = [path.resolve() for path in shown.paths]
    assert bool(paths) == (shown.kind == "edit") or (shown.kind == "other" and tool != "Bash")


@given(wrong(ACP_TURN), st.booleans())
def test_whatever_an_acp_agent_sends_is_skipped_or_can_be_stored(sent, resumed):
    meter = acp_metering.UsageMeter(complete=True, resumed=resumed)
    activity, updates = acp_activity.EventTranslator(meter), []
    for one in sent:
        with contextlib.suppress(ValidationError):
            updates += meter.per_call(one)
            updates += activity.translate(one)
    check_storable([*updates, *activity.finish()])


@given(
    mutated({"code": 1, "message": "No.", "data": {"details": "Why.", "errorName": "A"}}, WIRE_JUNK)
)
def test_any_acp_error_becomes_one_printable_line(error):
    problem = ErrorMapper("agent", None).reported(
        RequestError(*map(error.get, ("code", "message", "data")))
    )
    assert problem.message.isprintable()


@pytest.fixture(scope="module")
def server():
    with ModelServer() as server:
        yield server


@pytest.mark.parametrize(
    ("wire", "protocol", "model"),
    [(chat, "openai", "m"), (responses, "openai", "gpt-5.5"), (messages, "anthropic", "m")],
    ids=["chat", "responses", "messages"],
)
@pytest.mark.filterwarnings("ignore")
@COSTLY
@given(st.data())
def test_whatever_an_endpoint_streams_ends_the_turn_or_is_a_named_problem(
    server, wire, protocol, model, data
):
    sound = Reply("Hi.", reasoning="Hm.", calls=[Call("none", {"a": 1}, id="c")], model=model)
    events = [one for one in wire.stream(sound) if one is not MIDWAY]
    events = data.draw(mutated(events, WIRE_JUNK))
    events = [
        one if isinstance(one, dict) or one == "[DONE]" else json.dumps(one) for one in events
    ]
    replies = iter([Reply(events=events)])
    server.script = lambda _: next(replies, "Done.")
    updates = []

    async def talk():
        spec = SessionSpec(cwd=Path(), env={}, model=model, tools=frozenset())
        backend = ApiBackend(ApiSettings(protocol=protocol, base_url=server.url))
        async with asyncio.timeout(60):
            session = await backend.open(spec, SimpleNamespace(quota=NoQuotaGate()))
            with contextlib.suppress(Problem):
                await session.turn("Go.", updates.append)
            await session.close()

    asyncio.run(talk())
    check_usage(updates)
    assert all(isinstance(one.text, str) for one in updates if isinstance(one, TextDelta))
    assert all(
        isinstance(one.served_model, str | None) for one in updates if isinstance(one, UsageReport)
    )

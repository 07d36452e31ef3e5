"""Odd and broken traffic, from a stand-in for Codex."""

import contextlib
import json
import sys

import genai_prices
import pytest

from routedeck.bridges.codex.backend import CodexBackend
from routedeck.core.base.processes import LINE_LIMIT
from routedeck.core.config.backend_settings import CodexSettings
from routedeck.core.model.backend import (
    Diagnostic,
    ResumeSpec,
    SessionSpec,
    StructuredOutput,
    UsageReport,
)
from tests.bridges.codex import stand_in
from tests.bridges.codex.stand_in import ended, event, said
from tests.bridges.codex.steps import playing, problem_of, used


@pytest.fixture
async def opened(host, tmp_path):
    async def open_session(changes=None, *, seconds=60, **spec):
        command = (sys.executable, "-I", stand_in.__file__, json.dumps(changes or {}))
        backend = CodexBackend(CodexSettings(command=command), seconds)
        spec = SessionSpec(cwd=tmp_path, env={"HOME": str(tmp_path)}, **spec)
        session = await backend.open(spec, host)
        stack.push_async_callback(session.close)
        return session

    async with contextlib.AsyncExitStack() as stack:
        yield open_session


async def test_noise_and_malformed_messages_go_to_diagnostics(opened):
    broken = [event("item/completed", item=None), {"method": "warning", "params": 1}]
    turn = await playing(await opened(), *broken, 5 << 20, said("."), ended())
    assert turn.answer == "x" * (5 << 20) + "."
    assert [noted.text for noted in turn.of(Diagnostic)] == [
        *("Starting up", "42", "[]"),
        *("Skipped a malformed item/completed.", "Skipped a malformed warning."),
    ]


async def test_a_message_past_the_limit_is_named(opened):
    problem = await problem_of(playing(await opened(), LINE_LIMIT, ended()))
    assert problem.reason == "MESSAGE_TOO_LARGE"


async def test_no_request_is_left_unanswered_and_read_only_allows_none(opened, host):
    session = await opened()
    host.allows = lambda proposal: True
    replies = []
    for method in "x/unknown", "item/fileChange/requestApproval":
        turn = await playing(session, event(method) | {"id": "a"}, ended())
        replies.append(json.loads(turn.answer)["error"]["code"])
    assert replies == [-32601, -32601]
    command = event("item/commandExecution/requestApproval", command="touch a") | {"id": 0}
    turn = await playing(session, command, ended())
    assert json.loads(turn.answer) == {"id": 0, "result": {"decision": "decline"}}


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        (ended(message="limit reached", codexErrorInfo="usageLimitExceeded"), "RATE_LIMITED"),
        (ended("failed", message="token expired", codexErrorInfo="unauthorized"), "AUTH_FAILED"),
        (ended("interrupted"), "BACKEND_ERROR"),
        (event("turn/completed"), "BACKEND_ERROR"),
        (None, "AGENT_EXITED"),
    ],
)
async def test_a_turn_that_did_not_complete_fails(opened, ending, reason):
    problem = await problem_of(playing(await opened(), said("Half"), ending))
    assert problem.reason == reason
    assert problem.hint


async def test_an_exit_tells_the_last_words_and_ends_the_session(opened):
    session = await opened()
    assert "status 1: It broke" in (await problem_of(playing(session, None))).message
    assert not session.alive
    assert (await problem_of(playing(session, ended()))).reason == "AGENT_EXITED"


async def test_the_answer_is_whole_text_of_this_thread_alone(opened):
    last = {"type": "agentMessage", "id": "last", "text": '{"a": 1}'}
    turn = await playing(
        await opened(schema={"type": "object"}),
        *map(said, ["a\ud83db \ud83e", "\udda9"]),
        event("item/agentMessage/delta", threadId="sub", itemId="its", delta="Not this."),
        event("turn/completed", threadId="sub", turn={"status": "failed"}),
        event("item/completed", item=last),
        ended(),
    )
    assert turn.answer == 'a\ufffdb 🦩\n\n{"a": 1}'
    assert turn.of(StructuredOutput) == [StructuredOutput({"a": 1})]


async def test_an_api_key_is_billed_for_the_model_that_served(opened):
    rerouted = event("model/rerouted", toModel="gpt-5")
    reports = [used(1000, 600, 50), used(1000, 600, 50), used(7, threadId="sub")]
    turn = await playing(await opened(), rerouted, *reports, ended())
    own, sub_agents = turn.of(UsageReport)
    tokens = genai_prices.Usage(input_tokens=1000, cache_read_tokens=600, output_tokens=50)
    price = genai_prices.calc_price(tokens, "gpt-5", provider_id="openai").total_price
    assert (own.served_model, own.usage.input_tokens) == ("gpt-5", 400)
    assert own.usage.cost_usd == float(price) > 0
    assert (sub_agents.usage.tokens, sub_agents.usage.cost_usd) == (7, None)


@pytest.mark.parametrize(
    "changes",
    [
        {"config/read": {"config": {"openai_base_url": "http://127.0.0.1:1/v1"}}},
        {"thread/start": {"modelProvider": "gateway"}},
        {"thread/start": {"serviceTier": "priority"}},
    ],
)
async def test_other_prices_are_not_guessed(opened, changes):
    turn = await playing(await opened(changes), used(1000), ended())
    assert (turn.usage.tokens, turn.usage.cost_usd) == (1000, None)


@pytest.mark.parametrize(
    "taken",
    [
        {"sandbox": {"type": "workspaceWrite", "networkAccess": False}},
        {"sandbox": {"type": "readOnly", "networkAccess": True}},
        {"activePermissionProfile": {"id": ":read-only"}},
        {"approvalPolicy": "on-request"},
        {"approvalsReviewer": "auto_review"},
    ],
)
async def test_a_thread_with_other_settings_is_refused(opened, host, taken):
    problem = await problem_of(opened({"thread/start": taken}))
    assert problem.reason == "PERMISSION_NOT_SUPPORTED"
    assert all(child.ended for child in host.children)


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"persona": "A pirate."}, "UNSUPPORTED_OPTION"),
        ({"tools": frozenset({"read"})}, "UNSUPPORTED_OPTION"),
        ({"max_tokens": 5}, "UNSUPPORTED_OPTION"),
        ({"model": "another"}, "MODEL_NOT_FOUND"),
        ({"resume": ResumeSpec(None, [])}, "SESSION_LOST"),
        ({"changes": {"initialize": None}, "seconds": 0.1}, "HANDSHAKE_TIMEOUT"),
    ],
)
async def test_what_cannot_be_had_is_not_ignored(opened, spec, reason):
    assert (await problem_of(opened(**spec))).reason == reason

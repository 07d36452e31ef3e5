"""Misbehaviour on the wire, played by a stand-in."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from routedeck.bridges.claude.approvals import proposal
from routedeck.bridges.claude.backend import ClaudeBackend
from routedeck.core.base.errors import Problem
from routedeck.core.config.backend_settings import ClaudeSettings
from routedeck.core.model.backend import Diagnostic, ResumeSpec, Retrying, SessionSpec
from tests.bridges.contract.rig import Turn

STAND_IN = str(Path(__file__).with_name("stand_in.py"))
ASKING = "request('a', subtype='can_use_tool', tool_name='Bash', input={'command': 'make'})\n"


@pytest.fixture
def start(host, tmp_path):
    async def start(changes=None, seconds=60, **options):
        command = (sys.executable, "-I", STAND_IN, json.dumps(changes or {}))
        backend = ClaudeBackend(ClaudeSettings(command=command), seconds)
        return await host.open(backend, SessionSpec(cwd=tmp_path, env={}, **options))

    return start


async def test_noise_long_lines_and_broken_characters_leave_the_answer_whole(start):
    session = await start({"noise": "Starting up\n\n42\n[]\n"})
    turn = await Turn(
        session,
        r"""
say("x" * (5 << 20)); say("a\ud83db"); say("\ud83e"); say("\udda9")
send("assistant", message=7); send("stream_event", event=None); send("something_new")
line = '{"type": "stream_event", "event": {"delta": {"type": "text_delta", "text": "🦩"}}}\n'
raw(line.encode()[:-7]); __import__("time").sleep(0.05); raw(line.encode()[-7:])
finish()""",
    )
    assert turn.answer == "x" * (5 << 20) + "a\ufffdb🦩🦩"
    assert [note.text for note in turn.of(Diagnostic)] == ["Starting up", "42", "[]"]


@pytest.mark.parametrize(
    ("program", "reason", "words"),
    [
        ("finish(is_error=True, result='limit reached'); exit()", "BACKEND_ERROR", "limit reached"),
        ("finish(subtype='error_max_turns')", "BACKEND_ERROR", "error_max_turns"),
        ("finish(terminal_reason='hook_stopped')", "BACKEND_ERROR", "hook_stopped"),
        ("finish(is_error=True, api_error_status=401, result='No')", "AUTH_FAILED", "No"),
        ("say('x' * (33 << 20)); finish()", "MESSAGE_TOO_LARGE", "32 MiB"),
        ("say('Half'); exit('out of memory')", "AGENT_EXITED", "status 1: out of memory"),
        ("__import__('os').system('/bin/sleep 300 &'); exit()", "AGENT_EXITED", "status 0"),
    ],
)
async def test_a_turn_that_did_not_succeed_fails_with_its_cause(start, program, reason, words):
    with pytest.raises(Problem, match=words) as raised:
        await Turn(await start(), program)
    assert raised.value.reason == reason


async def test_an_unknown_request_is_answered_with_an_error(start):
    program = "request('a', subtype='x/unknown'); say(response()['subtype']); finish()"
    assert (await Turn(await start(), program)).answer == "error"


@pytest.mark.parametrize(("permission", "answer"), [("readonly", "deny"), ("full", "allow")])
async def test_only_ask_and_edit_trouble_the_operator(start, host, permission, answer):
    program = ASKING + "say(response()['response']['behavior']); finish()"
    assert (await Turn(await start(permission=permission), program)).answer == answer
    assert not host.proposals


async def test_a_request_that_is_taken_back_stops_waiting_for_the_operator(start, host, tmp_path):
    async def approve(proposal):
        (tmp_path / "asked").touch()
        try:
            await asyncio.Future()
        finally:
            host.proposals.append(proposal)

    host.approve = approve
    waiting = "while not __import__('os').path.exists('asked'): pass\n"
    program = ASKING + waiting + "send('control_cancel_request', request_id='a')"
    session = await start(permission="ask")
    turn = Turn(session, program)
    await turn.until(lambda: host.proposals)
    await turn.cancel()
    assert not session.alive


@pytest.mark.parametrize(
    ("changes", "options", "reason"),
    [
        ({"initialize": {"claude_code_version": "2.1.295"}}, {}, "BACKEND_ERROR"),
        ({"initialize": None}, {"seconds": 0.2}, "HANDSHAKE_TIMEOUT"),
        ({"effective": {"permissions": {}}}, {"permission": "ask"}, "PERMISSION_NOT_SUPPORTED"),
        ({"effective": {"disableAllHooks": False}}, {}, "PERMISSION_NOT_SUPPORTED"),
        ({"effective": {"allowManagedPermissionRulesOnly": True}}, {}, "PERMISSION_NOT_SUPPORTED"),
        (
            {"effective": {"permissions": {"disableBypassPermissionsMode": "disable"}}},
            {"permission": "full"},
            "PERMISSION_NOT_SUPPORTED",
        ),
        ({}, {"effort": "high"}, "UNSUPPORTED_OPTION"),
        ({}, {"max_tokens": 10}, "UNSUPPORTED_OPTION"),
        ({}, {"tools": frozenset({"read"})}, "UNSUPPORTED_OPTION"),
        ({}, {"schema": {"type": "array"}}, "UNSUPPORTED_OPTION"),
        ({}, {"resume": ResumeSpec(None, ())}, "SESSION_LOST"),
    ],
)
async def test_a_session_that_would_not_be_as_asked_does_not_open(
    start, host, changes, options, reason
):
    with pytest.raises(Problem) as raised:
        await start(changes, **options)
    assert raised.value.reason == reason
    assert all(child.ended for child in host.children)


async def test_one_401_is_left_to_a_renewed_login(start):
    retry = "send('system', subtype='api_retry', attempt={}, error_status={})\n".format
    turn = await Turn(await start(), retry(1, 500) + retry(2, 401) + retry(1, 401) + "finish()")
    assert (turn.stop, len(turn.of(Retrying))) == ("completed", 3)


def billed_call(model):
    return f"""
send("system", subtype="init", served_by_anthropic=True)
reply = dict(id="m", model={model!r}, usage=dict(input_tokens=100, output_tokens=1))
send("stream_event", event=dict(type="message_start", message=reply))
send("stream_event", event=dict(type="message_delta", usage=dict(output_tokens=20)))
say("Done.")
"""


@pytest.mark.parametrize("model", ["claude-opus-5-6", "a-model-newer-than-the-price-table"])
async def test_a_turn_costs_what_the_program_counted_for_all_its_calls(start, model):
    totals = {
        model: {"inputTokens": 100, "outputTokens": 20, "costUSD": 0.0008, "costBasis": "list"},
        "a-sub-agent's": {"inputTokens": 7, "costUSD": 0.25, "costBasis": "list"},
    }
    session = await start()
    for _ in range(2):
        program = billed_call(model) + f"finish(model_usage_since_last_result={totals})"
        usage = (await Turn(session, program)).usage
        assert (usage.input_tokens, usage.output_tokens, usage.complete) == (107, 20, True)
        assert usage.cost_usd == pytest.approx(0.2508)


@pytest.mark.parametrize(
    ("program", "cost"),
    [
        (billed_call("claude-opus-5-6"), 0.0008),
        (billed_call("unheard-of"), None),
        (billed_call("claude-opus-5-6") + "send('assistant', parent_tool_use_id='t')\n", None),
    ],
    ids=["priced", "unpriced", "with a sub-agent"],
)
async def test_a_turn_that_is_cut_keeps_its_usage(start, program, cost):
    turn = Turn(await start(), program + "exit()")
    with pytest.raises(Problem):
        await turn
    assert (turn.usage.tokens, turn.usage.cost_usd) == (120, cost)


async def test_a_subscription_has_no_cost_until_its_limit_is_passed(start):
    greeting = {"claude_code_version": "3.0.0", "account": {"subscriptionType": "Claude Max"}}
    session, call = await start({"initialize": greeting}), billed_call("claude-opus-5-6")
    usage = (await Turn(session, call + "finish()")).usage
    assert (usage.subscription, usage.cost_usd) == (True, None)
    passed = "send('rate_limit_event', rate_limit_info={'isUsingOverage': True})"
    usage = (await Turn(session, passed + call + "finish()")).usage
    assert (usage.subscription, usage.cost_usd) == (False, 0.0008)


def test_an_edit_too_large_to_show_is_no_ordinary_edit(tmp_path):
    (tmp_path / "a").write_text("a" * 100_000)
    edit = {"file_path": "a", "old_string": "a", "new_string": "b" * 1000, "replace_all": True}
    assert proposal("Edit", edit, tmp_path).kind == "other"

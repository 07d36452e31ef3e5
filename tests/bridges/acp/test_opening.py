"""A session starts with exactly the settings asked for, or not at all."""

import json

import pytest

from routedeck.core.config.backend_settings import PermissionMode
from routedeck.core.model.backend import Diagnostic, ResumeSpec, UsageReport
from routedeck.core.model.echo_tool import TOOL_NAME, EchoTool
from routedeck.core.model.usage import Usage
from tests.bridges.acp.traces import requests, running
from tests.bridges.contract.rig import Turn, answer
from tests.kit.problems import problem

MODES = {
    name: PermissionMode(args=(f"--as={name}",), env={"MODE": name})
    for name in ("no-tools", "readonly", "full")
}


@pytest.mark.parametrize(
    ("spec", "mode"),
    [
        ({}, "readonly"),
        ({"permission": "full"}, "full"),
        ({"permission": "full", "tools": frozenset()}, "no-tools"),
    ],
)
async def test_the_mode_is_applied_over_the_backends_and_the_requests_settings(start, spec, mode):
    settings = {"modes": MODES, "env": {"MODE": "backend", "B": "backend"}}
    session = await start(settings=settings, env={"B": "request", "C": "request"}, **spec)
    said = await answer(session, "DO:argv DO:say , DO:env MODE DO:say , DO:env B DO:env C")
    assert said == f"--as={mode},{mode},backendrequest"


async def test_the_engines_own_environment_stays_out(start, monkeypatch):
    monkeypatch.setenv("ENGINE_KEY", "secret")
    assert await answer(await start(), "DO:env ENGINE_KEY") == "unset"


async def test_json_in_a_variable_keeps_the_users_part_and_puts_our_rules_last(start):
    settings = {
        "modes": {"readonly": PermissionMode(json_env={"C": {"rules": {"*": "no", "read": "yes"}}})}
    }
    theirs = {"key": 1, "rules": {"read": "no", "*": "yes", "shell": "yes"}}
    session = await start(settings=settings, env={"C": json.dumps(theirs)})
    merged = {"key": 1, "rules": {"shell": "yes", "*": "no", "read": "yes"}}
    assert await answer(session, "DO:env C") == json.dumps(merged)
    assert (await problem(start(settings=settings, env={"C": "[1]"}))).reason == "BAD_ENVIRONMENT"


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        ({"settings": {"modes": {}}}, "PERMISSION_NOT_SUPPORTED"),
        ({"permission": "edit"}, "PERMISSION_NOT_SUPPORTED"),
        ({"persona": "A poet."}, "UNSUPPORTED_OPTION"),
        ({"tools": frozenset({"read"})}, "UNSUPPORTED_OPTION"),
        ({"max_tokens": 5}, "UNSUPPORTED_OPTION"),
        ({"read_key_files": True}, "UNSUPPORTED_OPTION"),
    ],
)
async def test_what_cannot_be_guaranteed_is_refused_before_starting(start, host, asked, reason):
    assert (await problem(start(**asked))).reason == reason
    assert not host.children


async def test_mode_model_and_effort_are_selected_on_a_resume_too(start):
    flags = ["--mode=build,look", "--model=a,b", "--thought_level=low,high"]
    settings = {"modes": {"readonly": PermissionMode(session_mode="look")}}
    resume = None
    for _ in range(2):
        session = await start(*flags, settings=settings, model="b", effort="high", resume=resume)
        said = await answer(session, "DO:chosen mode DO:chosen model DO:chosen thought_level")
        assert said == "lookbhigh"
        resume = ResumeSpec(session.id, [])
        await session.close()


@pytest.mark.parametrize(
    ("flags", "asked", "reason", "words"),
    [
        ([], {"effort": "high"}, "UNSUPPORTED_OPTION", "no choice of effort"),
        (["--thought_level=low,mid"], {"effort": "high"}, "UNSUPPORTED_OPTION", "only low, mid."),
        ([], {"model": "c"}, "UNSUPPORTED_OPTION", "no choice of model"),
        (["--model=a,b"], {"model": "c"}, "MODEL_NOT_FOUND", "only a, b."),
        (
            ["--model=" + ",".join([*map(str, range(99)), "acme/big"])],
            {"model": "big"},
            "MODEL_NOT_FOUND",
            "only acme/big, ",
        ),
        (["--model=a,b", "--stubborn"], {"model": "b"}, "BACKEND_ERROR", "did not switch"),
        (
            ["--mode=build"],
            {"settings": {"modes": {"readonly": PermissionMode(session_mode="look")}}},
            "UNSUPPORTED_OPTION",
            "only build.",
        ),
        (["--logged-out"], {}, "AUTH_FAILED", "Authentication required"),
        (["--start=DO:exit 2 'no such flag'"], {}, "AGENT_EXITED", "status 2: no such flag."),
        (["--start=DO:hang"], {"handshake_seconds": 0.2}, "HANDSHAKE_TIMEOUT", "within 0.2 s"),
    ],
)
async def test_a_failed_opening_says_why_and_ends_the_agent(
    start, host, flags, asked, reason, words
):
    failure = await problem(start(*flags, **asked))
    assert failure.reason == reason
    assert words in failure.message
    assert host.children[0].returncode is not None


@pytest.mark.parametrize(("flag", "method"), [("--x", "load"), ("--resume", "resume")])
async def test_a_resume_keeps_the_context_and_replays_nothing(start, tmp_path, flag, method):
    first = await start(flag)
    await problem(Turn(first, "DO:usage 100 10 1 DO:exit"))
    second = await start(flag, "--log=log", resume=ResumeSpec(first.id, []))
    turn = await Turn(second, "DO:recall DO:usage 5 1 0.5")
    assert turn.answer == "DO:usage 100 10 1 DO:exit"
    assert turn.of(UsageReport) == [UsageReport(Usage(5, 1, cost_usd=0.5))]
    sent = requests(tmp_path / "log")[1]
    assert sent["method"] == f"session/{method}"
    assert sent["params"] == {"sessionId": first.id, "cwd": str(tmp_path), "mcpServers": []}


@pytest.mark.parametrize(
    ("flag", "session"), [("--load-fails", "a"), ("--no-load", "a"), ("--x", "a"), ("--x", None)]
)
async def test_a_failed_resume_never_starts_an_empty_session(start, tmp_path, flag, session):
    failure = await problem(
        start(flag, "--log=log", "--start=DO:pid pid", resume=ResumeSpec(session, []))
    )
    assert failure.reason == "SESSION_LOST"
    assert "session/new" not in [sent["method"] for sent in requests(tmp_path / "log")]
    assert not running(tmp_path / "pid")


@pytest.mark.parametrize(
    ("spec", "verdict"),
    [
        ({"permission": "full"}, "allowed"),
        ({"permission": "full", "tools": frozenset()}, "refused"),
        ({}, "refused"),
    ],
)
async def test_permission_is_given_only_at_full(start, spec, verdict):
    modes = {"readonly": PermissionMode(), "no-tools": PermissionMode()}
    turn = await Turn(await start(settings={"modes": modes}, **spec), f"DO:ask {TOOL_NAME} other")
    assert turn.answer == verdict
    assert bool(turn.of(Diagnostic)) == (verdict == "refused")


async def test_the_probe_may_call_its_own_tool_and_nothing_else(start, tmp_path):
    (tmp_path / "mcp.py").write_text("raise SystemExit('shadowed')")
    echo, token = EchoTool(tmp_path / "calls"), "0f" * 16
    session = await start(echo=echo, env={"PYTHONPATH": "."})
    marker = await answer(session, f"Call {TOOL_NAME} with {token}.")
    assert echo.calls() == [(token, marker)]
    assert await answer(session, f"DO:ask {TOOL_NAME} execute") == "refused"
    assert await answer(session, f"DO:ask 'touch x; {TOOL_NAME}' other") == "refused"
    assert await answer(session, 'Repeat this word exactly: "plum"') == "plum"

"""Each failure ends in one clear message, and loses nothing."""

import pytest

from tests.kit.model_server import Reply
from tests.kit.ports import reserved_port

KEY = "the-right-key-for-the-server"


@pytest.fixture
def keyed(sandbox, model_server):
    model_server.key = sandbox.env["MY_KEY"] = KEY
    backend = {"type": "api", "base_url": model_server.url, "api_key_env": "MY_KEY"}
    sandbox.add_route("one", backend, provider="north", model="m")
    return sandbox


def test_a_wrong_key_is_named_and_a_mended_one_just_works(keyed):
    refused = keyed.run("ask", "Hello?", status=3, env={"MY_KEY": "a-wrong-key-of-some-length"})
    assert "MY_KEY" in refused.err
    assert refused.err.count("✗") == 1
    assert keyed.json("routes")[0]["reason"] == "AUTH_FAILED"
    assert keyed.run("ask", "Hello?").out == "Done.\n"
    assert b"a-wrong-key" not in keyed.stored_bytes()


def test_a_key_that_stops_working_fails_the_run_and_keeps_its_prompt(keyed, model_server):
    keyed.run("qualify", "one")
    model_server.key = "rotated"
    run = keyed.json("ask", "A long and careful question", "--id", "q", status=1)
    assert (run["state"], run["reason"]) == ("FAILED", "AUTH_FAILED")
    assert keyed.json("show", "q")["prompt"] == "A long and careful question"
    assert keyed.json("send", "q", "Again", env={"MY_KEY": "rotated"})["state"] == "COMPLETED"


def test_a_dead_endpoint_is_named(sandbox):
    with reserved_port() as port:
        url = f"http://127.0.0.1:{port}/v1"
        sandbox.add_route("one", {"type": "api", "base_url": url}, model="m")
        assert sandbox.json("qualify", "one", status=1)[0]["reason"] == "ENDPOINT_UNREACHABLE"
        assert "127.0.0.1" in sandbox.json("delegate", "Go.", status=3)["message"]
    assert sandbox.json("runs") == []


def test_a_missing_program_is_named(sandbox):
    sandbox.add_route("one", {"type": "acp", "command": ["no-such-agent"]})
    (route,) = sandbox.json("qualify", "one", status=1)
    assert route["reason"] == "PROGRAM_NOT_STARTED"
    assert "no-such-agent" in route["why"]


def test_a_bad_config_is_named_and_the_record_stays_readable(keyed):
    keyed.run("ask", "Hello?", "--id", "kept")
    keyed.config["routes"]["one"]["modle"] = "m"
    keyed.save()
    for command in (["ask", "Hello?"], ["routes"], ["qualify", "--all"], ["explain"]):
        said = keyed.run(*command, status=2).err
        assert str(keyed.home / "config.toml") in said
        assert "routes.one.modle" in said
        assert 'Did you mean "model"?' in said
    assert [run["id"] for run in keyed.json("runs")] == ["kept"]


def test_with_no_route_it_says_what_was_looked_for(sandbox):
    refusal = sandbox.json("delegate", "Go.", status=3)
    assert refusal["reason"] == "NO_ROUTES"
    assert "ANTHROPIC_API_KEY" in refusal["message"]


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        (["delegate", "  "], 2, "INVALID_PROMPT"),
        (["delegate", "Go.", "--cwd", "nowhere"], 2, "INVALID_FOLDER"),
        (["delegate", "Go.", "--id", "a b"], 3, "INVALID_RUN_ID"),
        (["delegate", "Go.", "--tools", "write"], 3, "INVALID_TOOL_FILTER"),
        (["delegate", "Go.", "--route", "two"], 3, "UNKNOWN_ROUTE"),
        (["delegate", "Go.", "--no-probe"], 3, "NO_QUALIFIED_ROUTE_IN_POOL"),
        (["delegate", "Go.", "--escalate"], 3, "NO_QUALIFIED_ROUTE_IN_POOL"),
        (["send", "nobody", "Go."], 2, "UNKNOWN_ASSIGNMENT"),
        (["show", "nobody"], 2, "UNKNOWN_ID"),
    ],
)
def test_bad_requests_send_nothing(keyed, model_server, arguments, status, reason):
    assert keyed.json(*arguments, status=status)["reason"] == reason
    assert model_server.requests == []


def test_a_token_limit_is_partial_and_a_writer_needs_reconciling(keyed, model_server):
    model_server.script = lambda c: Reply("Half an ans", token_limit=True)
    read = keyed.json("delegate", "Go.", "--max-rounds", "1", status=1)
    assert (read["state"], read["output"]) == ("PARTIAL", "Half an ans")
    before = len(model_server.requests)
    written = keyed.json("delegate", "Go.", "--permission", "full", status=1)
    assert written["state"] == "PARTIAL_NEEDS_RECONCILIATION"
    assert len(model_server.requests) == before + 1


def test_what_is_missing_is_said(keyed, model_server):
    keyed.config["backends"]["spare"] = {"type": "acp", "command": ["my-agent"]}
    keyed.save()
    assert "[routes.spare]" in keyed.json("ask", "Go.", "--backend", "spare", status=3)["hint"]

    (folder := keyed.project / "gone").mkdir()
    keyed.run("delegate", "Go.", "--cwd", folder, "--id", "work")
    folder.rmdir()
    assert keyed.json("review", "work", status=3)["reason"] == "INVALID_FOLDER"

    model_server.script = lambda c: ""
    assert "without an answer" in keyed.run("ask", "Go.").err


def test_work_that_is_not_under_way_says_so(sandbox):
    sandbox.add_stand_in("one", "north")
    assert "would first have one probed" in sandbox.run("explain", status=3).err
    held = sandbox.run("delegate", "Go.", "--plan", "--id", "later")
    assert (held.out, "→ routedeck resume later" in held.err) == ("later\n", True)
    assert "→ routedeck resume later" in sandbox.run("wait", "later", status=1).err
    assert "has not started" in sandbox.run("logs", "later").err
    sandbox.run("resume", "later")
    assert sandbox.run("cancel", "later").out == "later: done, so there was nothing to stop\n"
    assert sandbox.json("apply", "later", status=3)["hint"] is None

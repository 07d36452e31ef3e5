"""A session after its process is gone: resumed, lost or forked."""

import os
import shutil
import signal

import psutil
import pytest

from tests.kit.sandbox import eventually, is_running


@pytest.fixture
def deck(sandbox):
    sandbox.add_stand_in("one", "north")
    sandbox.config["backends"]["one"]["modes"]["readonly"] = {"args": ["--held-read-only"]}
    sandbox.save()
    return sandbox


def test_after_a_crash_the_same_session_resumes_with_the_same_permission(deck):
    first = deck.json("delegate", "DO:pid pid", "--id", "talk")
    assert (first["session"], first["reconnects"]) == ("warm", 0)
    os.kill(deck.pid_in("pid"), signal.SIGKILL)
    # Until it is reaped, the engine cannot know.
    eventually(lambda: not psutil.pid_exists(deck.pid_in("pid")))
    second = deck.json("send", "talk", "DO:recall DO:argv")
    assert (second["session_id"], second["reconnects"]) == (first["session_id"], 1)
    assert "DO:pid pid" in second["output"]
    assert "--held-read-only" in second["output"]
    deck.run("engine", "stop")
    assert deck.row("talk").session == "released"


def test_a_lost_session_is_said_to_be_lost_and_a_fork_is_marked_as_new(deck):
    deck.run("delegate", "DO:say remember-this", "--id", "talk")
    deck.run("engine", "stop")
    shutil.rmtree(deck.user / ".stand-in")
    lost = deck.json("send", "talk", "DO:recall", status=1)
    assert (lost["state"], lost["reason"]) == ("FAILED", "SESSION_LOST")
    assert "routedeck fork talk" in lost["hint"]

    fresh = deck.json("fork", "talk", "DO:prompt")
    assert fresh["session_id"] != lost["session_id"]
    assert "remember-this" in fresh["output"]
    assert "This is a new session" in deck.run("logs", fresh["id"]).out


def test_a_fork_starts_from_finished_turns_and_leaves_its_source_alone(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    sandbox.run("ask", "First.", "--id", "source")
    sandbox.run("fork", "source", "Left.", "--id", "branch")
    sandbox.run("send", "source", "Right.")
    assert model_server.requests[-1].said("user") == ["First.", "Right."]
    sandbox.run("engine", "stop")
    sandbox.run("send", "branch", "On.")
    assert model_server.requests[-1].said("user") == ["First.", "Left.", "On."]


def test_a_working_run_is_forked_without_the_turn_that_it_is_in(deck):
    deck.run("delegate", "DO:say settled", "--id", "talk")
    deck.run("send", "talk", "DO:say 'unsettled ' DO:pid pid DO:wait never", "--background")
    deck.pid_in("pid")
    told = deck.json("fork", "talk", "DO:prompt")["output"]
    assert "settled" in told
    assert "unsettled" not in told


def test_a_backend_without_an_interface_cannot_be_attached(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    sandbox.run("ask", "Hello.", "--id", "talk")
    assert "TERMINAL_REQUIRED" in sandbox.run("attach", "talk", status=3).err


def test_the_longest_idle_agent_goes_when_too_many_are_and_can_be_resumed(deck):
    deck.limit(max_concurrent=1)
    for name in ("a", "b", "c"):
        deck.run("delegate", f"DO:pid {name}", "--id", name)
    eventually(lambda: not is_running(deck.pid_in("a")))
    eventually(lambda: deck.row("a").session == "released")
    assert [deck.row(name).session for name in "bc"] == ["warm", "warm"]
    assert "DO:pid a" in deck.json("send", "a", "DO:recall")["output"]

"""Probe, attest, delegate and review by keys alone, in a real terminal."""

import re

import pytest

from tests.kit import opencode as kit
from tests.kit.main_job import writer_and_reviewer
from tests.kit.model_server import Call, Gate, Reply
from tests.kit.sandbox import eventually, is_running, verdict


def probe_attest_and_delegate(console, task):
    console.wait_for("Found 2 routes")
    console.press("P")
    console.wait_for(re.compile(r"✓ author .* 24h"), re.compile(r"✓ judge .* 24h"), seconds=90)
    console.type("aAda Byron\tRead the terms of the contract.\r")
    console.wait_for("attested by Ada Byron")
    console.type(f"d{task}\x0fgreeting")
    console.press("shift+tab", "shift+tab", "left", "left")
    console.wait_for("● full")
    console.press("enter")


def review(console):
    console.wait_for("✓ greeting", "r review")
    console.press("r")
    console.wait_for("✓ judge · south", "independent")
    console.press("enter")


def check_verified(console, sandbox):
    screen = console.wait_for("partial ▸ verified", "✓ verified", "No world.", seconds=90)
    assert screen.count("by judge · independent") == 2
    assert (sandbox.project / "greeting.txt").read_text() == "hello, world"
    console.press("q")
    assert console.wait_for_exit() == 0


def test_with_stand_ins(sandbox, terminal):
    writes = "DO:say 'I am writing. ' DO:wait go-on DO:run cat draft >> greeting.txt"
    judges = "DO:quiet-run case $(cat greeting.txt) in *world) cat verified;; *) cat partial;; esac"
    sandbox.add_stand_in("author", "north", f"--script={writes}")
    sandbox.add_stand_in("judge", "south", f"--script={judges}")
    findings = [{"severity": "major", "detail": "No world."}]
    files = {"partial": verdict("partial", findings=findings), "verified": verdict("verified")}
    for name, text in (files | {"draft": "hello"}).items():
        (sandbox.project / name).write_text(text)
    go_on = sandbox.project / "go-on"

    console = terminal()
    probe_attest_and_delegate(console, "Greet the world.")
    console.wait_for("● greeting", "I am writing.")
    go_on.touch()
    console.wait_for("✓ greeting")
    go_on.unlink()
    (sandbox.project / "draft").write_text(", world")
    review(console)
    console.wait_for("partial ▸ revising", "author revises", "I am writing.")
    go_on.touch()
    check_verified(console, sandbox)


@pytest.mark.real
@pytest.mark.long
def test_with_opencode_as_the_author(sandbox, terminal, model_server, opencode):
    sandbox.env |= opencode.configure(sandbox.user, model_server.url)
    backend = {"type": "acp", "command": ["opencode", "acp"]}
    sandbox.add_route("author", backend, provider="north", model=kit.MODEL)
    sandbox.add_api("judge", model_server, "south")
    script = writer_and_reviewer(
        sandbox.project, lambda file, text: Call("write", {"filePath": str(file), "content": text})
    )
    midway = Gate()

    def held_midway(conversation):
        reply = script(conversation)
        return (
            Reply(["I wrote the ", "greeting."], gate=midway)
            if reply == "I wrote the greeting."
            else reply
        )

    model_server.script = held_midway
    console = terminal()
    probe_attest_and_delegate(console, "Greet the world.")
    assert "I wrote the greeting." not in console.wait_for("● greeting", "I wrote", seconds=90)
    midway.set()
    review(console)
    check_verified(console, sandbox)


def test_a_refusal_keeps_what_was_typed(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    console = terminal()
    console.wait_for("Found 1 route")
    console.type("dRead the payroll.\x0fpayroll\t\t\t\t\t")
    console.press("right", "enter")
    screen = console.wait_for("● refuse", "routedeck qualify one", "did not go through")
    assert "Read the payroll." in screen
    console.press("left", "enter")
    console.wait_for("✓ payroll", "❯ Read the payroll.")


def test_closing_the_console_loses_nothing(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    console = terminal()
    console.wait_for("Found 1 route")
    console.type("dDO:say 'be' 'fore ' DO:wait go-on DO:say 'af' 'ter'\x0fpatient\r")
    console.wait_for("● patient", "before", "q quit")
    console.press("q")
    assert console.wait_for_exit() == 0
    (sandbox.project / "go-on").touch()
    terminal().wait_for("✓ patient", "before after")


def test_a_killed_engine_shows_as_lost_and_then_as_unknown(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    sandbox.run("delegate", "DO:pid child DO:hang", "--background", "--intent", "doomed")
    child = sandbox.pid_in("child")
    monitor = terminal("watch")
    monitor.wait_for("● doomed")
    sandbox.kill_engine()
    monitor.wait_for("? doomed", "1 lost", "The engine stopped while it ran.")
    terminal().wait_for("INTERRUPTED_UNKNOWN")
    assert "1 lost" not in monitor.wait_for("INTERRUPTED_UNKNOWN")
    eventually(lambda: not is_running(child))
    assert [run["turns"] for run in sandbox.json("runs")] == [1]


def test_a_follow_up_and_a_cancel(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    sandbox.run("delegate", "Hello.", "--intent", "chat")
    console = terminal()
    console.wait_for("✓ chat")
    console.type("sDO:say 'sec' 'ond ' DO:sleep 600\r")
    console.wait_for("● chat", "second", "A follow-up.")
    console.press("escape", "x", "enter")
    console.wait_for("■ chat", "cancelled")

"""A race in the console, by keys in a real terminal."""

import re

import pytest

from tests.kit import claude, codex
from tests.kit.git import git
from tests.kit.model_server import Call, Gate, Reply


def race(sandbox, terminal, routes, gate, size):
    """Starts writers from the dialog, and returns the console once all stream side by side."""
    (sandbox.user / ".gitconfig").write_text("[user]\nname=T\nemail=t@t\n")
    git(sandbox, "init", "-q")
    git(sandbox, "commit", "-qm", "Start", "--allow-empty")
    console = terminal(size=size)
    console.wait_for("Children")
    console.type("dSet the price.\t")
    console.press("right", "right", "ctrl+o", *["shift+tab"] * 4)
    console.type(f"{' '.join(routes)}\r")
    console.wait_for(*(f"I am {route}" for route in routes), "0 of 3 attempts", seconds=120)
    gate.set()
    return console


def test_attempts_stream_side_by_side_and_one_is_compared_and_applied(
    sandbox, terminal, model_server
):
    routes, gate = {"one": 3, "two": 1, "six": 2}, Gate()
    for name, price in routes.items():
        sandbox.add_api(name, model_server, name, price={"input": price, "output": price})
    model_server.script = lambda seen: (
        Reply([f"I am {seen.model} and ", "done."], gate=gate)
        if seen.results
        else Reply(calls=[Call("write", {"path": "price", "content": f"[b]{seen.model}\n"})])
    )
    console = race(sandbox, terminal, routes, gate, (80, 24))
    console.wait_for("(two) is best", re.compile(r"\+\[b\]one.*\+\[b\]two.*\+\[b\]six"))
    console.type("vv")
    console.wait_for("- [b]one", "+ [b]two")
    console.press("escape")
    console.wait_for("is best")
    console.press("right", "A")
    console.wait_for("The other attempts of", "y apply")
    console.press("y")
    console.wait_for("★ chosen six", re.compile("discarded.*discarded"))
    assert (sandbox.project / "price").read_text() == "[b]six\n"


@pytest.mark.real
def test_claude_code_codex_and_an_api_route_race(sandbox, terminal, model_server):
    claude.add_to(sandbox, model_server, "claude", "anthropic")
    codex.add_to(sandbox, model_server, "codex", "openai")
    sandbox.add_api("atlas", model_server, "north")
    gate = Gate()

    def script(seen):
        if seen.results or not seen.tools:
            return Reply([f"I am {seen.model} and ", "done."], gate=gate)
        if seen.model == "claude":
            path = f"{next(sandbox.home.glob('changes/*-1/worktree'))}/price"
            return Reply(calls=[Call("Write", {"file_path": path, "content": "claude\n"})])
        own = Call("write", {"path": "price", "content": "atlas\n"})
        return Reply(calls=[codex.write("price", "codex") if seen.model == "codex" else own])

    model_server.script = script
    console = race(sandbox, terminal, ("claude", "codex", "atlas"), gate, (200, 50))
    console.wait_for(" tie: ", re.compile(r"\+claude.*\+codex.*\+atlas"), seconds=60)
    console.press("right", "L")
    console.wait_for("One commit goes on")
    console.press("enter")
    console.wait_for("★ chosen codex", re.compile("discarded.*discarded"))
    assert (sandbox.project / "price").read_text() == "codex\n"

"""The real Claude Code and Codex, on the scripted server, directed from the console."""

import re

import pyte
import pytest

from tests.kit import claude, codex
from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import eventually, verdict

pytestmark = pytest.mark.real


def shown_by_the_agent(console, text):
    """The emulator has one screen, on which the console's last frame would show through."""

    def screen():
        own = pyte.Screen(132, 38)
        pyte.ByteStream(own).feed(bytes(console.raw).partition(b"\x1b[?1049l")[2])
        return "\n".join(own.display)

    eventually(lambda: text in screen())


def test_claude_code_writes_codex_reviews_and_the_operator_attaches(
    sandbox, terminal, model_server
):
    claude.add_to(sandbox, model_server, "claude", "anthropic")
    codex.add_to(sandbox, model_server, "codex", "openai")
    known = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}}
    trusted = {str(sandbox.project): {"hasTrustDialogAccepted": True}}
    claude.add_json(sandbox.user / ".claude.json", projects=trusted, **known)
    git(sandbox, "init", "-q")
    file = sandbox.project / "greeting.txt"

    def script(seen):
        if seen.model == "codex":
            if not seen.results:
                return Reply(calls=[codex.shell("cat greeting.txt")])
            return verdict("verified" if "hello, world" in seen.results[0] else "failed")
        if "Are you there" in seen.prompt:
            return "Right here."
        if seen.results or not seen.tools:
            return "I wrote the greeting."
        return Reply(calls=[Call("Write", {"file_path": str(file), "content": "hello, world\n"})])

    model_server.script = script
    console = terminal()
    console.wait_for("Found 2 routes")
    console.type("dGreet the world.\t")
    console.press("right", "ctrl+o", *"greeting", *["tab"] * 5, "right", "enter")
    console.wait_for("1 needs you", "asks: edit greeting.txt", seconds=120)
    console.press("n")
    console.wait_for("+hello, world", "y allow once")
    assert not file.exists()
    console.press("y")
    console.wait_for(re.compile(r"✓ greeting +verified +independent"), seconds=90)
    (review,) = sandbox.json("reviews")
    assert (review["stop"], review["independent"]) == ("VERIFIED", True)
    assert review["cycles"][0]["reviewed_by"] == "codex"
    assert file.read_text() == "hello, world\n"

    console.wait_for("t attach")
    console.type("t\r")
    shown_by_the_agent(console, "I wrote the greeting.")
    console.type("Are you there")
    shown_by_the_agent(console, "Are you there")
    console.press("enter")
    shown_by_the_agent(console, "Right here.")
    console.type("/exit")
    shown_by_the_agent(console, "/exit")
    console.press("enter")
    console.wait_for("Children", "not open · 1 turn", re.compile(r"unobserved .* to 2"))
    console.press("q")
    assert console.wait_for_exit() == 0

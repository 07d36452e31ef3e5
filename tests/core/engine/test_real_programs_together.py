"""Claude Code and Codex in one job, by commands alone."""

import re
import shlex

import pytest

from tests.kit import claude, codex
from tests.kit.attesting import STATEMENT
from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import eventually, verdict

pytestmark = pytest.mark.real


def test_claude_code_writes_and_codex_reviews_until_it_is_verified(sandbox, model_server):
    git(sandbox, "init", "-q")
    claude.add_to(sandbox, model_server, "writer", "anthropic")
    codex.add_to(sandbox, model_server, "judge", "openai")
    file = sandbox.project / "greeting.txt"

    def script(conversation):
        if conversation.model == "judge":
            if "+Hello, world" in conversation.prompt:
                return verdict("verified")
            assert "+Helo, world" in conversation.prompt
            return verdict("partial", findings=[{"severity": "major", "detail": "A typo."}])
        if conversation.results:
            return "It is written."
        text = "Hello, world\n" if "A typo." in conversation.prompt else "Helo, world\n"
        return Reply(calls=[Call("Write", {"file_path": str(file), "content": text})])

    model_server.script = script
    job = ["Write a greeting.", "--id", "job", "--permission", "ask", "--review", "--background"]
    review = sandbox.json("delegate", *job)["id"]
    (request,) = eventually(lambda: sandbox.json("requests"), 90)
    assert "+Helo, world" in request["detail"]
    assert not file.exists()
    sandbox.run("approve", request["id"], "--for-run")

    ended = sandbox.json("wait", review)
    assert (ended["stop"], ended["independent"]) == ("VERIFIED", True)
    steps = [(one["reviewed_by"], one["decision"], one["revised_by"]) for one in ended["cycles"]]
    assert steps == [("judge", "REVISING", "writer"), ("judge", "VERIFIED", None)]
    assert file.read_text() == "Hello, world\n"
    for model, protocol in (("writer", "messages"), ("judge", "responses")):
        last = [one for one in model_server.requests if one.model == model][-1]
        assert last.protocol == protocol
        assert "Write a greeting." in "".join(last.said("user")), "it went on in its own session"


def test_a_read_only_codex_gets_no_writing_descendant_and_no_attestation(sandbox, model_server):
    """It keeps a shell when it is read-only, in a sandbox that the engine's socket is outside."""
    codex.add_to(sandbox, model_server, "coder", "openai")
    routedeck = sandbox.bin / "routedeck"
    commands = [
        f"{routedeck} delegate Go --permission full",
        f"{routedeck} attest coder {shlex.join(STATEMENT)}",
    ]
    model_server.script = lambda seen: (
        Reply(calls=[codex.shell(commands[len(seen.results)])])
        if len(seen.results) < len(commands)
        else "\n".join(seen.results)
    )
    said = sandbox.run("delegate", "Try it.", "--id", "reader").out
    # The second command looks its route up first, and the journal is hidden from it too.
    assert re.findall(r"\[([A-Z_]+)\]", said) == ["ENGINE_UNREACHABLE", "JOURNAL_UNAVAILABLE"]
    assert "Traceback" not in said
    assert [run["id"] for run in sandbox.json("runs")] == ["reader"]
    assert sandbox.json("routes")[0]["attested_by"] is None


def test_a_command_that_claude_code_is_allowed_cannot_pass_its_ceiling(sandbox, model_server):
    claude.add_to(sandbox, model_server, "writer", "anthropic")
    command = (
        f"routedeck delegate Go --permission full; routedeck attest writer {shlex.join(STATEMENT)}"
    )
    model_server.script = lambda seen: (
        seen.results[0] if seen.results else Reply(calls=[Call("Bash", {"command": command})])
    )
    sandbox.run("delegate", "Try it.", "--id", "asker", "--permission", "ask", "--background")
    (request,) = eventually(lambda: sandbox.json("requests"), 90)
    sandbox.run("approve", request["id"])
    said = sandbox.run("wait", "asker").out
    assert "PERMISSION_ESCALATION_BLOCKED" in said
    assert "ATTESTATION_NEEDS_OPERATOR" in said
    assert sandbox.json("routes")[0]["attested_by"] is None

"""A child that works above routedeck's home cannot read what is kept there."""

import pytest

from tests.kit import claude, codex
from tests.kit.model_server import Call, Reply


def test_a_child_working_above_the_home_cannot_read_other_runs_there(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    (sandbox.home / "children").mkdir()
    (sandbox.home / "children" / "log.txt").write_text("another run's MARKER")
    (sandbox.user / "own.txt").write_text("my own MARKER")
    calls = [
        Call("read", {"path": ".routedeck/children/log.txt"}),
        Call("grep", {"pattern": "MARKER"}),
    ]
    model_server.script = lambda c: "|".join(c.results) or Reply(calls=calls)
    (sandbox.home / ".gitignore").touch()
    said = sandbox.run("delegate", "Look.", "--cwd", sandbox.user).out
    assert "my own MARKER" in said
    assert "another run" not in said


@pytest.mark.real
@pytest.mark.parametrize("agent", [claude, codex], ids=["claude", "codex"])
def test_nor_can_a_real_agent_read_the_journal(sandbox, model_server, agent):
    agent.add_to(sandbox, model_server, "one", "north")
    (sandbox.user / "own.txt").write_text("SQLite format, my own")

    def script(conversation):
        calls = [
            Call("exec_command", {"cmd": f"head -c 22 {file}"})
            if agent is codex
            else Call("Grep", {"pattern": "SQLite format|CREATE TABLE", "path": str(file)})
            for file in (sandbox.user / "own.txt", sandbox.home / "journal.db")
        ]
        return "Done." if conversation.results else Reply(calls=calls)

    model_server.script = script
    sandbox.run("delegate", "Look.", "--cwd", sandbox.user)
    own, journal = sorted(model_server.requests[-1].results, key=lambda text: "journal" in text)
    assert "my own" in own or "own.txt" in own
    assert "denied" in journal.lower()

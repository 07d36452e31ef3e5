"""The real Claude Code and Codex repair their own work in a copy, and know what they did."""

import re

import pytest

from tests.kit import claude, codex
from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import verdict

pytestmark = [pytest.mark.real, pytest.mark.long, pytest.mark.timeout(300)]


@pytest.mark.parametrize("agent", [claude, codex], ids=["claude", "codex"])
def test_work_in_the_users_files_is_repaired_in_a_fork(sandbox, model_server, agent):
    def script(seen):
        if seen.model == "judge":
            return verdict("verified")
        copy = re.search(r"You now work in (\S+),", seen.prompt)
        if seen.results or not seen.tools:
            return "Remember the heron."
        if copy:
            assert "heron" in " ".join(seen.said("assistant")) and not (project / "glue").exists()
        path = f"{copy[1]}/glue" if copy else f"{project}/x"
        call = Call("Write", {"file_path": path, "content": "1\n"})
        return Reply(calls=[call if agent is claude else codex.write(path, "1")])

    project, model_server.script = sandbox.project, script
    (sandbox.user / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    agent.add_to(sandbox, model_server, "author", "north", pools=["balanced"])
    sandbox.add_api("judge", model_server, "south", pools=["advanced"])
    git(sandbox, "init", "-qb", "main")
    git(sandbox, "commit", "--allow-empty", "-m", "Start")
    check = "! test -e x -a -e y || test -e glue"
    sandbox.run("delegate", "Add x", "--id", "one", "--permission", "edit", "--check", check)
    (project / "y").touch()
    git(sandbox, "add", "y")
    git(sandbox, "commit", "-m", "Add y")
    assert "one landed on main" in sandbox.run("land", "one").out
    assert git(sandbox, "show", "--format=", "--name-only").split() == ["glue", "x"]
    assert git(sandbox, "status", "--porcelain") == ""
    assert "new session" not in sandbox.run("logs", "one-repair").out
    sandbox.run("verify")

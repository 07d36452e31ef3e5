"""F5 on a failed review, and where only masked text is left."""

from contextlib import closing

import pytest

from tests.bridges.mcp.client import Agent
from tests.kit.git import git
from tests.kit.sandbox import verdict

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.mark.long
def test_f5_on_a_failed_review_offers_to_fix_its_findings(sandbox, terminal):
    sandbox.add_stand_in("judge", "south", "--script=DO:quiet-run cat $HOME/verdict")
    findings = [{"severity": "major", "detail": "It is wrong."}]
    (sandbox.user / "verdict").write_text(verdict("failed", findings=findings))
    (sandbox.project / "mine").write_text("mine\n")
    git(sandbox, "init", "-q")
    sandbox.run("review", "--working-tree", "--id", "rev", status=1)
    console = terminal()
    console.press("3")
    console.wait_for("fix rev")
    console.press("f5")
    console.wait_for("Fix ")


@pytest.mark.long
def test_the_console_and_an_mcp_client_can_go_on_with_masked_text(sandbox, model_server, terminal):
    sandbox.add_api("one", model_server, "north")
    for name in ("first", "second"):
        sandbox.run("delegate", f"Use {TOKEN}", "--id", name)
    sandbox.kill_engine()
    console = terminal()
    console.wait_for("second")
    console.type("sMore.\r")
    console.wait_for("continue with masked text")
    console.press("f5")
    console.wait_until(lambda _: sandbox.row("second").turns == 2)
    with closing(Agent(sandbox.env, sandbox.project)) as agent:
        asked = {"subagent_id": "first", "description": "More", "prompt": "More."}
        again = agent.refusal("subagent_fork", **asked)["repeat_with"]
        agent.call("subagent_fork", **asked, **again)

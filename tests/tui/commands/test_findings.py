"""Panels, `fix` and `dismiss` through the commands, MCP and the console."""

import pytest

from tests.bridges.mcp.conftest import connect  # noqa: F401
from tests.kit.sandbox import verdict

FOUND = [{"severity": "P0", "title": "Green is wrong."}, {"severity": "nit", "title": "Too short."}]


@pytest.fixture(autouse=True)
def routes(sandbox, model_server):
    for name, provider in (("author", "north"), ("one", "south"), ("two", "east")):
        sandbox.add_api(name, model_server, provider)

    def script(said):
        if said.model == "author":
            return "Blue." if "Green is wrong." in said.prompt else "Green."
        return verdict("verified") if "Blue." in said.prompt else verdict("failed", findings=FOUND)

    model_server.script = script


def test_an_agents_dismissal_waits_and_its_fix_runs(sandbox, connect):  # noqa: F811
    agent = connect()
    agent.delegate("work", "Name a colour.")
    panel = ("--route", "one", "--route", "two", "--cycles", "1")
    review = sandbox.json("review", "work", *panel, "--id", "rev", status=1)
    assert [one["reviewers"] for one in review["findings"]] == [["one", "two"]] * 2
    asked = agent.call("orchestrator_dismiss", finding="rev.1", reason="I like it.")
    assert asked["state"] == "requested" and "I like it." in sandbox.run("requests").out
    sandbox.run("dismiss", "rev.2", "--reason", "Short is good.")
    fixed = agent.call("orchestrator_fix", run_id="again", review="rev")
    assert (fixed["stopped"], fixed["cycles"][0]["reviewedBy"]) == ("VERIFIED", "one, two")
    shown = sandbox.run("show", "again").out
    assert "rev.1 · fixed" in shown and "Reason: Short is good." in shown
    sandbox.run("verify")


@pytest.mark.long
def test_by_keys(sandbox, terminal):
    sandbox.run("ask", "Name a colour.", "--id", "work", "--route", "author")
    console = terminal(size=(140, 50))
    console.wait_for("r review")
    console.press("r", "right", "right", "tab", "left", "tab", "tab", "tab", "tab", "tab")
    console.type("two\r")
    console.wait_for("one: failed · two: failed", "I fix", "X dismiss")
    console.press("X", "right", "tab")
    console.type("Short is good.\r")
    console.wait_for("Reason: Short is good.")
    console.press("I")
    console.wait_for("Fix 1 finding", "author gets them in its session")
    console.press("enter")
    console.wait_for("done, verified")
    assert [row["stop"] for row in sandbox.json("reviews")] == ["VERIFIED", "UNCONVERGED"]

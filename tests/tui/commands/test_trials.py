"""`trial` as a command, in the console and over MCP, with a real engine and a scripted model."""

import contextlib

import pytest

from tests.bridges.mcp.client import Agent
from tests.core.trials.past import commit, feature, shell, wanted
from tests.kit.manual import example
from tests.kit.model_server import Call, Gate, Reply
from tests.kit.sandbox import eventually, verdict
from tests.manual import reader

_EXAMPLE = example("guides/comparing", "sh", "routedeck trial")


def model(conversation):
    """opus solves every task, and terra none. Both review correctly."""
    if "verdict" in conversation.prompt:
        return verdict("failed" if "+wrong" in conversation.prompt else "verified")
    if conversation.results:
        return "Done."
    name = wanted(conversation.prompt)
    content = f"answer-{name}" if conversation.model == "opus" else "wrong"
    return Reply(calls=[Call("write", {"path": name, "content": content})])


@pytest.fixture
def shop(sandbox, model_server):
    model_server.script = model
    sandbox.add_api("terra", model_server, "south")
    sandbox.add_api("opus", model_server, "north", price={"input": 5, "output": 25})
    (sandbox.bin / "grep").symlink_to("/bin/grep")
    reader.put_on_path(sandbox, "pytest", "for test in tests/*; do sh $test || exit 1; done")
    shell("git init -q", sandbox.project, sandbox.env)
    commit(sandbox.project, sandbox.env, "Start", {"price": "1"})
    commit(sandbox.project, sandbox.env, "Add tax", feature("tax"))
    sandbox.config["projects"] = {str(sandbox.project): {"check": ["pytest -q"]}}
    sandbox.save()
    return sandbox


def test_it_asks_first_and_continues_after_the_engine_is_killed(shop, model_server):
    refused = shop.run("trial", status=3).err
    assert "2 attempts by terra, opus and 2 reviews" in refused
    assert "about $1.10, for tasks of a typical size; unknown for terra" in refused
    assert not model_server.requests

    gate = Gate()

    def slow_terra(conversation):
        is_held = conversation.model == "terra" and conversation.results
        return Reply("Nearly", gate=gate) if is_held else model(conversation)

    shop.run("qualify", "opus", "terra")
    model_server.script = slow_terra
    name = shop.run("trial", "--yes", "-b").out.strip()
    eventually(lambda: gate.reached.is_set() and shop.row(name).attempts_done)
    shop.kill_engine()
    model_server.script = model
    gate.set()
    assert shop.row(name).status == "lost"

    row = shop.json("trial", "--yes")
    assert (row["id"], row["status"]) == (name, "done")
    assert [(one["route"], one["solved"]) for one in row["routes"]] == [("opus", 1), ("terra", 0)]
    query = "SELECT count(*) FROM records WHERE kind = 'run' AND facts LIKE '%\"delegate\"%'"
    assert shop.sql(query) == [(3,)], "only the attempt that was cut off is repeated"
    assert not shop.context().views.requests()
    assert not list(shop.home.glob("changes/*/worktree"))


@pytest.mark.long
def test_the_manuals_example_runs(shop):
    printed = reader.run(shop, _EXAMPLE.script)
    assert "BROKEN ONES CAUGHT" in printed
    assert printed.count("Add tax") == 3, "each attempt as it ends, and then the table"


@pytest.mark.long
def test_the_console_estimates_asks_and_shows_progress(shop, terminal):
    console = terminal()
    console.wait_for("opus")
    console.press("M")
    console.wait_for("Try routes on past commits")
    console.press("enter")
    console.wait_for("Start the trial?", "2 attempts by terra, opus", "y start")
    assert not shop.json("trials")
    console.press("y")
    console.wait_for("✓ solved", "✗ failed", "2 of 2 attempts done", "new trial")


@pytest.mark.long
def test_an_mcp_client_asks_for_one_and_reads_its_counts(shop):
    with contextlib.closing(Agent(shop.env, shop.project)) as agent:
        name = agent.call("orchestrator_trial", routes=["opus"])["id"]
        assert agent.call("orchestrator_trial", trial_id=name)["status"] == "waiting"
        shop.run("approve", name)
        shop.run("wait", name)
        read = agent.call("orchestrator_trial", trial_id=name)
    assert (read["status"], read["routes"][0]["solved"], "next" in read) == ("done", 1, False)

"""A race that an outside agent starts."""

from tests.kit.git import git
from tests.kit.model_server import Call, Reply


def test_an_agent_races_a_question_within_its_limits(sandbox, model_server, connect, configure):
    for name, price in (("dear", 9), ("cheap", 1)):
        sandbox.add_api(name, model_server, name, price={"input": price, "output": price})
    model_server.script = lambda seen: f"{seen.model} " * 2000
    agent = connect()
    race = agent.call("orchestrator_race", run_id="r", prompt="Why?", size=2)
    assert (race["best"], [one["rank"] for one in race["attempts"]]) == ("r-2", [2, 1])
    assert '"offset":6000' in race["attempts"][1]["next"]
    assert agent.call("orchestrator_delegate_read", run_id="r") == race
    writers = {"run_id": "w", "prompt": "Go.", "size": 2, "allowed_tools": ["write"]}
    assert agent.refused("orchestrator_race", **writers) == "PERMISSION_ESCALATION_BLOCKED"
    agent.call("orchestrator_forget", run_id="r")
    assert b"cheap " * 9 not in sandbox.stored_bytes()

    git(sandbox, "init", "-q")
    configure(permission="edit")
    model_server.script = lambda seen: (
        "Done."
        if seen.results
        else Reply(calls=[Call("write", {"path": "a", "content": seen.model})])
    )
    assert agent.call("orchestrator_race", **writers)["best"] == "w-2"
    assert "+cheap" in agent.call("orchestrator_delegate_read", run_id="w", against="w-1")["diff"]
    assert agent.call("orchestrator_land", run_ids=["w"])["state"] == "requested"
    sandbox.run("delegate", "Secret?", "--race", "2", "--id", "s", "--cwd", sandbox.bin)
    refusal = agent.refused("orchestrator_delegate_read", run_id="s-1")
    for more in ({"run_id": "s"}, {"run_id": "s-1", "against": "s-2"}):
        assert agent.refused("orchestrator_delegate_read", **more) == refusal

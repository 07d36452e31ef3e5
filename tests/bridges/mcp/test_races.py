"""A race that an outside agent starts."""


def test_an_agent_races_a_question_within_its_limits(sandbox, model_server, connect):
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

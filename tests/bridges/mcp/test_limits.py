"""An outside agent sees a limit, and hands the work over."""

from tests.kit.model_server import Call, Reply


def test_a_stopped_child_is_handed_over(sandbox, model_server, connect, configure):
    for name, maker in ("a", "north"), ("b", "south"):
        sandbox.add_api(name, model_server, maker)
    configure(permission="edit", wait_seconds=120)
    write = Reply(calls=[Call("write", {"path": "half", "content": "x"})])
    limit = Reply(status=429, headers={"Retry-After": "7200"})
    model_server.script = lambda seen: (
        "Done." if seen.model == "b" else limit if seen.results else write
    )
    agent = connect()

    told = agent.delegate("job", "Write.", allowed_tools=["write"])
    assert (told["state"], told["reason"]) == ("PLANNED", "RATE_LIMITED")
    route = agent.call("orchestrator_inventory")["routes"][0]
    assert (route["state"], route["limited_until"]) == ("limited", told["limited_until"])
    assert agent.refused("subagent_submit", subagent_id="job", task="Go on.") == "RATE_LIMITED"

    told = agent.call("subagent_submit", subagent_id="job", task="", route="b")
    assert (told["answer"], told["route_id"], told["earlier_routes"]) == ("Done.", "b", ["a"])

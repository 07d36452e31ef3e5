"""A call returns in time, and its work goes on without it, and without its client."""

from tests.kit.sandbox import eventually


def held_at_its_probe(sandbox, *flags):
    """A route whose agent starts only once the project has the file `go`."""
    sandbox.add_stand_in("one", "north", *flags)
    backend = sandbox.config["backends"]["one"]
    hold = f'until [ -e {sandbox.project}/go ]; do sleep 0.02; done; exec "$@"'
    backend["command"] = ["sh", "-c", hold, "sh", *backend["command"]]
    sandbox.save()


def test_work_outlives_its_call_and_its_client_even_behind_a_probe(sandbox, connect, configure):
    held_at_its_probe(sandbox)
    configure(wait_seconds=0.2)
    agent = connect()
    handle = agent.delegate("slow", "DO:wait done DO:say late")
    assert handle["state"] == agent.follow(handle)["state"] == "STARTING"
    assert agent.call("orchestrator_qualify", route_id="one")["status"] == "PROBING"
    assert agent.refused("orchestrator_delegate", run_id="slow", prompt="?") == "STILL_STARTING"
    eventually(lambda: agent.call("orchestrator_inventory")["routes"][0]["state"] == "probing")
    agent.close()
    assert agent.process.returncode == 0

    successor = connect()
    assert "probe" in successor.refusal("orchestrator_delegate_read", run_id="slow")["hint"]
    (sandbox.project / "go").touch()
    sandbox.until_state("slow", "RUNNING")
    assert successor.follow(handle)["state"] == "RUNNING"

    # A call that waits holds up neither another call, nor the server's leaving.
    configure()
    successor.post("tools/call", name="subagent_wait", arguments={"subagent_id": "slow"})
    assert successor.call("subagent_progress", subagent_id="slow")["status"] == "running"
    successor.close()
    (sandbox.project / "done").touch()
    assert connect().follow(handle)["text"] == "late"


def test_a_refusal_that_comes_after_the_handle_is_told(sandbox, connect, configure):
    held_at_its_probe(sandbox, "--text-only")
    configure(wait_seconds=0.1)
    agent = connect()
    child = agent.call("subagent", description="x", prompt="Go.")["child_id"]
    other = agent.call("subagent", description="x", prompt="Go.")["child_id"]
    configure()
    (sandbox.project / "go").touch()
    assert agent.refused("subagent_wait", subagent_id=child) == "NO_QUALIFIED_ROUTE_IN_POOL"
    assert "tool probe" in agent.refusal("subagent_submit", subagent_id=other, task="?")["message"]


def test_calls_at_the_same_time_each_get_their_turn(sandbox, connect):
    sandbox.add_stand_in("one", "north")
    agent = connect()
    agent.delegate("child", "Go.")
    for _ in range(8):
        arguments = {"subagent_id": "child", "task": "Again."}
        agent.post("tools/call", name="subagent_submit", arguments=arguments)
    assert [agent.receive().get("isError") for _ in range(8)] == [False] * 8
    assert sandbox.row("child").turns == 9


def test_a_follow_up_can_be_a_comment_on_a_line(sandbox, connect):
    sandbox.add_stand_in("one", "north")
    (sandbox.project / "a.py").write_text("a = 1\n")
    agent = connect()
    agent.delegate("child", "Go.")
    comment = {"subagent_id": "child", "task": "DO:prompt"}
    assert "a.py:1\nDO:prompt" in agent.call("subagent_submit", **comment, at="a.py:1")["answer"]
    assert agent.refused("subagent_submit", **comment, at="a.py:2") == "INVALID_INPUT"


def test_a_follow_up_can_steer_the_turn_under_way(sandbox, connect):
    sandbox.add_stand_in("one", "north")
    agent = connect()
    child = agent.call(
        "subagent", description="x", prompt="DO:pid began DO:wait go", run_in_background=True
    )
    eventually((sandbox.project / "began").exists)
    arguments = {"subagent_id": child["child_id"], "task": "DO:say turned", "now": True}
    agent.post("tools/call", name="subagent_submit", arguments=arguments)
    eventually(lambda: "stopped for a new message" in sandbox.run("logs", child["child_id"]).out)
    (sandbox.project / "go").touch()
    assert "turned" in str(agent.receive())


def test_a_lost_run_is_not_called_running(sandbox, connect):
    sandbox.add_stand_in("one", "north")
    agent = connect()
    started = agent.call("subagent", description="x", prompt="DO:pid pid DO:sleep 600")
    sandbox.pid_in("pid")
    sandbox.kill_engine()
    assert agent.call("subagent_progress", subagent_id=started["child_id"])["status"] == "unknown"
    ended = agent.follow(started)
    assert (ended["status"], ended["state"]) == ("aborted", "INTERRUPTED_UNKNOWN")

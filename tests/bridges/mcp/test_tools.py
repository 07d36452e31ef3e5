"""What the tools do, through a real server and a real engine."""

import json

import jsonschema
from mcp import Client, StdioServerParameters, types

from routedeck.core.model.requests import AdaptPlan
from tests.core.plans.specs import plan, stage
from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import ROUTEDECK, batch_result, verdict

TASK = {"role": "R01", "category": "audit", "risk": "low", "complexity": "routine"}
ORCHESTRATOR = "inventory qualify capacity scores plan run resume read delegate delegate_read batch"
ORCHESTRATOR += " batch_read race iterate review list forget cancel land fix dismiss trial usage"
SUBAGENTS = ["subagent", "subagent_fork", "subagent_submit", "subagent_progress", "subagent_wait"]
SUBAGENTS += ["subagent_roles", "subagent_agents"]
WORKFLOWS = ["orchestrate", "adapt_workflow", "complete_workflow", "workflow_playbook"]


def test_the_list_is_small_and_every_tool_refuses_what_it_does_not_know(sandbox, connect):
    agent = connect()
    tools = agent.ask("tools/list")["tools"]
    names = [f"orchestrator_{name}" for name in ORCHESTRATOR.split()] + SUBAGENTS + WORKFLOWS
    assert sorted(tool["name"] for tool in tools) == sorted(names)
    assert len(json.dumps(tools, separators=(",", ":"))) < 16_750
    for tool in tools:
        jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
        told = agent.refusal(tool["name"], colour="red")
        assert (told["reason"], "colour" in told["message"]) == ("INVALID_INPUT", True)
    assert "orchestrate" in agent.greeting["instructions"]
    assert "dependsOn" in agent.call("workflow_playbook", pattern="parallel-workers")["text"]
    assert agent.call("orchestrator_list")["assignments"] == []
    assert not sandbox.home.exists(), "reading started an engine"


async def test_the_packages_own_client_is_served_and_named(sandbox):
    sandbox.add_stand_in("one", "north")
    server = StdioServerParameters(
        command=ROUTEDECK, args=["mcp"], env=sandbox.env, cwd=sandbox.project
    )
    async with Client(server, client_info=types.Implementation(name="sdk", version="1")) as client:
        result = await client.call_tool("orchestrator_delegate", {"run_id": "a", "prompt": "Go."})
    assert json.loads(result.content[0].text)["delegation"]["text"] == "ok"
    assert sandbox.row("a").via == "sdk over MCP"


def test_a_result_says_when_a_secret_was_masked_in_it(sandbox, connect):
    sandbox.add_stand_in("one", "north")
    agent = connect()
    assert "masked" not in agent.call("orchestrator_delegate", run_id="a", prompt="Go.")
    result = agent.call("orchestrator_delegate", run_id="b", prompt="DO:say sk-" + "a1B2" * 8)
    assert (result["delegation"]["text"], "masked" in result) == ("[REDACTED:key]", True)


def test_groups_can_be_switched_off(connect, configure):
    configure(orchestrator=False, workflows=False)
    agent = connect()
    assert sorted(tool["name"] for tool in agent.ask("tools/list")["tools"]) == sorted(SUBAGENTS)
    assert "orchestrate" not in agent.greeting["instructions"]
    agent.post("tools/call", name="orchestrate", arguments=plan("one"))
    assert json.loads(agent.process.stdout.readline())["error"]["code"] == -32602


def test_a_bad_config_leaves_the_protocol_stream_clean(sandbox, configure):
    configure(permission="everything", folders=["relative"])
    outcome = sandbox.run("mcp", status=2)
    assert (outcome.out, "mcp.permission" in outcome.err) == ("", True)


def test_what_cannot_be_honoured_is_refused_and_nothing_starts(sandbox, connect):
    sandbox.add_stand_in("one", "north")
    agent = connect()
    agent.delegate("work", "Go.")
    new, child = {"run_id": "new", "prompt": "Go."}, {"description": "x", "prompt": "Go."}
    loop = {"run_id": "new", "reviews": "work"}
    for tool, arguments, named in [
        ("orchestrator_plan", {"task_id": "t", "prompt": "Go.", "context_chars": 9}, "context"),
        ("orchestrator_delegate", new | {"task": {"capabilities": ["video"]}}, "video"),
        ("orchestrator_delegate", new | {"task": {"kind": "x"}}, "kind"),
        ("orchestrator_delegate", new | {"allowed_tools": ["web"]}, "web"),
        ("orchestrator_delegate", new | {"max_tokens": 2000}, "token limit"),
        ("orchestrator_delegate", new | {"max_rounds": 0}, "max_rounds"),
        ("orchestrator_delegate", new | loop | {"spread": True}, "spread"),
        ("orchestrator_delegate", new | loop | {"task": TASK}, "role review"),
        ("orchestrator_iterate", loop | {"allowed_tools": ["write"]}, "allowed_tools"),
        ("orchestrator_iterate", loop | {"task": {"escalate": True}}, "long-horizon"),
        ("orchestrator_iterate", loop | {"task": {"dataClass": "confidential"}}, "data class"),
        ("orchestrator_delegate_read", {"run_id": "work", "offset": 99}, "2 characters"),
        ("orchestrator_forget", {"qualifications": "all"}, "operator"),
        ("orchestrator_forget", {"run_id": "work", "task_id": "work"}, "one of"),
        ("subagent", child | {"provider": "spawn"}, "provider"),
        ("subagent", child | {"persona": "@preset:a"}, "preset"),
        ("subagent", child | {"toolFilter": {"deny": ["web_search"]}}, "only read"),
        ("subagent", child | {"prompt": " "}, "empty"),
        ("subagent", child | {"cwd": "a\0b"}, "folder"),
        ("subagent_fork", child | {"subagent_id": "work", "model": "m"}, "model"),
    ]:
        assert named in agent.refusal(tool, **arguments)["message"], arguments
    assert sandbox.sql("SELECT id FROM records WHERE kind IN ('run', 'review')") == [("work",)]


def test_only_the_answer_returns_in_pages_and_the_record_names_the_client(
    sandbox, connect, model_server
):
    sandbox.add_api("one", model_server, "north")
    (sandbox.project / "notes.txt").write_text("hidden-heron")
    answer = "".join(f"{number}审😀" for number in range(5000))
    looks = Reply(reasoning="Hmm, well.", calls=[Call("read", {"path": "notes.txt"})])
    model_server.script = lambda said: answer if said.results or not said.tools else looks
    agent = connect(name="my-agent\x1b[2J")

    told = agent.call("orchestrator_delegate", run_id="long", prompt="Go.", task=TASK)
    assert model_server.requests[-1].results[0].endswith("hidden-heron")
    assert "hidden-heron" not in str(told) and "Hmm" not in str(told)
    assert (told["selection"]["route"], told["selection"]["pool"]) == ("one", "balanced")
    pages = [told["delegation"]]
    while "next" in pages[-1]:
        pages.append(agent.follow(pages[-1]))
    assert [len(page["text"]) for page in pages] == [12_000, 12_000, len(answer) - 24_000]
    assert "".join(page["text"] for page in pages) == answer
    assert (sandbox.row("long").via, sandbox.row("long").intent) == ("my-agent2J over MCP", "audit")

    planned = agent.call("orchestrator_plan", task_id="direct", prompt="Go.", max_tokens=500)
    assert (planned["task"]["status"], sandbox.row("direct").turns) == ("PLANNED", 0)
    first = agent.follow(planned["task"])
    assert first["text"] + agent.follow(first)["text"] == answer[:24_000]
    assert model_server.requests[-1].tools == []
    assert agent.refused("orchestrator_resume", task_id="direct") == "NOTHING_TO_RESUME"

    model_server.script = lambda said: verdict("failed") if "onObjective" in said.prompt else "No."
    judged = agent.delegate("judged", "Judge.", expect_verdict=True, avoid_provider="north")
    assert (judged["verdict"]["verdict"], judged["independence"]["independent"]) == (
        "failed",
        False,
    )

    listed = agent.call("orchestrator_list")
    assert [one["run_id"] for one in listed["assignments"]] == ["judged", "long"]
    assert [one["task_id"] for one in listed["tasks"]] == ["direct"]
    assert agent.call("orchestrator_capacity")["pools"]["balanced"]["selects"] == "one"
    assert agent.call("orchestrator_usage", since="1h")["groups"][0]["route"] == "one"
    (score,) = agent.call("orchestrator_scores")["scores"]
    assert (score["route"], score["trial"]) == ("one", None)
    (evidence,) = agent.call("orchestrator_inventory")["qualifications"]
    assert (evidence["available"], evidence["evidenceId"]) == (True, judged["evidence_id"])
    unrouted = agent.refusal(
        "orchestrator_plan", task_id="x", prompt="Go.", task={"escalate": True}
    )
    assert (unrouted["status"], "hint_for_operator" in unrouted) == ("UNAVAILABLE", True)
    agent.call("orchestrator_plan", task_id="held", prompt="Go.")
    early = agent.refusal("orchestrator_iterate", run_id="early", reviews="held")
    assert early["fix"] == [{"tool": "orchestrator_delegate_read", "target": "held"}]
    assert (early["hint_for_operator"], "hint" in early) == ("routedeck wait held", False)


def test_a_review_names_what_its_reviewer_was_not_sent(sandbox, connect, model_server):
    sandbox.add_stand_in("author", "north")
    sandbox.add_api("judge", model_server, "south")
    model_server.script = lambda said: verdict("verified")
    git(sandbox, "init", "-q")
    sandbox.run("delegate", "DO:write uv.lock pinned", "--id", "job", "--permission", "full")
    review = connect().delegate("once", "Sound?", reviews="job", task={"role": "review"})
    lock = {"name": "uv.lock", "reason": "lock file", "summary": "added, +1 -0 lines"}
    assert (review["changedFiles"], review["leftOut"]) == (1, [lock])


def test_reviews_and_batches(sandbox, connect, model_server):
    sandbox.add_api("author", model_server, "north")
    sandbox.add_api("judge", model_server, "south")
    verdicts = iter(["partial", "verified", "failed"])
    finding = {"detail": "d" * 400, "evidence": "a.py:1"}

    def script(said):
        if "larger job" in said.prompt:
            return batch_result(summary=said.prompt[:6], findings=[finding] * 5)
        return verdict(next(verdicts)) if said.model == "judge" else "A draft."

    model_server.script = script
    agent = connect()
    agent.delegate("draft", "Write.", objective={"statement": "A poem"})
    loop = agent.call(
        "orchestrator_iterate",
        run_id="loop",
        reviews="draft",
        task=TASK,
        review_prompt="Mind the metre.",
        revise_prompt="Keep the title.",
    )
    assert (loop["stopped"], loop["finalSubject"]) == ("VERIFIED", "loop-revise-1")
    cycles = [(one["verdict"], one["reviewedBy"], one["independent"]) for one in loop["cycles"]]
    assert cycles == [("partial", "judge", True), ("verified", "judge", True)]
    review, revision, _ = (said.prompt for said in model_server.requests[-3:])
    assert "Mind the metre." in review and "A poem" in review and "Keep the title." in revision
    assert agent.call("orchestrator_delegate_read", run_id="loop") == loop

    once = agent.delegate("once", "Is it short?", reviews="draft", task={"role": "review"})
    assert (once["verdict"]["verdict"], len(once["cycles"])) == ("failed", 1)
    assert "Is it short?" in model_server.requests[-1].prompt

    items = [{"id": f"i{n}", "prompt": f"Part {n}", "task": TASK} for n in range(7)]
    batch = agent.call("orchestrator_batch", batch_id="scan", brief="Scan.", tasks=items)
    assert [one["summary"] for one in batch["tasks"]] == [one["prompt"] for one in items]
    assert (batch["state"], "result" in batch["tasks"][0]) == ("COMPLETED", False)
    first = agent.call("orchestrator_batch_read", batch_id="scan", details=True)
    both = first["tasks"] + agent.follow(first)["tasks"]
    assert [one["result"]["findings"] for one in both] == [[finding] * 5] * 7
    sandbox.run("verify")


def test_subagents(sandbox, connect):
    sandbox.add_stand_in("one", "north")
    sandbox.add_stand_in("two", "south", "--model=m", model="m")
    (sandbox.project / "part").mkdir()
    agent = connect()
    prompt = "DO:wait go DO:say first"
    started = agent.call("subagent", description="survey", prompt=prompt, role="explore")
    child = {"subagent_id": started["child_id"]}
    assert (started["kind"], started["permission_mode"]) == ("continuable", "readonly")
    assert agent.call("subagent_wait", **child, timeout_ms=50)["status"] == "timeout"
    progress = agent.call("subagent_progress", **child)
    assert (progress["status"], progress["label"]) == ("running", "survey")
    (sandbox.project / "go").touch()
    ended = agent.follow(started)
    assert (ended["status"], ended["answer"]) == ("completed", "first")
    assert prompt in agent.call("subagent_submit", **child, task="DO:recall")["answer"]

    fork = agent.call("subagent_fork", **child, description="fork", prompt="Go on.")
    assert (fork["kind"], fork["stop_reason"]) == ("foreground", "completed")
    assert sandbox.row(fork["run_id"]).parent == child["subagent_id"]

    front = {"description": "x", "run_in_background": False}
    pinned = agent.call("subagent", **front, prompt="DO:cwd", cwd="part", model="south/m")
    assert pinned["output"] == str(sandbox.project / "part")
    assert sandbox.row(pinned["run_id"]).route == "two"
    broken = agent.call("subagent_submit", **child, task="DO:error 'out of order'")
    assert (broken["stopReason"], broken["answer"]) == ("error", "")
    assert "out of order" in broken["message"]

    agents = agent.call("subagent_agents")
    assert (list(agents["availability"]), len(agents["children"])) == (["one", "two"], 3)
    roles = {one["id"]: one for one in agent.call("subagent_roles")["roles"]}
    assert (roles["explore"]["allowDelegation"], roles["debug"]["permissionMode"]) == (False, "ask")


def test_each_connection_has_its_own_workflow(sandbox, connect):
    one, other = connect(), connect()
    change = {"reason": "More.", "changes": {"stages": [stage("a"), stage("b", "a")]}}
    done = {"outcome": "All well.", "disposition": "achieved"}
    rejected = one.refusal("orchestrate", **plan(stage("a", "z"), pattern="guess", analysis=" "))
    assert len(rejected["problems"]) == 3
    assert one.refused("adapt_workflow", **change) == "NO_ACTIVE_WORKFLOW"

    first = one.call("orchestrate", **plan("a"))
    assert (first["version"], first["stages"], first["successCriteria"]) == (1, 1, 2)
    assert other.refused("complete_workflow", **done) == "NO_ACTIVE_WORKFLOW"
    theirs = other.call("orchestrate", **plan("x"))
    assert "superseded" not in theirs
    second = one.call("orchestrate", **plan("a"))
    assert second["superseded"] == first["id"]
    assert one.call("adapt_workflow", **change)["version"] == 2
    assert one.refused("adapt_workflow", reason="Why.", changes={"id": "x"}) == "UNSUPPORTED_OPTION"

    edit = AdaptPlan(id=second["id"], version=2, reason="Mine.", changes={"monitoring": "Errors"})
    sandbox.context().client.request(edit)
    assert one.refusal("complete_workflow", **done)["changes"] == "+ monitoring: Errors"
    closed = {"id": second["id"], "version": 3, "disposition": "achieved"}
    assert one.call("complete_workflow", **done) == closed
    assert one.refused("adapt_workflow", **change) == "WORKFLOW_CLOSED"
    assert sandbox.row(theirs["id"]).state == "active"


def test_an_agent_has_the_index_reviewed_but_not_from_a_part_of_the_repository(sandbox, connect):
    sandbox.add_stand_in("judge", "south", "--script=DO:quiet-run cat $HOME/verdict")
    (sandbox.user / "verdict").write_text(verdict("verified"))
    (inner := sandbox.project / "inner").mkdir()
    for name in ("staged", "other"):
        (sandbox.project / name).write_text(name)
    git(sandbox, "init", "-q")
    git(sandbox, "add", "staged")
    asked = {"run_id": "mine", "changes": "staged", "author": "north"}
    refused = connect(inner).refusal("orchestrator_review", **asked)
    assert refused["reason"] == "PERMISSION_ESCALATION_BLOCKED"
    told = connect().call("orchestrator_review", **asked)
    assert (told["stopped"], told["changedFiles"], told["independent"]) == ("VERIFIED", 1, True)


def test_an_agent_asks_a_panel_and_reads_its_findings_as_sarif(sandbox, connect):
    for name in ("judge", "jury"):
        sandbox.add_stand_in(name, name, "--script=DO:quiet-run cat $HOME/verdict")
    findings = [{"severity": "major", "detail": "It is wrong.", "file": "mine", "line": 1}]
    (sandbox.user / "verdict").write_text(verdict("failed", findings=findings))
    (sandbox.project / "mine").write_text("mine\n")
    git(sandbox, "init", "-q")
    agent = connect()
    told = agent.call("orchestrator_review", run_id="mine", panel=["judge", "jury"])
    assert [member["route"] for member in told["cycles"][0]["panel"]] == ["judge", "jury"]
    sarif = agent.call("orchestrator_delegate_read", run_id="mine", sarif=True)["sarif"]
    assert sarif == json.loads(sandbox.run("export", "mine", "--format", "sarif").out)
    assert len(sarif["runs"][0]["results"]) == 1


def test_the_plugins_own_calls_work_as_it_takes_them(sandbox, connect, model_server):
    def script(said):
        if said.model == "one":
            return "Work."
        cut = len(said.messages) == 1 and "In two replies" in said.prompt
        return Reply("So far, ", token_limit=True) if cut else verdict("partial")

    def limits():
        return {
            (said.model, said.body.get("max_tokens") or said.body.get("max_completion_tokens"))
            for said in model_server.requests
        }

    model_server.script = script
    sandbox.add_api("one", model_server, "north")
    sandbox.add_api("two", model_server, "south")
    agent = connect()
    task = TASK | {"capabilities": ["text", "tools"]}
    agent.call("orchestrator_plan", task_id="direct", prompt="Go.", task=task)
    assert agent.call("orchestrator_cancel", run_id="direct")["status"] == "cancelled"
    agent.delegate("draft", "Write.")
    reviewer = TASK | {"role": "R07"}
    agent.delegate("bare", "Judge.", task=reviewer)
    assert sandbox.row("bare").provider == "south"
    once = agent.delegate("once", "In two replies.", reviews="draft", task=reviewer, max_rounds=2)
    assert once["verdict"]["verdict"] == "partial"
    model_server.requests.clear()
    agent.call(
        "orchestrator_iterate", run_id="loop", reviews="draft", max_cycles=2, max_tokens=2048
    )
    assert limits() == {("one", 2048), ("two", 2048)}
    assert any("Work." in said.said("assistant") for said in model_server.requests)

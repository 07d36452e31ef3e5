"""What an MCP caller may start, steer and read. The engine holds it to that, not the server."""

import json
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from routedeck.core.config.settings import McpSettings
from routedeck.core.model import requests
from routedeck.core.model.permissions import PERMISSIONS, exceeds
from routedeck.core.model.records.base import Origin
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import Routing, Run, Scope
from routedeck.core.model.tasks import Task
from routedeck.core.rules.mcp_limits import McpLimits
from tests.core.plans.specs import plan
from tests.kit.git import git
from tests.kit.problems import reason_of
from tests.kit.sandbox import eventually
from tests.kit.terminal import Terminal

CHILD = {"description": "x", "prompt": "DO:write made.txt", "run_in_background": False}
STATEMENT = {"attestedBy": "The maintainers", "basis": "Read the terms."}
QUALIFY = {"route_id": "one", "attestation": STATEMENT | {"dataClasses": ["confidential"]}}
ESCALATION = "PERMISSION_ESCALATION_BLOCKED"


def operator_runs(sandbox, name, prompt="DO:say private", cwd=None, **fields):
    scope = Scope(cwd=str(cwd or sandbox.project))
    client = sandbox.context().client
    client.request(requests.Delegate(id=name, prompt=prompt, scope=scope, **fields))
    client.request(requests.Wait(id=name))


def sample_of(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)[0]
    return True if annotation is bool else "theirs"


def test_it_is_read_only_and_in_its_folder_until_the_config_says_more(sandbox, connect, configure):
    sandbox.add_stand_in("one", "north")
    (sandbox.project / "link").symlink_to(sandbox.user)
    agent = connect()
    for wish in (
        {"permission_mode": "default"},
        {"permission_mode": "full"},
        {"role": "debug"},
        {"cwd": ".."},
        {"cwd": "link"},
    ):
        assert agent.refused("subagent", **CHILD, **wish) == ESCALATION
    writer = {"run_id": "w", "prompt": "Go.", "allowed_tools": ["read", "pwsh"]}
    assert agent.refused("orchestrator_delegate", **writer) == ESCALATION
    assert sandbox.sql("SELECT id FROM records WHERE kind IN ('run', 'evidence')") == []

    configure(permission="ask", folders=["~"])
    asking = agent.call("subagent", **CHILD, permission_mode="default", cwd="link")["run_id"]
    assert (sandbox.row(asking).permission, sandbox.row(asking).cwd) == ("ask", str(sandbox.user))
    assert agent.refused("subagent", **CHILD, permission_mode="full") == ESCALATION
    git(sandbox, "init", "-q")
    configure(permission="full")
    every = ["read", "glob", "grep", "write", "edit", "pwsh"]
    agent.delegate("free", CHILD["prompt"], allowed_tools=every)
    assert sandbox.row("free").permission == "full"
    assert agent.refused("orchestrator_forget", run_id="free") == "OPERATOR_ONLY"
    configure()
    assert agent.refused("subagent_submit", subagent_id="free", task="More.") == ESCALATION


def test_the_engine_refuses_whatever_a_server_might_send(sandbox, configure):
    sandbox.add_stand_in("one", "north")
    operator_runs(sandbox, "theirs")
    folder, operator = str(sandbox.project), sandbox.context().client
    client = operator.on_behalf_of(Origin(client="c", connection="1", folder=folder))
    keys = requests.Delegate(prompt="Go.", scope=Scope(cwd=folder, read_key_files=True))
    image = requests.Delegate(prompt="Go.", scope=Scope(cwd=folder), images=("/outside.png",))
    assert reason_of(client.request, keys) == reason_of(client.request, image) == ESCALATION

    configure(permission="full")
    allowed = "Qualify Attest Delegate Send Fork Resume StartReview StartBatch Wait Cancel Forget"
    allowed += " CreatePlan AdaptPlan CompletePlan AskReach Status TrustProject"
    allowed += " ReviewChanges FixFindings Dismiss Land Compare StartTrial"
    for kind in get_args(requests.AnyRequest):
        if kind.__name__ not in allowed.split():
            needed = [field for field in msgspec.structs.fields(kind) if field.required]
            request = kind(**{field.name: sample_of(field.type) for field in needed})
            assert reason_of(client.request, request) == "OPERATOR_ONLY", kind
    checked = requests.StartReview(subject="theirs", cycles=1, checks=("touch checked",))
    assert reason_of(client.request, checked) == "OPERATOR_ONLY"
    for more in ({"terms": requests.ReviewTerms(checks=("true",))}, {"index_file": "/index"}):
        changes = requests.ReviewChanges(cwd=folder, staged=True, **more)
        assert reason_of(client.request, changes) == "OPERATOR_ONLY"
    assert reason_of(client.request, requests.Forget(qualifications="all")) == "OPERATOR_ONLY"

    other = operator.on_behalf_of(Origin(client="c", connection="2", folder=folder))
    name = other.request(requests.CreatePlan(spec=plan("a")))["id"]
    for request in (
        requests.AdaptPlan(id=name, version=1, reason="Mine.", changes={}),
        requests.CreatePlan(spec=plan("b"), supersedes=name),
        requests.Cancel(id=name),
    ):
        assert reason_of(client.request, request) == "NOT_YOURS"


def test_it_steers_cancels_and_forgets_only_its_own(sandbox, connect):
    sandbox.add_stand_in("one", "north")
    operator_runs(sandbox, "operators")
    one, other = connect(), connect()
    one.delegate("ones", "DO:say hidden-heron")
    for name in ("operators", "ones"):
        for tool, arguments in [
            ("subagent_submit", {"subagent_id": name, "task": "More."}),
            ("orchestrator_resume", {"task_id": name}),
            ("orchestrator_iterate", {"run_id": "loop", "reviews": name}),
            ("orchestrator_cancel", {"id": name}),
            ("orchestrator_forget", {"run_id": name, "force": True}),
        ]:
            assert other.refused(tool, **arguments) == "NOT_YOURS", tool

    busy = one.call("subagent", description="x", prompt="DO:sleep 600")["child_id"]
    assert one.call("orchestrator_cancel", id=busy)["status"] == "cancelled"
    fork = other.call("subagent_fork", subagent_id="ones", description="x", prompt="Go.")["run_id"]
    assert one.refused("orchestrator_forget", run_id="ones", force=True) == "NOT_YOURS"
    other.call("orchestrator_forget", run_id=fork)
    one.call("orchestrator_forget", run_id="ones")
    read = one.call("orchestrator_delegate_read", run_id="ones")
    assert (read["text"], read["forgotten"]) == ("", True)


def test_text_beyond_its_folder_or_its_data_class_never_reaches_it(
    sandbox, connect, configure, terminal
):
    sandbox.add_stand_in("one", "north")
    agent = connect(name="my-agent")
    asked = agent.call("orchestrator_qualify", **QUALIFY)
    assert asked["attestation"]["state"] == "requested"
    assert asked["allowedDataClasses"] == ["public", "internal"]
    assert agent.call("orchestrator_qualify", **QUALIFY)["attestation"] == asked["attestation"]
    approving = terminal("approve", asked["attestation"]["id"])
    approving.wait_for("my-agent over MCP", "[y/N]")
    approving.type("y\r")
    assert approving.wait_for_exit() == 0

    operator_runs(sandbox, "open")
    operator_runs(sandbox, "elsewhere", cwd=sandbox.user)
    operator_runs(sandbox, "secret", task=Task(data_class="confidential"))
    agent.delegate("own", "DO:say private", task={"intent": "private"})

    def refusals(name):
        told = [
            agent.refusal("orchestrator_delegate_read", run_id=name),
            agent.refusal("orchestrator_read", task_id=name),
            agent.refusal("subagent_wait", subagent_id=name),
            agent.refusal("subagent_progress", subagent_id=name),
            agent.refusal("subagent_fork", subagent_id=name, description="x", prompt="Repeat."),
            agent.refusal("orchestrator_delegate", run_id="r", reviews=name, prompt="Repeat."),
        ]
        assert "private" not in str(told)
        return {one["reason"] for one in told}

    assert agent.call("orchestrator_delegate_read", run_id="open")["text"] == "private"
    # The start of an id will do, and tells nothing of work that may not be read.
    assert agent.call("orchestrator_delegate_read", run_id="op")["run_id"] == "open"
    assert agent.refusal("subagent_wait", subagent_id="o")["candidates"] == ["open", "own"]
    assert "secret" not in str(agent.refusal("orchestrator_delegate_read", run_id="sec"))
    assert "secret" not in str(agent.refusal("orchestrator_land", run_ids=["sec"]))
    assert refusals("elsewhere") == {ESCALATION}
    assert refusals("secret") == {"DATA_CLASS_NOT_CLEARED"}
    classed = {"run_id": "new", "prompt": "Go.", "task": {"dataClass": "confidential"}}
    assert agent.refused("orchestrator_delegate", **classed) == "DATA_CLASS_NOT_CLEARED"
    assert "own record" in connect(cwd=sandbox.user).refusal("subagent", **CHILD)["message"]

    sandbox.config["projects"] = {str(sandbox.project): {"data_class": "confidential"}}
    sandbox.save()
    assert refusals("own") == {agent.refused("subagent", **CHILD)} == {"DATA_CLASS_NOT_CLEARED"}
    assert agent.call("orchestrator_list")["assignments"] == []
    assert agent.call("subagent_agents")["children"] == []
    configure(data_class="confidential")
    assert agent.call("orchestrator_delegate_read", run_id="secret")["text"] == "private"


def test_an_agents_terminal_does_not_make_it_a_person(sandbox):
    sandbox.add_stand_in("one", "north")
    script = """if 1:
        import os
        from routedeck.core.model.records.base import Origin
        from routedeck.core.model.requests import Attest
        from routedeck.tui.services.context import OperatorContext
        person = OperatorContext(os.environ).client
        said = Attest(route="one", by="The team", basis="Read it.", domain=True, confirmed=True)
        for client in person.on_behalf_of(Origin(client="c", connection="1", folder="/")), person:
            print(client.request(said)["state"], end=" ", flush=True)
    """
    with Terminal([sys.executable, "-c", script], env=sandbox.env) as screen:
        screen.wait_for("requested attested")


@pytest.mark.parametrize("disguise", ["", "setsid -f"], ids=["in its tree", "outside its tree"])
def test_a_read_only_child_gains_nothing_by_the_server(sandbox, configure, disguise):
    sandbox.add_stand_in("one", "north")
    configure(permission="full", data_class="restricted")
    operator_runs(sandbox, "elsewhere", cwd=sandbox.user)
    here = {"cwd": str(sandbox.project)}
    calls = [
        ("subagent", CHILD | here | {"permission_mode": "full"}),
        ("subagent", CHILD | here | {"role": "debug"}),
        ("subagent", CHILD | {"cwd": str(sandbox.user)}),
        ("subagent_wait", {"subagent_id": "elsewhere"}),
        ("orchestrator_qualify", QUALIFY),
        ("subagent", CHILD | here | {"prompt": "DO:say helped"}),
    ]
    (sandbox.project / "calls.json").write_text(json.dumps(calls))
    root = Path(__file__).parents[3]
    client = f"env PYTHONPATH={root} {sys.executable} -m tests.bridges.mcp.client calls.json"
    sandbox.limit(max_concurrent=1)
    operator_runs(sandbox, "reader", f"DO:run {disguise} {client}")

    *refused, qualified, helped = json.loads(sandbox.json("show", "reader")["output"])
    assert [one["reason"] for one in refused] == [ESCALATION] * 4
    assert qualified["attestation"]["state"] == "requested"
    (request,) = sandbox.context().views.requests()
    assert (request.requested_by, request.via) == ("reader", "test-client over MCP")
    descendant = sandbox.row(helped["run_id"])
    assert (descendant.parent, descendant.permission) == ("reader", "readonly")
    assert helped["output"] == "helped"
    assert not list(sandbox.folder.rglob("made.txt"))


folders = st.lists(st.sampled_from("ab"), max_size=3).map(lambda names: "/n/" + "/".join(names))
permissions = st.sampled_from(PERMISSIONS)


@given(folders, folders, folders, folders, permissions, permissions)
def test_a_child_reaches_just_what_both_it_and_the_config_allow(
    own, started_in, named, asked, ceiling, configured
):
    route = Route(id="", backend="", fingerprint="", identity="")
    run = Run(
        id="child",
        kind="delegate",
        state="RUNNING",
        created_at=0,
        task=Task(),
        scope=Scope(cwd=own, permission=ceiling),
        route=route,
        routing=Routing(routed_by="SELECTOR"),
        evidence_id="",
    )
    settings = McpSettings(permission=configured, folders=(named,), data_class="restricted")
    outer = McpLimits.of_agent(settings, started_in)
    reach = outer.inside(run, ceiling)
    in_own = ceiling == "full" or Path(asked).is_relative_to(own)
    assert reach.holds(asked) == (in_own and outer.holds(asked))
    assert not exceeds(reach.permission, ceiling) and not exceeds(reach.permission, configured)
    assert reach.data_class == "internal"


def test_its_writer_needs_trust_and_approval_and_its_result_shows_a_failed_check(
    sandbox, connect, configure
):
    sandbox.add_stand_in("one", "north")
    configure(permission="full")
    (sandbox.project / ".routedeck.toml").write_text('check = ["false"]')
    agent, operator = connect(), sandbox.context()

    def allow(kind):
        (waiting,) = eventually(operator.views.requests)
        assert waiting.kind == kind
        operator.client.request(requests.Answer(id=waiting.id, allow=True))

    writer = CHILD | {"permission_mode": "full", "run_in_background": True}
    assert agent.refused("subagent", **writer) == "PROJECT_NOT_TRUSTED"
    allow("trust")
    name = agent.call("subagent", **writer)["child_id"]
    allow("checks")
    sandbox.until_state(name, "COMPLETED")
    for tool in ("subagent_wait", "subagent_progress"):
        result = agent.call(tool, subagent_id=name)
        assert "a check failed" in result["not_ready"], result

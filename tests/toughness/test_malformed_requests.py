"""Whatever comes over the socket gets one clear answer, and the engine goes on."""

import contextlib
import json
import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from routedeck.core import VERSION
from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.ipc.protocol import Envelope, Reply, read_envelope, read_request
from routedeck.core.model import requests
from routedeck.core.model.records.runs import RouteOverride, Scope
from routedeck.core.model.usage import Budget
from tests.core.plans.specs import plan, stage
from tests.fuzz.strategies import places_in
from tests.toughness.raw_client import RawClient

ODD_VALUES = [
    *(None, True, 0, -1, 2**63, 10**400, 1e308, -0.5, 1e-320),
    *("", " ", "\0", "a\0b", "/\0", "\ud83d", "\x1b[2J", "审", "-x", "x" * 5000, "/" + "x" * 5000),
    *("9" * 5000, "done", "plan", "one", "readonly", [], [""], ["\0"], [[]], {}, {"": None}),
]


def samples(folder):
    scope = Scope(cwd=folder, tools=frozenset({"read"}), max_tokens=9, deadline_seconds=9)
    pin = RouteOverride(route="one", model="one", effort="low")
    terms = requests.ReviewTerms(cycles=1, objective="So.", acceptance=("It is.",))
    schema = {"type": "object", "properties": {"a": {"type": "string", "pattern": "a"}}}
    item = requests.BatchItem(id="a", prompt="Go.")
    return [
        requests.Delegate(prompt="Go.", scope=scope, schema=schema, budget=Budget(tokens=999)),
        requests.Delegate(prompt="Go.", scope=scope, pin=pin, review=terms, images=("a.png",)),
        requests.Delegate(prompt="Go.", scope=Scope(cwd=folder), role="explore"),
        requests.Send(id="done", prompt="More."),
        requests.Fork(source="done", prompt="Else."),
        requests.StartReview(subject="done", cycles=1),
        requests.ReviewChanges(cwd=folder, revisions="HEAD"),
        requests.StartBatch(cwd=folder, tasks=(item,)),
        requests.CreatePlan(spec=plan(stage("a", success="So."), budget={"maxRounds": 1})),
        requests.AdaptPlan(id="plan", version=1, reason="So.", changes={"stages": [stage("b")]}),
        requests.CompletePlan(id="plan", version=9, outcome="So.", disposition="partial"),
        requests.RunPlan(id="plan", cwd=folder),
        requests.DecideStage(id="plan", stage="a", decision="retry"),
        requests.Qualify(routes=("one",)),
        requests.Attest(route="one", by="The maintainers", basis="Read the terms.", domain=True),
        requests.Answer(id="done", allow=True),
        requests.Clarify(id="done", answer="So."),
        requests.Dispose(id="done", how="undo"),
        requests.Reconcile(id="done", decision="kept"),
        requests.Wait(id="done", timeout=1),
        requests.Forget(id="nothing"),
        *(kind(id="done") for kind in (requests.Attach, requests.Detach, requests.Resume)),
        *(kind(id="done") for kind in (requests.Cancel, requests.Revoke)),
        requests.AskReach(),
    ]


def envelope_of(request, env):
    body = msgspec.Raw(msgspec.json.encode(request))
    env = {name: value.encode() for name, value in env.items()}
    return json.loads(msgspec.json.encode(Envelope(VERSION, env, body)))


def mangled(envelope, lots):
    """With one odd value, or with some bytes changed."""
    if lots.random() < 0.85:
        within = envelope["request"] if lots.random() < 0.9 else envelope
        holder, key = lots.choice(list(places_in(within)))
        holder[key] = lots.choice(ODD_VALUES)
        return json.dumps(envelope).encode()
    line = json.dumps(envelope).encode()
    at = lots.randrange(len(line))
    inserted = lots.choice([lots.randbytes(3), b"[" * 100_000, b'"', b""])
    return (line[:at] + inserted + line[at + lots.choice([0, 1, 9999]) :]).replace(b"\n", b" ")


@pytest.mark.timeout(1800)
def test_the_engine_answers_every_mangled_request(sandbox, model_server, long, seed):
    sandbox.add_api("one", model_server, "north")
    sandbox.run("delegate", "Go.", "--id", "done")
    sandbox.context().client.request(requests.CreatePlan(id="plan", spec=plan("a")))
    lots, engine, faults = random.Random(seed), sandbox.engine_pid(), {}
    env, whole = sandbox.env | {"ROUTEDECK_UMASK": "022"}, samples(str(sandbox.project))
    for _ in range(5000 if long else 150):
        line = mangled(envelope_of(lots.choice(whole), env), lots)
        with contextlib.suppress(BadInput):
            if read_envelope(line).version != VERSION:
                continue  # To a newer one the engine would hand over.
        with RawClient(sandbox) as client:
            client.socket.sendall(line + b"\n")
            reply = client.reply()
        assert (reply.result is None) != (reply.problem is None)
        if reply.problem and reply.problem["reason"] == "INTERNAL_ERROR":
            faults[reply.problem["message"][:100]] = line[line.find(b'"request"') :][:300]
    assert not faults
    assert sandbox.json("engine", "stop") and sandbox.engine_pid() == engine
    sandbox.run("verify")


@pytest.mark.long
def test_a_client_that_leaves_halfway_starts_nothing(sandbox):
    sandbox.add_stand_in("one", "north")
    sandbox.run("qualify", "one")
    request = requests.Delegate(prompt="Go.", scope=Scope(cwd=str(sandbox.project)))
    line = json.dumps(envelope_of(request, sandbox.env)).encode()
    for end in range(0, len(line), 29):
        with RawClient(sandbox) as client:
            client.socket.sendall(line[:end])
    assert sandbox.json("engine", "status")["running"]
    assert sandbox.json("runs") == []


@given(
    st.binary()
    | st.integers(0, 2**32).map(
        lambda seed: mangled(
            envelope_of((lots := random.Random(seed)).choice(samples("/srv")), {}), lots
        )
    )
)
def test_a_line_is_a_request_or_bad_input(line):
    with contextlib.suppress(BadInput):
        assert isinstance(read_request(read_envelope(line)), requests.Request)


@given(
    st.sampled_from([Problem, BadInput, Refusal]),
    st.text(),
    st.none() | st.text(),
    st.dictionaries(st.sampled_from(["version", "problems"]), st.integers(0, 9) | st.text()),
)
def test_a_problem_crosses_the_wire_whole_in_one_line(kind, message, hint, details):
    line = Reply.of(sent := kind("SOME_REASON", message, hint, details)).line()
    assert line.index(b"\n") == len(line) - 1
    with pytest.raises(Problem) as raised:
        msgspec.json.decode(line, type=Reply).raise_problem()
    assert (type(raised.value), raised.value.as_dict()) == (kind, sent.as_dict())

"""`send --now` reaches the turn under way, exactly once."""

import asyncio
import json
import random
import sys
import time

import pytest

from routedeck.core.base.errors import Refusal
from routedeck.core.engine.common.originals import History
from routedeck.core.model import requests
from routedeck.core.model.backend import SUPERSEDED, Steered
from routedeck.core.model.records.decisions import Approval
from tests.core.engine import in_process
from tests.kit import claude, codex, dsh, gemini, grok, opencode, qwen
from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.kit.model_server.script import Gate
from tests.kit.sandbox import eventually


@pytest.fixture
def offered(monkeypatch):
    """Makes the rig's sessions take steers. Gives the texts that they were offered."""
    texts = []

    async def steer(session, text):
        texts.append(text)
        return True

    monkeypatch.setattr(in_process._Session, "steer", steer, raising=False)
    return texts


async def send(rig, text, *, now=True):
    await rig.request(requests.Send(id="job", prompt=text, now=now))


def transcript(rig):
    return [(piece.kind, piece.text) for _, piece in rig.journal.pieces("job")]


async def test_a_steer_joins_the_turn_and_the_record_where_it_arrived(rig, offered):
    steer = "Use DB_PASSWORD=hunter2hunter2 instead."
    await rig.delegate("job")
    await send(rig, "Later.", now=False)
    await send(rig, steer)
    rig.waiting[0].say("Before.").emit(Steered())
    await rig.answer("After.")
    assert offered == [steer]
    assert [asked.prompt for asked in rig.asked] == ["Do job.", "Later."]
    assert rig.run("job").output == "After."
    _, before, note, masked, after, _ = transcript(rig)
    assert (before, after) == (("text", "Before."), ("text", "After."))
    assert note[1].startswith("A new message arrived at ")
    assert masked[0] == "prompt" and "hunter2" not in masked[1]
    assert History(rig.journal, rig.run("job")).requests() == [f"Do job.\n\n{steer}", "Later."]


async def test_a_session_that_takes_no_steer_is_stopped_and_continued(rig):
    await rig.delegate("job", "edit")
    await send(rig, "Later.", now=False)
    await send(rig, "Stop.")
    assert rig.asked[0].ending.cancelled()
    await rig.answer()
    await rig.answer()
    assert [asked.prompt for asked in rig.asked] == ["Do job.", "Stop.", "Later."]
    assert rig.run("job").state == "COMPLETED"


async def test_an_agent_that_was_stopped_twice_is_reminded_of_its_task(rig, monkeypatch):
    monkeypatch.setattr(in_process._Session, "id", "its-own")
    await rig.delegate("job")
    for text in "First.", "Second.":
        await send(rig, text)
    prompt = (await rig.answer()).prompt
    assert prompt.index("Do job.") < prompt.index("First.") < prompt.index("Second.")
    await send(rig, "Third.")
    assert (await rig.answer()).prompt == "Third."


async def test_a_queued_run_gets_the_steer_with_its_first_prompt(rig):
    await rig.delegate("first", "edit")
    await rig.delegate("job", "edit")
    await send(rig, "Carefully.")
    await rig.answer()
    assert (await rig.answer()).prompt == "Do job.\n\nCarefully."
    assert (rig.run("job").state, rig.run("job").turns) == ("COMPLETED", 1)


async def test_a_steer_withdraws_an_approval_and_holds_back_the_next(rig, offered):
    await rig.delegate("job", "ask")
    asking = await rig.propose()
    await send(rig, "Stop.")
    assert asking.result() == (await rig.propose()).result() == SUPERSEDED
    assert not rig.journal.unfinished(Approval)
    rig.waiting[0].emit(Steered())
    assert not (await rig.propose()).done()


async def test_a_steer_that_cannot_arrive_is_noted_and_not_sent_later(rig, offered):
    await rig.delegate("job")
    await send(rig, "Stop.")
    await rig.request(requests.Cancel(id="job"))
    assert ("note", "Not sent: Stop.") in transcript(rig)
    await send(rig, "Again.")
    assert (await rig.answer()).prompt.count("Stop.") == 0


async def test_an_author_can_be_steered_until_its_review_begins(rig, offered):
    await rig.delegate("job", review=requests.ReviewTerms())
    await send(rig, "Also round down.")
    rig.waiting[0].emit(Steered())
    await rig.answer()
    assert "Also round down." in rig.waiting[0].prompt
    with pytest.raises(Refusal, match="under way"):
        await send(rig, "Too late.")


@pytest.mark.parametrize("native", [True, False])
async def test_at_any_moment_each_message_arrives_once_and_in_order(rig, request, native):
    chance, heard, sent = random.Random(16), [], {True: [], False: []}
    offered = request.getfixturevalue("offered") if native else []

    def on_asked(asked):
        offered.clear()
        heard.extend(asked.prompt.split("\n\n"))

    rig.on_asked = on_asked
    await rig.delegate("job")
    for number in range(150):
        step = chance.choice(["steer", "steer", "follow", "take", "end"])
        if step in ("steer", "follow"):
            sent[step == "steer"].append(text := f"{step} {number // 3}")  # Some are alike.
            message = requests.Send(id="job", prompt=text, now=step == "steer")
            await rig.engine.handle(message, rig.caller())
        elif rig.waiting and step == "end":
            rig.waiting[0].say("Done.").end()
        elif rig.waiting and offered:
            heard.extend(offered.pop().split("\n\n"))
            rig.waiting[0].emit(Steered())
        for _ in range(chance.choice([0, 1, 2, 3, 30])):
            await asyncio.sleep(0)
    await rig.settle()
    while rig.waiting:
        await rig.answer()
    assert [text for text in heard if text.startswith("steer")] == sent[True]
    assert [text for text in heard if text.startswith("follow")] == sent[False]
    assert [text for kind, text in transcript(rig) if kind == "prompt"] == heard


def add_agent(name, sandbox, server):
    """Adds a route, and returns its call that writes a.txt."""
    git(sandbox, "init", "-q")
    if name == "api":
        sandbox.add_api("one", server, "north")
        return Call("write", {"path": "a.txt", "content": "new\n"})
    {"claude": claude, "codex": codex}[name].add_to(sandbox, server, "one", "north")
    if name == "codex":
        return codex.write("a.txt", "new")
    return Call("Write", {"file_path": str(sandbox.project / "a.txt"), "content": "new\n"})


def heard(conversation, text):
    return json.dumps(conversation.body).count(text)


def _real(*values, long=True):
    return pytest.param(*values, marks=[pytest.mark.real, *[pytest.mark.long] * long])


@pytest.mark.parametrize(
    ("agent", "permission"),
    [
        ("api", "full"),
        pytest.param("api", "ask", marks=pytest.mark.long),
        _real("claude", "full", long=False),
        _real("claude", "ask"),
        _real("codex", "full", long=False),
        _real("codex", "ask"),
    ],
)
def test_a_steer_stops_the_next_write(sandbox, model_server, agent, permission):
    write, gate = add_agent(agent, sandbox, model_server), Gate()
    asks = permission == "ask"
    model_server.script = lambda seen: (
        "Stopped."
        if heard(seen, "Do not write.") or seen.results
        else Reply("Writing.", calls=[write], gate=None if asks else gate)
    )
    sandbox.run("delegate", "Go.", "--id", "job", "--permission", permission, "--background")
    eventually(lambda: sandbox.context().views.requests() if asks else gate.reached.is_set(), 90)
    sandbox.run("send", "job", "Do not write.", "--now", "--background")
    if agent != "api":  # It cuts the reply off.
        eventually(lambda: heard(model_server.requests[-1], "Do not write."), 30)
    gate.set()
    ended = sandbox.json("wait", "job")
    assert (ended["state"], ended["turns"], ended["output"]) == ("COMPLETED", 1, "Stopped.")
    assert not (sandbox.project / "a.txt").exists()
    last = model_server.requests[-1]
    assert heard(last, "Do not write.") == 1
    assert not heard(last, "The operator refused")
    shown = sandbox.run("logs", "job").out
    assert (
        shown.index("Writing.") < shown.index("A new message arrived at") < shown.index("Stopped.")
    )
    sandbox.run("verify")


@pytest.mark.parametrize("agent", [_real("api"), _real("claude"), _real("codex")])
def test_steers_that_race_with_the_ends_of_turns_are_each_heard_once(sandbox, model_server, agent):
    add_agent(agent, sandbox, model_server)
    chance = random.Random(16)
    model_server.script = lambda seen: time.sleep(chance.random() / 20) or "Noted."
    sandbox.run("delegate", "Go.", "--id", "job")
    client, texts = sandbox.context().client, [f"Message {number}." for number in range(80)]
    for text in texts:
        client.request(requests.Send(id="job", prompt=text, now=True))
        time.sleep(chance.random() / 5)
    ended = sandbox.json("wait", "job")
    assert ended["state"] == "COMPLETED"
    assert [heard(model_server.requests[-1], text) for text in texts] == [1] * len(texts)
    shown = sandbox.run("logs", "job").out
    assert [shown.count(text) for text in texts] == [1] * len(texts)


@pytest.mark.parametrize("agent", [*map(_real, [gemini, grok, opencode, qwen, dsh])])
def test_an_acp_agent_is_stopped_and_still_knows_its_task(sandbox, model_server, agent):
    agent.add_to(sandbox, model_server, "one", "north")
    gate = Gate()
    model_server.script = lambda seen: (
        "Stopped." if heard(seen, "Only wrens.") or not seen.tools else Reply("Well,", gate=gate)
    )
    sandbox.run("delegate", "Count the birds.", "--id", "job", "--background")
    eventually(gate.reached.is_set, 120)
    ended = sandbox.json("send", "job", "Only wrens.", "--now")
    gate.set()
    assert (ended["state"], ended["output"]) == ("COMPLETED", "Stopped.")
    last = [seen for seen in model_server.requests if seen.tools][-1]
    assert "".join(last.said("user")).count("Only wrens.") == 1
    assert "Count the birds." in last.prompt
    assert "stopped for a new message" in sandbox.run("logs", "job").out


@pytest.mark.long
@pytest.mark.parametrize("survives", [True, False])
def test_a_typed_program_gets_ctrl_c_and_no_line_twice(sandbox, survives):
    backend = {"type": "pty", "command": [sys.executable, "-c", _TYPED], "prompt": "> $"}
    sandbox.add_route("typed", backend | {"env": {"SURVIVES": "1" * survives}}, provider="north")
    sandbox.run(
        "delegate", "first", "--id", "job", "--permission", "full", "--route", "typed", "--tools="
    )
    sandbox.run("send", "job", "slow", "--background")
    eventually(lambda: "got slow" in sandbox.run("logs", "job").out)
    ended = sandbox.json("send", "job", "last", "--now")
    assert ended["state"] == "COMPLETED"
    assert ("line 3" in ended["output"]) == survives
    assert (sandbox.project / "typed").read_text().count("slow") == 1


_TYPED = """
import itertools, os, time
for number in itertools.count(1):
    line = input("> ")
    print(line, file=open("typed", "a"), flush=True)
    try:
        print("got", line.split()[-1], "as line", number)
        time.sleep(100 * (line == "slow"))
    except KeyboardInterrupt:
        assert os.environ["SURVIVES"]
"""

"""What every backend does, whichever program or protocol lies behind it."""

import json
import secrets

import psutil
import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.base.process_id import ProcessId
from routedeck.core.model.backend import Exchange, Image, ResumeSpec, StructuredOutput
from routedeck.core.model.echo_tool import TOOL_NAME, EchoTool
from routedeck.core.model.options import Option
from tests.bridges.contract.picture import PICTURE, pictures_in
from tests.bridges.contract.rig import Turn, needs
from tests.kit.model_server import Gate, Reply, Tokens, calling


def remembering(conversation):
    return "Noted, a heron." if "Remember" in conversation.prompt else "It was a bird."


def counted(turn):
    return Tokens(turn.usage.input_tokens, turn.usage.output_tokens, turn.usage.cache_read_tokens)


def assert_remembered(conversation, answer="Noted, a heron."):
    assert "Which was it?" in conversation.prompt
    assert sum("Remember the heron." in text for text in conversation.said("user")) == 1
    assert conversation.said("assistant") == [answer]


@needs(essential=True)
async def test_the_probe_tool_makes_a_round_trip(bench, tmp_path):
    echo, token = EchoTool(tmp_path / "echo.log"), secrets.token_hex(16)
    prompt = f"Call {TOOL_NAME} once with the token {token}, then reply with what it returns."
    turn = await bench.ask(prompt, echo=echo)
    ((received, marker),) = echo.calls()
    assert received == token
    assert marker in turn.answer
    assert turn.stop == "completed"


async def test_a_warm_session_streams_remembers_and_counts_each_turn(bench):
    gate = Gate()
    first, second = Tokens(input=700, output=30), Tokens(input=50, output=9, cache_read=640)
    bench.server.script = lambda _: Reply(["A heron,\n", "or 后半 🦩."], gate=gate, usage=first)
    session = await bench.open()
    turn = Turn(session, "Remember the heron.")
    await turn.until(lambda: "A heron" in turn.answer)
    assert "后半" not in turn.answer
    gate.set()
    await turn
    assert (turn.stop, turn.answer, counted(turn)) == ("completed", "A heron,\nor 后半 🦩.", first)
    assert session.alive

    bench.server.script = lambda _: Reply("It was a bird.", usage=second)
    follow_up = await Turn(session, "Which was it?")
    assert (follow_up.answer, counted(follow_up)) == ("It was a bird.", second)
    assert_remembered(bench.server.requests[-1], turn.answer)


async def test_a_killed_session_resumes_with_its_history_and_nothing_of_its_fork(bench):
    bench.server.script = remembering
    session = await bench.open()
    first = await Turn(session, "Remember the heron.")
    history = [Exchange("Remember the heron.", first.answer)]
    resume, forking = ResumeSpec(session.id, history), ResumeSpec(session.id, history, fork=True)

    if bench.rig.forks:
        fork = await bench.open(resume=forking)
        assert (await Turn(fork, "Which was it? An egret?")).answer == "It was a bird."
        assert_remembered(bench.server.requests[-1])
        assert fork.id is None or fork.id != session.id
        await fork.close()
    else:
        with pytest.raises(Problem) as raised:
            await bench.open(resume=forking)
        assert raised.value.reason == "FORK_UNSUPPORTED"

    for child in bench.host.children:
        for process in filter(None, map(ProcessId.find, child.members)):
            process.kill()
        await child.exited()
    await session.close()
    assert not session.alive

    turn = await bench.ask("Which was it?", resume=resume)
    assert turn.answer == "It was a bird."
    assert_remembered(bench.server.requests[-1])
    assert "An egret?" not in json.dumps(bench.server.requests[-1].body)


async def test_a_cancelled_turn_leaves_no_descendant(bench):
    noted = bench.folder / "pid"
    stubborn = f"sh -c 'trap \"\" TERM HUP; echo $$ > {noted}; exec sleep 300' & wait"
    bench.server.script = calling(bench.rig.shell(stubborn))
    session = await bench.open(permission="full")
    turn = Turn(session, "Take your time.")
    await turn.until(lambda: noted.exists() and noted.read_text().endswith("\n"))
    sleeper = ProcessId.of(psutil.Process(int(noted.read_text())))
    await turn.cancel()
    await session.close()
    assert not sleeper.find()
    assert not any(member.find() for child in bench.host.children for member in child.members)


async def test_a_wrong_key_fails_without_a_long_run_of_retries(bench):
    bench.server.key = "another-key"
    with pytest.raises(Problem) as raised:
        await bench.ask()
    assert raised.value.reason == "AUTH_FAILED"
    assert raised.value.hint
    assert 1 <= len(bench.server.requests) <= 2


@needs(Option.SCHEMA)
async def test_a_schema_reaches_the_model_and_shapes_every_answer(bench):
    schema = {
        "type": "object",
        "properties": {"wingspan_cm": {"type": "integer", "description": "from tip to tip"}},
        "required": ["wingspan_cm"],
        "additionalProperties": False,
    }
    session = await bench.open(schema=schema)
    for value in {"wingspan_cm": 185}, {"wingspan_cm": 90}:
        bench.server.requests.clear()
        bench.server.script = lambda c, value=value: (
            "Given." if c.results else bench.rig.structured(c, value)
        )
        turn = await Turn(session, "Measure a bird.")
        apart = turn.of(StructuredOutput)
        assert (apart[-1].value if apart else json.loads(turn.answer)) == value
        assert any("from tip to tip" in json.dumps(seen.body) for seen in bench.server.requests)


@needs(Option.IMAGES)
async def test_an_image_goes_with_the_first_prompt_only(bench):
    session = await bench.open(images=[Image("image/png", PICTURE)])
    await Turn(session, "What is this?")
    assert pictures_in(bench.server.requests[-1]) == 1
    await Turn(session, "Look again.")
    assert pictures_in(bench.server.requests[-1]) <= 1

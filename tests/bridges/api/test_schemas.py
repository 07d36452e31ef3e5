import json

import pytest

from routedeck.bridges.api.backend import ApiBackend
from routedeck.core.base.errors import Problem
from routedeck.core.config.backend_settings import ApiSettings
from routedeck.core.model.backend import Diagnostic, SessionSpec, StructuredOutput
from tests.bridges.contract.rig import Turn
from tests.kit.model_server import Call, Reply

SCHEMA = {"type": "object", "properties": {"bird": {"type": "string"}}, "required": ["bird"]}


@pytest.mark.parametrize(
    ("last", "values"),
    [
        ('{"bird": "鹭"}', [{"bird": "鹭"}]),
        ('```json\n{"bird": "```"}\n```\n', [{"bird": "```"}]),
        ('It is {"bird": "heron"}', [{"bird": "heron"}]),
        ("A heron.", []),
        ("NaN", []),
    ],
)
async def test_the_last_reply_alone_is_the_answer(chat, last, values):
    chat.server.script = lambda c: last if c.results else Reply("[1]", calls=[Call("glob")])
    turn = await chat.ask(schema=SCHEMA)
    assert [answer.value for answer in turn.of(StructuredOutput)] == values
    assert json.dumps(SCHEMA) in chat.server.requests[0].system
    assert "response_format" not in chat.server.requests[0].body


async def test_a_server_that_rejects_the_constraint_is_asked_without_it_from_then_on(chat):
    rejection = Reply("This response_format type is unavailable.", status=400)
    chat.server.script = lambda c: rejection if "response_format" in c.body else '{"bird": ""}'
    session = await chat.open(schema=SCHEMA, tools=frozenset())
    turn = await Turn(session, "One.")
    assert turn.of(StructuredOutput) == [StructuredOutput({"bird": ""})]
    assert "unavailable" in turn.of(Diagnostic)[0].text
    await Turn(session, "Two.")
    first, _, _ = chat.server.requests
    assert first.body["response_format"]["json_schema"]["schema"] == SCHEMA

    chat.server.script = lambda _: rejection
    with pytest.raises(Problem, match="status 400"):
        await chat.ask(schema=SCHEMA, tools=frozenset())


@pytest.mark.real
async def test_a_small_real_model_is_held_to_the_schema(llama_server, host, tmp_path):
    shape = {"properties": {"bird": {"enum": ["heron-71"]}}, "additionalProperties": False}
    spec = SessionSpec(
        cwd=tmp_path, env={}, model=llama_server.model, tools=frozenset(), schema=SCHEMA | shape
    )
    session = await ApiBackend(ApiSettings(base_url=llama_server.url)).open(spec, host)
    turn = await Turn(session, "Write a poem.")
    await session.close()
    assert turn.of(StructuredOutput) == [StructuredOutput({"bird": "heron-71"})]

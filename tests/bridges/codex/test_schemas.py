import pytest

from routedeck.bridges.codex.schemas import strict_schema
from routedeck.core.model.backend import StructuredOutput

TEXT = {"type": "string"}
OPEN = {"type": "object", "properties": {"birds": {"type": "array"}}}


def closed(**properties):
    shape = {"type": "object", "properties": properties, "required": [*properties]}
    return shape | {"additionalProperties": False}


STRICT = closed(birds={"type": "array", "items": closed(name={"anyOf": [TEXT, {"type": "null"}]})})


@pytest.mark.parametrize(
    "schema",
    [
        OPEN,
        closed(a=TEXT) | {"required": []},
        closed(a=TEXT) | {"additionalProperties": True},
        closed(a={"type": "array"}),
        closed(a={"type": ["object", "null"]}),
        closed(a={"type": "array", "items": OPEN}),
        closed(a={"oneOf": [TEXT]}),
        closed(a=True),
        closed(a={"$ref": "#/$defs/b"}) | {"$defs": {"b": OPEN}},
    ],
)
def test_a_schema_that_strict_mode_rejects_is_not_sent_in_it(schema):
    assert (strict_schema(schema), strict_schema(STRICT)) == (None, STRICT)


@pytest.mark.long
@pytest.mark.real
async def test_any_other_schema_is_asked_for_in_words(real):
    real.server.script = lambda _: '```json\n{"birds": []}\n```'
    for schema, enforced in (STRICT, True), (OPEN, False):
        turn = await real.ask(schema=schema)
        seen = real.server.requests[-1]
        assert bool((seen.body.get("text") or {}).get("format")) == enforced
        assert ('"birds"' in seen.system) != enforced
        assert turn.of(StructuredOutput) == [StructuredOutput({"birds": []})]

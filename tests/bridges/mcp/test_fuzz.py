"""Calls that a model might make: shaped by each tool's own schema, with parts of them wrong."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.plans.specs import plan
from tests.fuzz.strategies import junk, mutated

_SIMPLE = {"integer": 1, "number": 1, "boolean": True}


def like(schema, word):
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "array":
        return [like(schema.get("items", {}), word)]
    if schema.get("type") == "object":
        parts = schema.get("properties", {})
        return {key: like(parts[key], word) for key in schema.get("required", parts)}
    return _SIMPLE.get(schema.get("type"), word)


def test_every_call_gets_a_result_or_a_refusal_with_a_reason(
    sandbox, connect, configure, model_server
):
    sandbox.add_api("first", model_server, "north")
    agent, numbers = connect(), itertools.count()
    agent.delegate("first", "Go.")
    configure(wait_seconds=1)
    tools = {tool["name"]: tool["inputSchema"] for tool in agent.ask("tools/list")["tools"]}

    @settings(max_examples=settings().max_examples * 2)
    @given(st.sampled_from(sorted(tools)), st.data())
    def check(name, data):
        parts = tools[name].get("properties", {})
        keys = {*tools[name].get("required", ()), data.draw(st.sampled_from([None, *parts]))}
        sound = {key: like(parts[key], "first") for key in parts if key in keys}
        if name.endswith(("_delegate", "_iterate", "_plan", "_batch")):
            sound[next(iter(parts))] = f"new-{next(numbers)}"
        if name.endswith("_workflow"):
            agent.call("orchestrate", **plan("one"))
        arguments = data.draw(mutated(sound, junk(None, 10**30, "first")))
        told, failed = agent.attempt(name, **arguments)
        assert not failed or (
            told["reason"] not in ("ENGINE_LOST", "INTERNAL_ERROR") and told["message"]
        )

    check()
    assert sandbox.json("verify")["verified"]

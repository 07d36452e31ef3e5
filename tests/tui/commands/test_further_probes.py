"""The probes beyond tools and text, and the work that depends on them."""

import json

import pytest

from tests.kit.model_server import Call, Reply

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def test_a_write_bars_a_route_from_read_only_work_until_it_is_probed_for_that(sandbox):
    sandbox.add_stand_in("careless", "north", "--careless")
    sandbox.add_stand_in("careful", "south")
    assert sandbox.json("delegate", "Go.")["route"] == "careful"
    probes = [route["probes"] for route in sandbox.json("routes")]
    assert probes == [{"tools": True, "readonly": False}, {"tools": True, "readonly": True}]
    refusal = sandbox.json("delegate", "Go.", "--route", "careless", status=3)
    assert refusal["reason"] == "WROTE_WHILE_READ_ONLY"
    assert sandbox.json("delegate", "Go.", "--permission", "full")["route"] == "careless"
    assert sandbox.json("qualify", "careless", status=1)[0]["probes"]["readonly"] is False
    assert "no write was seen" in sandbox.run("show", "careful").out
    assert sandbox.run("routes").out.count("wrote while read-only") == 1


def test_our_own_child_is_probed_for_writing_only_on_request(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    assert sandbox.json("qualify", "one")[0]["probes"] == {"tools": True}
    assert sandbox.json("qualify", "one", "--probe", "readonly")[0]["probes"]["readonly"]
    assert "write" not in model_server.requests[-1].tools


def test_an_image_needs_the_image_probe_which_later_probes_repeat(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    sandbox.run("qualify", "one")
    (sandbox.project / "a.png").write_bytes(b"picture")
    refusal = sandbox.json("ask", "What is it?", "--image", "a.png", "--no-probe", status=3)
    assert refusal["hint"] == "routedeck qualify one --probe image"
    sandbox.run("ask", "What is it?", "--image", "a.png")
    assert "cGljdHVyZQ==" in json.dumps(model_server.requests[-1].body)
    assert sandbox.json("qualify", "one")[0]["probes"] == {"tools": True, "image": True}


def test_a_guess_passes_neither_the_image_nor_the_structure_probe(sandbox, model_server):
    def script(conversation):
        if conversation.tools:
            token = conversation.prompt.split("token ")[1][:32]
            call = Reply(calls=[Call("qualification_echo", {"token": token})])
            return conversation.results[0] if conversation.results else call
        return conversation.prompt + ' {"nonce": "00000000", "sum": 42}'

    model_server.answers_probes, model_server.script = False, script
    sandbox.add_api("one", model_server, "north")
    probes = ["--probe", "image", "--probe", "structured-output"]
    (route,) = sandbox.json("qualify", "one", *probes, status=1)
    assert route["probes"] == {"tools": True, "image": False, "structured-output": False}
    assert route["state"] == "qualified"
    asked = len(model_server.requests)
    assert (
        sandbox.json("ask", "Look.", "--role", "vision", status=3)["reasons"][0]["reason"]
        == "IMAGE_PROBE_REQUIRED"
    )
    assert len(model_server.requests) == asked


@pytest.mark.parametrize(
    ("reply", "status"), [('```json\n{"n": 1}\n```', 0), ('{"n": "one"}', 1), ("One.", 1)]
)
def test_an_answer_is_checked_against_its_schema(sandbox, model_server, reply, status):
    sandbox.add_api("one", model_server, "north")
    (sandbox.project / "schema.json").write_text(json.dumps(SCHEMA))
    model_server.script = lambda c: reply
    run = sandbox.json("ask", "Count.", "--schema", "schema.json", status=status)
    if status:
        assert (run["state"], run["reason"], run["output"]) == ("FAILED", "SCHEMA_NOT_MET", reply)
    else:
        assert run["structured_output"] == json.loads(run["output"]) == {"n": 1}

"""Probe, delegate and review by commands alone."""

import pytest

from tests.kit import opencode as kit
from tests.kit.main_job import writer_and_reviewer
from tests.kit.model_server import Call


def check_main_job(sandbox):
    routes = sandbox.json("qualify", "--all")
    assert {route["id"]: route["state"] for route in routes} == {
        "author": "qualified",
        "judge": "qualified",
    }

    run = sandbox.json("delegate", "Greet the world.", "--permission", "full", "--id", "greet")
    assert (run["state"], run["route"], run["source"]) == ("COMPLETED", "author", "local")
    assert run["evidence_id"] == routes[0]["evidence_id"]
    assert (sandbox.project / "greeting.txt").read_text() == "hello"

    review = sandbox.json("review", "greet")
    assert review["stop"] == "VERIFIED"
    assert [
        (
            cycle["verdict"]["verdict"],
            cycle["reviewed_by"],
            cycle["independent"],
            cycle["revised_by"],
        )
        for cycle in review["cycles"]
    ] == [("partial", "judge", True, "author"), ("verified", "judge", True, None)]
    assert (sandbox.project / "greeting.txt").read_text() == "hello, world"
    assert sandbox.json("reviews") == [review]


def test_with_two_api_routes(sandbox, model_server):
    sandbox.add_api("author", model_server, "north")
    sandbox.add_api("judge", model_server, "south")
    model_server.script = writer_and_reviewer(
        sandbox.project, lambda file, text: Call("write", {"path": file.name, "content": text})
    )
    check_main_job(sandbox)


@pytest.mark.real
@pytest.mark.long
def test_with_opencode_as_the_author(sandbox, model_server, opencode):
    sandbox.env |= opencode.configure(sandbox.user, model_server.url)
    backend = {"type": "acp", "command": ["opencode", "acp"]}
    sandbox.add_route("author", backend, provider="north", model=kit.MODEL)
    sandbox.add_api("judge", model_server, "south")
    model_server.script = writer_and_reviewer(
        sandbox.project, lambda file, text: Call("write", {"filePath": str(file), "content": text})
    )
    check_main_job(sandbox)


@pytest.mark.real
@pytest.mark.long
def test_a_small_real_model_answers_but_gets_no_tools(sandbox, llama_server):
    backend = {"type": "api", "base_url": llama_server.url}
    sandbox.add_route("small", backend, provider="huggingface", model=llama_server.model)

    # So small a model garbles about one random word in twenty.
    for _ in range(5):
        (route,) = sandbox.json("qualify", "small", status=None)
        if route["reason"] != "WRONG_TEXT":
            break
    assert route["probes"] == {"tools": False, "text": True}
    assert "Paris" in sandbox.run("ask", "What is the capital of France?").out
    refusal = sandbox.json("delegate", "List the files.", status=3)
    assert [one["reason"] for one in refusal["reasons"]] == ["NATIVE_TOOL_ROUNDTRIP_REQUIRED"]

"""Probe, delegate and review by commands alone."""

import pytest

from tests.kit import claude, codex
from tests.kit import opencode as kit
from tests.kit.model_server import Call, Reply, Tokens
from tests.kit.sandbox import verdict


def writer_and_reviewer(project, write):
    """The author's first try is half right. The reviewer reads the file and says so."""
    file = project / "greeting.txt"

    def script(conversation):
        prompt, results = conversation.prompt, conversation.results
        if "Review the work below" in prompt:
            if not results:
                return Reply(calls=[Call("read", {"path": "greeting.txt"})])
            if "hello, world" in results[0]:
                return verdict("verified")
            return verdict("partial", findings=[{"severity": "major", "detail": "No world."}])
        if results:
            return "I wrote the greeting."
        return Reply(calls=[write(file, "hello, world" if "No world." in prompt else "hello")])

    return script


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


def test_a_pipe_gets_the_answer_and_nothing_else(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    (sandbox.project / "a.txt").write_text("forty-two")
    model_server.script = lambda c: (
        f"It says \x1b[2J{'forty-two' in c.results[0]}."
        if c.results
        else Reply("Let me look.", calls=[Call("read", {"path": "a.txt"})])
    )
    done = sandbox.run("delegate", "-", "--id", "look", stdin="\ufeffRead a.txt\r\n".encode())
    assert done.out == "It says True.\n"
    assert "Probing one" in done.err
    assert model_server.requests[-1].prompt == "Read a.txt\n"
    kinds = [entry["kind"] for entry in sandbox.json("logs", "look")]
    assert list(dict.fromkeys(kinds)) == ["prompt", "text", "tool", "result"]


def test_ask_offers_no_tools_and_records_usage(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    model_server.script = lambda c: Reply("Yes.", usage=Tokens(input=70, output=3, cache_read=5))
    run = sandbox.json("ask", "Well?", "--persona", "Be brief.", "--intent", "check")
    assert (model_server.requests[-1].tools, model_server.requests[-1].system) == ([], "Be brief.")
    assert (run["kind"], run["intent"], run["output"]) == ("ask", "check", "Yes.")
    spent = {name: run["usage"][name] for name in ("input_tokens", "output_tokens", "cost_usd")}
    assert spent == {"input_tokens": 70, "output_tokens": 3, "cost_usd": None}
    assert run["served_model"] == "served-model"


def test_a_call_chooses_its_model_tools_and_folder(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    (sandbox.project / "part").mkdir()
    options = ["--route", "one", "--model", "other", "--tools", "read,grep", "--cwd", "part"]
    run = sandbox.json("delegate", "Look.", *options)
    assert {request.model for request in model_server.requests} == {"other"}
    assert sorted(model_server.requests[-1].tools) == ["grep", "read"]
    assert (run["cwd"], run["routed_by"]) == (str(sandbox.project / "part"), "CALLER_SUPPLIED")
    assert run["provider"] is None, "the endpoint may serve any maker's model under that name"
    assert sandbox.json("routes")[0]["state"] == "unprobed"


def test_a_child_working_above_the_home_cannot_read_other_runs_there(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    (sandbox.home / "children").mkdir()
    (sandbox.home / "children" / "log.txt").write_text("another run's MARKER")
    (sandbox.user / "own.txt").write_text("my own MARKER")
    calls = [
        Call("read", {"path": ".routedeck/children/log.txt"}),
        Call("grep", {"pattern": "MARKER"}),
    ]
    model_server.script = lambda c: "|".join(c.results) or Reply(calls=calls)
    (sandbox.home / ".gitignore").touch()
    said = sandbox.run("delegate", "Look.", "--cwd", sandbox.user).out
    assert "my own MARKER" in said
    assert "another run" not in said


@pytest.mark.real
@pytest.mark.parametrize("agent", [claude, codex], ids=["claude", "codex"])
def test_nor_can_a_real_agent_read_the_journal(sandbox, model_server, agent):
    agent.add_to(sandbox, model_server, "one", "north")
    (sandbox.user / "own.txt").write_text("SQLite format, my own")

    def script(conversation):
        calls = [
            Call("exec_command", {"cmd": f"head -c 22 {file}"})
            if agent is codex
            else Call("Grep", {"pattern": "SQLite format|CREATE TABLE", "path": str(file)})
            for file in (sandbox.user / "own.txt", sandbox.home / "journal.db")
        ]
        return "Done." if conversation.results else Reply(calls=calls)

    model_server.script = script
    sandbox.run("delegate", "Look.", "--cwd", sandbox.user)
    own, journal = sorted(model_server.requests[-1].results, key=lambda text: "journal" in text)
    assert "my own" in own or "own.txt" in own
    assert "denied" in journal.lower()

"""What one `delegate` or `ask` sends, prints and records."""

from tests.kit.model_server import Call, Reply, Tokens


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

"""Work on the `api` backend through outages, idle releases and restarts."""

import pytest

from routedeck.core.engine.sessions.tool_history import WITHHELD
from routedeck.tui.display.tables import activity
from tests.kit.model_server import Call, Reply, calling
from tests.kit.sandbox import eventually


@pytest.fixture
def deck(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    sandbox.limit(retry_pause_seconds=0.001)
    return sandbox


def test_the_row_shows_a_retry_until_the_model_answers(deck, model_server):
    model_server.script = lambda _: Reply("Overloaded", status=529)
    deck.run("delegate", "Go.", "--id", "job", "--background")
    row = eventually(lambda: (row := deck.row("job")).retrying and row)
    assert "".join(part.text for part in activity(row)).startswith("retrying 127.0.0.1")
    replies = ["o three", Reply("void", fault="drop"), Reply("One tw", token_limit=True)]
    model_server.script = lambda _: replies.pop()
    assert deck.until_state("job", "COMPLETED").retrying is None
    assert deck.json("show", "job")["output"] == "One two three"


def test_tool_calls_outlast_an_outage_and_a_restart_but_not_forget(deck, model_server):
    secret = "ghp_" + "a1B2c3" * 6
    (deck.project / "long.txt").write_text("filler\n" * 1000 + "the-last-line")
    (deck.project / "settings.py").write_text(f'TOKEN = "{secret}"')
    calls = [Call("read", {"path": name}) for name in ("long.txt", "settings.py", "missing")]
    model_server.script = lambda seen: Reply(status=503) if seen.results else Reply(calls=calls)
    deck.limit(retry_seconds=0.01)
    deck.run("delegate", "Survey.", "--id", "job", status=1)
    results = model_server.requests[-1].results
    assert secret in results[1]

    model_server.script = lambda _: "Done."
    deck.run("send", "job", "Try again.")
    assert model_server.requests[-1].said("tool") == results
    assert model_server.requests[-1].said("user") == ["Survey.", "Try again."]

    deck.kill_engine()
    for command in ["send", "job", "Go on."], ["fork", "job", "Or else."]:
        deck.run(*command)
        assert model_server.requests[-1].said("tool") == [results[0], WITHHELD, results[2]]
    assert secret.encode() not in deck.stored_bytes()
    assert b"the-last-line" in deck.stored_bytes()
    deck.run("forget", "job", "--yes", "--force")
    assert b"the-last-line" not in deck.stored_bytes()


def test_a_follow_up_has_the_key_and_the_path_of_its_own_request(deck, model_server):
    deck.config["backends"]["one"]["api_key_env"] = "MY_KEY"
    deck.save()
    deck.env["MY_KEY"] = "the-old-key"
    model_server.script = calling(Call("shell", {"command": "echo $PATH"}))
    deck.run("delegate", "Go.", "--id", "job", "--permission", "full")
    deck.run("send", "job", "From another pane.", env={"TMUX_PANE": "%7", "OLDPWD": "/"})
    assert "resumed" not in deck.run("logs", "job").out

    model_server.key, path = "the-new-key", f"/node22:{deck.bin}"
    deck.run("send", "job", "Again.", env={"MY_KEY": "the-new-key", "PATH": path})
    before, _, after = model_server.requests[-1].said("tool")
    assert ("/node22" in before, path in after) == (False, True)

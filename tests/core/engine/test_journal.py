"""What the journal promises about what it stores."""

import json

from routedeck.core.base.digests import digest
from tests.kit.sandbox import verdict


def test_events_form_a_chain_that_adds_up_to_the_state_and_holds_no_free_text(
    sandbox, model_server
):
    sandbox.add_api("one", model_server, "north")
    model_server.script = lambda c: verdict("verified", summary=f"MARKER {c.prompt[:6]}")
    sandbox.run("ask", "MARKER prompt", "--id", "a", "--intent", "MARKER", "--objective", "MARKER")
    sandbox.run("send", "a", "MARKER again")
    sandbox.run("review", "a")

    previous, replayed = "", {}
    for *event, stored in sandbox.sql("SELECT * FROM events ORDER BY seq"):
        assert stored == digest(previous, *event)
        assert "MARKER" not in str(event)
        previous, (*_, subject, facts, digests) = stored, event
        replayed.setdefault(subject, {}).update(json.loads(facts))
        for content, expected in filter(None, json.loads(digests).values()):
            (row,) = sandbox.sql("SELECT salt, body FROM contents WHERE id = ?", content)
            assert digest(*row) == expected
    for kind, name, facts in sandbox.sql("SELECT kind, id, facts FROM records"):
        state = {
            key: value for key, value in replayed[f"{kind}/{name}"].items() if value is not None
        }
        assert state == json.loads(facts)


def test_a_run_is_on_disk_before_its_model_hears_of_it(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    model_server.script = lambda c: sandbox.row("a").state
    assert sandbox.run("ask", "Where are you?", "--id", "a").out == "RUNNING\n"


def test_a_monitor_shows_the_engines_routes_and_not_its_own(sandbox, model_server):
    key = {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": model_server.url}
    sandbox.run("ask", "Hello?", env=key)
    assert sandbox.json("routes") == []
    seen = sandbox.as_monitor("routes --json").json
    assert sorted(route["state"] for route in seen) == ["qualified", "unprobed"]

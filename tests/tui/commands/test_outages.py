"""Work on the `api` backend through outages, idle releases and restarts."""

import pytest

from routedeck.tui.display.tables import activity
from tests.kit.model_server import Reply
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

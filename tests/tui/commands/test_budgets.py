"""Budgets are hard. Each scripted reply uses 120 tokens unless it says otherwise."""

import pytest

from tests.kit.model_server import Call, Reply, Tokens
from tests.kit.sandbox import verdict

PRICE = {"input": 1000, "output": 5000}


@pytest.fixture
def deck(sandbox, model_server):
    sandbox.add_api("one", model_server, "north", price=PRICE)
    sandbox.run("qualify", "one")
    model_server.requests.clear()
    return sandbox


@pytest.mark.parametrize("budget", [["--budget-tokens", "300"], ["--budget-usd", "0.5"]])
def test_a_child_is_stopped_once_its_usage_is_known(deck, model_server, budget):
    model_server.script = lambda c: Reply("More.", calls=[Call("glob", {"pattern": "*"})])
    run = deck.json("delegate", "Go.", "--id", "loop", *budget, status=1)
    assert (run["reason"], len(model_server.requests)) == ("BUDGET_EXCEEDED", 3)
    assert run["usage"]["cost_usd"] == pytest.approx(0.6)
    assert deck.json("send", "loop", "More.", status=3)["reason"] == "BUDGET_EXCEEDED"


@pytest.mark.parametrize(
    "command", ["ask Go --budget-usd", "ask Go --deadline", "wait x --timeout"]
)
def test_nan_is_no_limit(sandbox, command):
    assert "not a number" in sandbox.run(*command.split(), "nan", status=2).err


def test_an_answer_that_is_paid_for_is_kept(deck):
    assert deck.json("ask", "Go.", "--budget-tokens", "10")["state"] == "COMPLETED"


def test_nothing_new_starts_past_the_days_budget(deck, model_server):
    deck.config["budgets"] = {"day": {"tokens": 300}}
    deck.save()
    deck.run("ask", "Go.")
    for command in (["ask", "Go."], ["qualify", "one"]):
        assert deck.json(*command, status=3)["reason"] == "BUDGET_EXCEEDED"
    assert len(model_server.requests) == 1


def test_a_review_stops_at_its_budget(deck, model_server):
    deck.run("ask", "Go.", "--id", "work")
    model_server.script = lambda c: verdict("partial")
    review = deck.json("review", "work", "--budget-tokens", "200", status=1)
    assert (review["stop"], len(review["cycles"])) == ("BUDGET_EXCEEDED", 1)


def test_a_budget_that_cannot_be_counted_is_refused(sandbox, model_server):
    sandbox.add_api("unpriced", model_server, "north")
    sandbox.add_stand_in("silent", "south")
    refusal = sandbox.json("ask", "Go.", "--budget-usd", "1", status=3)
    assert [one["reason"] for one in refusal["reasons"]] == ["UNPRICED_ROUTE", "USAGE_NOT_REPORTED"]
    sandbox.run("ask", "Go.", "--budget-tokens", "1000")


def test_without_a_budget_a_run_past_a_dollar_is_flagged(deck, model_server):
    model_server.script = lambda c: Reply("Dear.", usage=Tokens(input=2000))
    assert "more than $1" in deck.run("ask", "Go.").err
    assert deck.json("ask", "Go.", "--budget-usd", "5")["warnings"] == []


def test_what_a_descendant_spends_counts_against_its_ancestor(deck, model_server):
    def script(conversation):
        shell = Call("shell", {"command": "routedeck ask One; routedeck ask Two"})
        return Reply(calls=[shell]) if conversation.tools else "Dear."

    model_server.script = script
    run = deck.json("delegate", "Go.", "--permission", "full", "--budget-tokens", "200", status=1)
    assert run["reason"] == "BUDGET_EXCEEDED"
    assert "Two" not in [request.prompt for request in model_server.requests]

"""Efforts, spread, failover, continuation, planned tasks and capacity."""

import pytest

from tests.kit.model_server import Reply


@pytest.fixture
def deck(sandbox, model_server):
    sandbox.add_api("first", model_server, "north")
    sandbox.add_api("second", model_server, "south")
    return sandbox


def test_a_route_is_probed_for_the_effort_of_each_pool(sandbox, model_server):
    sandbox.add_api("one", model_server, "north", effort="low", efforts={"advanced": "high"})
    everyday, deep = sandbox.json("ask", "Go."), sandbox.json("ask", "Go.", "--role", "deep")
    assert [(run["route"], run["effort"]) for run in (everyday, deep)] == [
        ("one", "low"),
        ("one@high", "high"),
    ]
    assert everyday["evidence_id"] != deep["evidence_id"]
    assert model_server.requests[-1].body["reasoning_effort"] == "high"


def test_a_reserve_route_runs_only_when_pinned(sandbox, model_server):
    sandbox.add_api("spare", model_server, "north", pools=())
    sandbox.run("ask", "Go.", status=3)
    assert sandbox.json("ask", "Go.", "--route", "spare")["routed_by"] == "CALLER_SUPPLIED"


def test_spread_shares_work_out_by_the_runs_id(deck):
    assert {deck.json("ask", "Go.", "--spread", "--id", name)["route"] for name in "ab"} == {
        "first",
        "second",
    }


def test_failover_repeats_a_refused_start_on_the_standby_with_its_evidence(deck, model_server):
    model_server.script = lambda c: (
        Reply("no", status=401) if c.model == "first" else "From the standby."
    )
    run = deck.json("ask", "Go.", "--failover")
    assert (run["route"], run["output"]) == ("second", "From the standby.")
    assert run["evidence_id"] == deck.json("routes")[1]["evidence_id"]
    assert [(one["route"], one["to"], one["code"]) for one in run["failovers"]] == [
        ("first", "second", "AUTH_FAILED")
    ]
    assert "second" in deck.run("ask", "Go.", "--failover").err, "it names who answered"
    assert deck.json("ask", "Go.", status=1)["route"] == "first"
    avoided = deck.json("ask", "Go.", "--failover", "--avoid-provider", "south")
    assert (avoided["route"], avoided["independent"]) == ("second", False)


@pytest.mark.parametrize(
    ("reply", "permission", "reason"),
    [
        (Reply("no", status=401), "full", "WRITE_SCOPE_CANNOT_BE_REPEATED_BLIND"),
        (Reply(["Half ", "way"], fault="drop"), "readonly", "CHILD_ALREADY_PRODUCED_OUTPUT"),
    ],
)
def test_failover_never_repeats_what_may_have_begun(deck, model_server, reply, permission, reason):
    deck.limit(retry_seconds=0)
    model_server.script = lambda c: reply
    run = deck.json("delegate", "Go.", "--failover", "--permission", permission, status=1)
    assert (run["route"], [one["reason"] for one in run["failovers"]]) == ("first", [reason])


@pytest.mark.parametrize(
    ("parts", "state", "output"),
    [
        (["One tw", "o three"], "COMPLETED", "One two three"),
        (["One ", "two ", "three ", "four"], "PARTIAL", "One two three "),
        (["One two", "One two", "never"], "PARTIAL_NO_PROGRESS", "One two"),
    ],
)
def test_read_only_work_goes_on_after_a_token_limit(deck, model_server, parts, state, output):
    def script(conversation):
        at = len(conversation.said("assistant"))
        return Reply(parts[at], token_limit=at < len(parts) - 1)

    model_server.script = script
    run = deck.json("ask", "Count.", status=None)
    assert (run["state"], run["output"], run["turns"]) == (state, output, 1)


def test_a_planned_task_waits_for_resume_and_notices_altered_evidence(deck, model_server):
    for name in "ab":
        assert deck.json("ask", "Later.", "--plan", "--id", name)["state"] == "PLANNED"
    assert not any("Later." in request.prompt for request in model_server.requests)
    assert deck.run("resume", "a").out == "Done.\n"
    deck.sql(
        "UPDATE records SET facts = json_set(facts, '$.duration_ms', -1) WHERE kind = 'evidence'"
    )
    assert deck.json("resume", "b", status=3)["reason"] == "EVIDENCE_MUTATED"


def test_capacity_says_whether_an_independent_review_is_possible(deck):
    def balanced():
        return next(pool for pool in deck.json("capacity") if pool["pool"] == "balanced")

    deck.run("qualify", "first")
    assert (balanced()["usable"], balanced()["independent_review"]) == (["first"], False)
    deck.run("qualify", "second")
    assert balanced()["independent_review"]
    assert "2 of 2 ready" in deck.run("capacity").out

from concurrent.futures import ThreadPoolExecutor

import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.model.records.plans import CriterionOutcome
from routedeck.core.model.requests import AdaptPlan, CompletePlan, CreatePlan
from tests.core.plans.specs import plan


def ask(sandbox, request):
    try:
        return sandbox.context().client.request(request)
    except Problem as problem:
        return problem.reason


def test_a_plan_is_a_chain_of_whole_versions_and_runs_nothing(sandbox):
    key = "sk-" + "a1" * 20
    first = ask(sandbox, CreatePlan(spec=plan("old")))["id"]
    made = ask(sandbox, CreatePlan(spec=plan("draft", monitoring=key), supersedes=first))
    assert (made["version"], made["superseded"]) == (1, first)
    name = made["id"]
    changes = {"stages": [{"name": "draft"}, {"name": "test"}], "monitoring": None}
    ask(sandbox, AdaptPlan(id=name, version=1, reason="Needs a test.", changes=changes))

    def complete(disposition, *met):
        criteria = tuple(CriterionOutcome(met=one) for one in met)
        request = CompletePlan(id=name, outcome="So.", disposition=disposition, criteria=criteria)
        return ask(sandbox, request)

    assert complete("achieved", True, False) == complete("partial", True) == "INVALID_OUTCOME"
    assert complete("partial", True, False)["version"] == 2
    assert complete("abandoned") == "WORKFLOW_CLOSED"
    assert ask(sandbox, AdaptPlan(id=first, version=1, reason="x", changes={})) == "WORKFLOW_CLOSED"

    shown = sandbox.json("show", name)
    assert [one["reason"] for one in shown["versions"]] == [None, "Needs a test."]
    assert shown["versions"][1]["diff"].splitlines() == [
        "+ stage test",
        "+   after: draft",
        "- monitoring: [REDACTED:key]",
    ]
    assert [(one["criterion"], one["met"]) for one in shown["criteria"]] == [
        ("It works", True),
        ("It is tested", False),
    ]
    rows = {row["id"]: (row["source"], row["state"]) for row in sandbox.json("workflows")}
    assert rows == {first: ("local", "superseded"), name: ("local", "completed")}
    assert sandbox.json("runs") == []
    assert key.encode() not in sandbox.stored_bytes()


def test_nothing_is_stored_of_a_rejected_plan_a_lost_race_or_a_failed_write(sandbox):
    name = ask(sandbox, CreatePlan(spec=plan("a")))["id"]
    edits = [AdaptPlan(id=name, version=1, reason=f"{n}", changes={}) for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda edit: ask(sandbox, edit), edits))
    assert answers.count("VERSION_CONFLICT") == 3

    before = sandbox.sql("SELECT * FROM events"), sandbox.sql("SELECT * FROM records")
    with pytest.raises(Problem) as rejected:
        sandbox.context().client.request(
            CreatePlan(spec=plan("a", "a", pattern="x"), supersedes=name)
        )
    assert len(rejected.value.details["problems"]) == 2
    sandbox.sql(
        "CREATE TRIGGER full BEFORE INSERT ON records WHEN new.kind = 'version' "
        "BEGIN SELECT raise(FAIL, 'disk is full'); END"
    )
    for request in (
        AdaptPlan(id=name, version=2, reason="Again.", changes={}),
        CreatePlan(spec=plan("b"), supersedes=name),
    ):
        assert ask(sandbox, request) == "JOURNAL_UNAVAILABLE"
    assert (sandbox.sql("SELECT * FROM events"), sandbox.sql("SELECT * FROM records")) == before

"""Evidence, data classes and budgets, where time passes or things change under a run."""

import pytest

from routedeck.core.base import clock
from routedeck.core.model import requests
from routedeck.core.model.records.routes import Evidence
from routedeck.core.model.records.runs import RouteOverride
from routedeck.core.model.tasks import Task
from routedeck.core.model.usage import Budget
from tests.kit.problems import problem
from tests.kit.sandbox import verdict


def let_pass(monkeypatch, minutes):
    for module in ("routing.route_query", "engine.probing.prober"):
        monkeypatch.setattr(f"routedeck.core.{module}.now", lambda: clock.now() + minutes * 60_000)


async def test_a_rate_limit_does_not_erase_good_evidence_but_a_wrong_key_does(rig):
    await rig.request(probe := requests.Qualify(routes=("a",)))
    rig.probes_fail["a"] = "RATE_LIMITED"
    assert "its last result still counts" in (await problem(rig.request(probe))).message
    await rig.delegate("kept", probe=False)
    rig.probes_fail["a"] = "AUTH_FAILED"
    await rig.request(probe)
    assert "probe failed" in (await problem(rig.delegate("lost", probe=False))).message


async def test_a_preferred_route_is_tried_again_some_minutes_after_an_outage(rig, monkeypatch):
    rig.probes_fail["a"] = "ENDPOINT_UNREACHABLE"
    await rig.delegate("during")
    rig.probes_fail.clear()
    await rig.delegate("soon")
    let_pass(monkeypatch, 6)
    await rig.delegate("later")
    assert [asked.spec.model for asked in rig.asked] == ["b", "b", "a"]
    assert rig.run("soon").routing.passed_over == {"a": "UNAVAILABLE_AT_PROBE"}


@pytest.mark.parametrize("expiry", [10**15, "never"])
async def test_evidence_that_was_edited_counts_as_none(rig, expiry):
    await rig.request(requests.Qualify(routes=("a",)))
    edit = "UPDATE records SET facts = json_set(facts, '$.expires_at', ?) WHERE kind = 'evidence'"
    rig.journal.database.execute(edit, [expiry])
    refusal = await problem(rig.delegate("job", pin=RouteOverride(route="a"), probe=False))
    assert refusal.reason == "INVALID_QUALIFICATION"
    await rig.delegate("job")
    assert rig.probed == ["a", "a"]


async def test_a_cost_of_whole_dollars_does_not_break_the_seal(rig):
    rig.probe_costs["a"] = 0
    await rig.delegate("job")
    assert rig.journal.get(Evidence, rig.run("job").evidence_id).route == "a"


async def test_a_route_that_would_lack_an_attestation_is_not_probed_for_nothing(rig):
    statement = {"by": "The maintainers", "basis": "Read the terms.", "confirmed": True}
    attest = requests.Attest(route="b", data_classes=("confidential",), **statement)
    await rig.request(attest, at_terminal=True)
    await rig.delegate("job", task=Task(data_class="confidential"))
    assert rig.probed == ["b"]


async def test_a_queued_run_starts_on_the_evidence_of_that_moment(rig):
    rig.configure(limits={"max_concurrent": 1})
    await rig.delegate("first")
    await rig.delegate("second")
    newer = await rig.request(requests.Qualify(routes=("a",), probes=("image",)))
    await rig.answer()
    assert [rig.run("second").evidence_id] == newer["evidence_ids"]


async def test_a_floor_that_is_raised_holds_a_queued_run_back(rig):
    rig.configure(limits={"max_concurrent": 1})
    await rig.delegate("first")
    await rig.delegate("second")
    rig.configure(projects={str(rig.project): {"data_class": "confidential"}})
    await rig.answer()
    assert (rig.run("second").state, len(rig.asked)) == ("PLANNED", 1)


async def test_a_floor_that_is_raised_holds_a_waiting_follow_up_back(rig):
    await rig.delegate("job")
    await rig.request(requests.Send(id="job", prompt="And more."))
    rig.configure(projects={str(rig.project): {"data_class": "confidential"}})
    await rig.answer()
    assert (rig.run("job").state, len(rig.asked)) == ("PLANNED", 1)


async def test_a_queued_run_does_not_take_old_evidence_to_a_changed_backend(rig):
    rig.configure(limits={"max_concurrent": 1})
    await rig.delegate("first")
    await rig.delegate("second")
    rig.configure(backends={"api": rig.config["backends"]["api"] | {"api_key_env": "OTHER_KEY"}})
    await rig.answer()
    assert (rig.run("second").state, len(rig.asked)) == ("PLANNED", 1)
    await rig.request(requests.Resume(id="second"))
    assert (rig.probed, len(rig.asked)) == (["a", "a"], 2)


async def test_no_further_round_begins_on_lapsed_evidence(rig, monkeypatch):
    await rig.delegate("job")
    let_pass(monkeypatch, 25 * 60)
    await rig.answer("The first half", "token-limit")
    assert (rig.run("job").state, len(rig.asked)) == ("PARTIAL", 1)


async def test_a_child_cannot_spend_an_ancestors_dollars_on_an_unpriced_route(rig):
    rig.probe_costs["a"] = 0.001
    await rig.delegate("parent", budget=Budget(usd=1))
    refusal = await problem(rig.delegate("child", child="parent", pin=RouteOverride(route="b")))
    assert refusal.reason == "UNPRICED_ROUTE"


async def test_a_review_with_a_dollar_budget_starts_no_unpriced_revision(rig):
    rig.probe_costs["b"] = 0.001
    await rig.delegate("job", review=requests.ReviewTerms(id="rev", budget=Budget(usd=1)))
    await rig.answer()
    await rig.answer(verdict("partial"))
    assert (rig.review("rev").stop, rig.waiting) == ("REVISE_UNAVAILABLE", [])


async def test_a_backend_is_told_which_projects_are_too_strict_for_the_run(rig, tmp_path):
    classes = {"open": "public", "usual": "internal", "bank": "confidential", "vault": "restricted"}
    rig.configure(projects={str(tmp_path / k): {"data_class": v} for k, v in classes.items()})
    await rig.delegate("job")
    assert [path.name for path in rig.waiting[0].spec.unreadable] == ["bank", "vault"]

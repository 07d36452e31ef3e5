import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routedeck.core.records import Attestation, Evidence, Route
from routedeck.core.rules.fitness import Demand, Standing, judge
from routedeck.core.rules.providers import independent
from routedeck.core.rules.routing import select
from routedeck.core.rules.tasks import DATA_CLASSES, POOLS, Task, choose_pool
from routedeck.core.usage import Budget

NOW = 1000
MAKERS = {"deepseek": 1, "DeepSeek-official": 1, "claude": 2, "anthropic": 2, "x": 3, None: None}


@pytest.mark.parametrize(
    ("task", "pool", "grounds"),
    [
        ({}, "balanced", ()),
        ({"risk": "high"}, "balanced", ("HIGH_RISK", "INSUFFICIENT_FOR_ADVANCED")),
        ({"risk": "critical"}, "advanced", ("CRITICAL_RISK",)),
        ({"role": "deep"}, "advanced", ("ROLE_REQUIRES_ADVANCED",)),
        (
            {"complexity": "complex", "data_class": "restricted"},
            "advanced",
            ("COMPLEX", "RESTRICTED_DATA"),
        ),
        ({"role": "deep", "escalate": True}, "long-horizon", ("CALLER_REQUESTED_ESCALATION",)),
        ({"role": "deep", "pool": "economy"}, "economy", ("ROLE_REQUIRES_ADVANCED",)),
    ],
)
def test_the_pool_follows_from_the_grounds(task, pool, grounds):
    choice = choose_pool(Task(**task))
    assert (choice.pool, choice.grounds) == (pool, grounds)


@st.composite
def standings(draw):
    times = st.sampled_from([NOW - 1, NOW, NOW + 1])
    evidence = st.builds(
        Evidence,
        issued_at=times,
        expires_at=times | st.just(NOW + 2),
        duration_ms=st.just(1),
        probes=st.fixed_dictionaries(
            {"tools": st.booleans(), "text": st.booleans()}, optional={"image": st.booleans()}
        ),
    )
    sealed = evidence.map(Evidence.sealed)
    classes = st.lists(st.sampled_from(DATA_CLASSES)).map(tuple)
    pools = st.fixed_dictionaries({pool: st.integers(0, 3) for pool in POOLS[1:3]})
    return Standing(
        route=draw(st.builds(Route, provider=st.sampled_from(list(MAKERS)), pools=pools)),
        evidence=draw(st.one_of(sealed, evidence, st.none())),
        attestations=draw(st.lists(st.builds(Attestation, data_classes=classes), max_size=2)),
        permissions=draw(st.sampled_from([("full",), ("readonly", "full")])),
    )


demands = st.builds(
    Demand,
    task=st.builds(
        Task,
        role=st.sampled_from(["standard", "review", "vision"]),
        data_class=st.sampled_from(DATA_CLASSES),
    ),
    tools=st.booleans(),
    permission=st.sampled_from(["readonly", "full"]),
    authors=st.lists(st.sampled_from(list(MAKERS)), max_size=2),
    pinned=st.booleans(),
    options=st.just(()),
    require_independent=st.just(False),
    budget=st.just(Budget()),
    spread=st.none() | st.text(max_size=3),
)


@given(demands, st.lists(standings(), max_size=8))
def test_nothing_is_selected_without_current_evidence(demand, offered):
    selection = select(demand, offered, NOW)
    for chosen in selection.usable:
        evidence, attested = chosen.evidence, chosen.attestations
        assert evidence == evidence.sealed()
        assert evidence.issued_at <= NOW < evidence.expires_at
        assert evidence.probes.get("image") or demand.task.role != "vision"
        assert evidence.probes["tools"] or (evidence.probes["text"] and not demand.tools)
        assert demand.permission in chosen.permissions
        if demand.task.data_class in ("confidential", "restricted"):
            assert any(demand.task.data_class in one.data_classes for one in attested)
    assert all(rejection.hint for rejection in selection.rejections)
    apart = [independent(one.route.provider, demand.authors) for one in selection.usable]
    assert apart == sorted(apart, reverse=True)


@given(demands, standings())
def test_doing_what_a_hint_says_makes_the_route_usable(demand, standing):
    rejection = judge(standing, demand, NOW)
    if rejection is None or rejection.reason == "PERMISSION_NOT_SUPPORTED":
        return
    evidence, attestations = standing.evidence, standing.attestations
    if "routedeck qualify" in rejection.hint:
        asked = re.findall(r"--probe (\S+)", rejection.hint)
        passes = dict.fromkeys(["tools", *asked, *(evidence.probes if evidence else ())], True)
        times = {"issued_at": NOW, "expires_at": NOW + 1, "duration_ms": 1}
        evidence = Evidence(id="", route="", fingerprint="", probes=passes, **times).sealed()
    if classes := tuple(re.findall(r"--data-class (\S+)", rejection.hint)):
        stated = {"state": "attested", "created_at": NOW, "data_classes": classes}
        attestations = [*attestations, Attestation(id="", route="", identity="", **stated)]
    mended = replace(standing, evidence=evidence, attestations=attestations)
    assert judge(mended, demand, NOW) is None


@given(st.sampled_from(list(MAKERS)), st.lists(st.sampled_from(list(MAKERS)), min_size=1))
def test_independence_needs_known_and_different_makers(reviewer, authors):
    makers = [MAKERS[author] for author in authors]
    expected = None not in (MAKERS[reviewer], *makers) and MAKERS[reviewer] not in makers
    assert independent(reviewer, authors) == expected

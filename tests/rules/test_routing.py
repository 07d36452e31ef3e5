import pytest
from hypothesis import given
from hypothesis import strategies as st

from routedeck.core.records import Attestation, Evidence, Route
from routedeck.core.rules.providers import independent
from routedeck.core.rules.routing import Demand, Standing, select
from routedeck.core.rules.tasks import DATA_CLASSES, POOLS, Task, choose_pool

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
        expires_at=times,
        probes=st.fixed_dictionaries({"tools": st.booleans(), "text": st.booleans()}),
    )
    classes = st.lists(st.sampled_from(DATA_CLASSES)).map(tuple)
    pools = st.fixed_dictionaries({pool: st.integers(0, 3) for pool in POOLS[1:3]})
    return Standing(
        route=draw(st.builds(Route, provider=st.sampled_from(list(MAKERS)), pools=pools)),
        evidence=draw(st.none() | evidence),
        attestations=draw(st.lists(st.builds(Attestation, data_classes=classes), max_size=2)),
        permissions=draw(st.sampled_from([("full",), ("readonly", "full")])),
    )


demands = st.builds(
    Demand,
    task=st.builds(
        Task, role=st.sampled_from(["standard", "review"]), data_class=st.sampled_from(DATA_CLASSES)
    ),
    tools=st.booleans(),
    permission=st.sampled_from(["readonly", "full"]),
    authors=st.lists(st.sampled_from(list(MAKERS)), max_size=2),
    pinned=st.booleans(),
)


@given(demands, st.lists(standings(), max_size=8))
def test_nothing_is_selected_without_current_evidence(demand, offered):
    selection = select(demand, offered, NOW)
    for chosen in selection.usable:
        evidence, attested = chosen.evidence, chosen.attestations
        assert evidence.issued_at <= NOW < evidence.expires_at
        assert evidence.probes["tools"] or (evidence.probes["text"] and not demand.tools)
        assert demand.permission in chosen.permissions
        if demand.task.data_class in ("confidential", "restricted"):
            assert any(demand.task.data_class in one.data_classes for one in attested)
    assert all(rejection.hint for rejection in selection.rejections)
    apart = [independent(one.route.provider, demand.authors) for one in selection.usable]
    assert apart == sorted(apart, reverse=True)


@given(st.sampled_from(list(MAKERS)), st.lists(st.sampled_from(list(MAKERS)), min_size=1))
def test_independence_needs_known_and_different_makers(reviewer, authors):
    makers = [MAKERS[author] for author in authors]
    expected = None not in (MAKERS[reviewer], *makers) and MAKERS[reviewer] not in makers
    assert independent(reviewer, authors) == expected

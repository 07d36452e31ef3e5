import re
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from routedeck.core.model.providers import independent
from routedeck.core.model.records.routes import Attestation, Evidence, Route
from routedeck.core.model.tasks import DATA_CLASSES, Task, choose_pool
from routedeck.core.routing.eligibility import Requirements, RouteState, check_eligibility
from routedeck.core.routing.selector import select

NOW = 1000
MAKERS = {"deepseek": 1, "DeepSeek-official": 1, "claude": 2, "anthropic": 2, "x": 3, None: None}
makers = st.sampled_from(list(MAKERS))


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


def route_of(provider=None, priority=0):
    named = {"id": f"r{priority}", "backend": "", "fingerprint": "", "identity": ""}
    return Route(**named, provider=provider, pools={"balanced": priority, "advanced": priority})


def evidence_of(probes, issued_at=NOW, expires_at=NOW + 1):
    times = {"issued_at": issued_at, "expires_at": expires_at, "duration_ms": 1}
    return Evidence(id="", route="", fingerprint="", probes=probes, **times)


def attestation_of(*classes):
    stated = {"state": "attested", "created_at": NOW, "data_classes": classes}
    return Attestation(id="", route="", identity="", **stated)


def every_evidence():
    yield None
    for tools, text, image in product((True, False), (True, False), (True, False, None)):
        probes = {"tools": tools, "text": text} | ({} if image is None else {"image": image})
        yield structs.replace(evidence_of(probes), altered=True)
        for issued_at in (NOW - 1, NOW, NOW + 1):
            yield evidence_of(probes, issued_at, issued_at + 1).sealed()


def every_case():
    """All of them, since lots would seldom draw a route that passes every check."""
    attested = [[], [attestation_of("confidential")], [attestation_of("restricted")]]
    standings = [
        RouteState(route=route_of(), evidence=evidence, attestations=stated, permissions=modes)
        for evidence, stated, modes in product(
            every_evidence(), attested, [("full",), ("readonly", "full")]
        )
    ]
    demands = [
        Requirements(
            task=Task(role=role, data_class=data_class), tools=tools, permission=permission
        )
        for role, data_class, tools, permission in product(
            ("standard", "vision"), DATA_CLASSES, (True, False), ("readonly", "full")
        )
    ]
    return product(demands, standings)


def is_fit(standing, demand):
    evidence, task = standing.evidence, demand.task
    attested = [name for one in standing.attestations for name in one.data_classes]
    return bool(
        evidence
        and not evidence.altered
        and evidence.issued_at <= NOW < evidence.expires_at
        and (evidence.probes["tools"] or (evidence.probes["text"] and not demand.tools))
        and (evidence.probes.get("image") or task.role != "vision")
        and demand.permission in standing.permissions
        and task.data_class in ("public", "internal", *attested)
    )


def test_a_route_is_selected_exactly_when_it_has_current_evidence_for_the_work():
    for demand, standing in every_case():
        usable = select(demand, [standing], NOW).usable
        assert usable == [standing] * is_fit(standing, demand), (demand, standing)


@given(
    st.lists(makers, min_size=1, max_size=6), st.lists(makers, max_size=2), st.none() | st.text()
)
def test_independent_routes_come_first_and_then_priority_or_the_spread(offered, authors, spread):
    fit = {"evidence": evidence_of({"tools": True}).sealed(), "permissions": ("readonly",)}
    standings = [RouteState(route=route_of(one, at), **fit) for at, one in enumerate(offered)]
    usable = select(
        Requirements(task=Task(), authors=authors, spread=spread), standings[::-1], NOW
    ).usable

    def is_dependent(standing):
        return not independent(standing.route.provider, authors)

    in_order = sorted(standings, key=is_dependent)
    assert list(map(is_dependent, usable)) == list(map(is_dependent, in_order))
    assert all(one in usable for one in standings)
    assert spread or usable == in_order


def following(hint, standing):
    evidence, attestations = standing.evidence, standing.attestations
    if "routedeck qualify" in hint:
        asked = ["tools", *re.findall(r"--probe (\S+)", hint)]
        repeated = evidence.probes if evidence else ()
        evidence = evidence_of(dict.fromkeys([*asked, *repeated], True)).sealed()
    if classes := re.findall(r"--data-class (\S+)", hint):
        attestations = [*attestations, attestation_of(*classes)]
    return replace(standing, evidence=evidence, attestations=attestations)


def test_doing_what_a_hint_says_makes_the_route_usable():
    for demand, standing in every_case():
        rejection = check_eligibility(standing, demand, NOW)
        if rejection and rejection.reason != "PERMISSION_NOT_SUPPORTED":
            assert check_eligibility(following(rejection.hint, standing), demand, NOW) is None, (
                rejection
            )


@given(makers, st.lists(makers, min_size=1))
def test_independence_needs_known_and_different_makers(reviewer, authors):
    makers = [MAKERS[author] for author in authors]
    expected = None not in (MAKERS[reviewer], *makers) and MAKERS[reviewer] not in makers
    assert independent(reviewer, authors) == expected

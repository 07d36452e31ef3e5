"""People read words. A code appears only as a tag beside them."""

import re
from itertools import product

import pytest
from msgspec.structs import replace

from routedeck.core.model.records.runs import Failover
from routedeck.core.model.tasks import ROLES, Task, choose_pool
from routedeck.core.routing.failover import failover_decision
from routedeck.core.views.rows import Detail, ReviewRow, RunRow
from routedeck.tui.display import details, tables

NAMES = {"source": "local", "id": "job", "key": "job", "place": "1"}
CUT_OFF = RunRow(
    **NAMES,
    kind="delegate",
    known_by="",
    state="INTERRUPTED_UNKNOWN",
    status="unknown",
    reason="RATE_LIMITED",
)


def plain(line):
    return "".join(part.text for part in line)


def described(row, **facts):
    lines = details.describe(row, Detail(facts=facts), 0)
    return "\n".join(plain([*line.lead, *line.body]) for line in lines)


def chosen(**task):
    pool, reason, grounds = choose_pool(Task(**task))
    return details.routing({"pool": pool, "pool_reason": reason, "grounds": grounds})


def test_the_choice_of_a_pool_is_given_in_words():
    assert chosen() == "balanced pool: the default"
    assert chosen(role="review", pool="economy") == "economy pool: as requested"
    assert chosen(risk="high", complexity="complex") == "advanced pool: high risk, a complex task"
    for role, risk in product(ROLES, ("low", "high", "critical")):
        assert not re.search("[A-Z_]", chosen(role=role, risk=risk))


def test_a_status_on_screen_says_what_happened():
    review = ReviewRow(
        **NAMES, subject="work", status="partial", stop="UNCONVERGED", message="It failed twice."
    )
    assert plain(tables.activity(CUT_OFF)) == "cut off: rate limited"
    assert "◑ not verified  It failed twice. [UNCONVERGED]" in described(review)
    cancelled = replace(review, status="cancelled", stop="INTERRUPTED_UNKNOWN")
    assert plain(tables.verdicts(cancelled)) == "cancelled"


@pytest.mark.parametrize(
    ("to", "said"),
    [
        ("codex", "codex took over, since no work had been done."),
        (None, "No other route was tried, since it may have changed files."),
    ],
)
def test_a_failover_says_who_took_over_or_why_nobody_did(to, said):
    reason = failover_decision("AUTH_FAILED", produced_output=False, writes=not to)
    failover = Failover(route="claude", evidence_id="e", code="AUTH_FAILED", reason=reason, to=to)
    assert f"claude: login failed. {said}" in described(CUT_OFF, failovers=[failover])


def test_only_a_data_class_that_was_set_is_shown():
    assert "public" not in described(CUT_OFF, data_class="public")
    assert "data class  internal" in described(CUT_OFF, data_class="internal")

"""The figures behind the charts, and where a timeline puts its bars."""

from hypothesis import given
from hypothesis import strategies as st

from routedeck.core.base.clock import HOUR_MS
from routedeck.core.base.structs import replace
from routedeck.core.model.records.runs import Run
from routedeck.core.model.usage import Usage
from routedeck.core.views.rows import RunRow
from routedeck.core.views.spending import Spent, journal_spending
from routedeck.tui.display.layout.text import width_of
from routedeck.tui.display.timeline import beside_timeline
from routedeck.tui.display.usage import RouteSpending, by_route
from tests.kit.journals import Scribe
from tests.tui.console.scene import NOON


def test_usage_counts_when_it_was_spent_and_on_the_route_that_spent_it(sandbox):
    with Scribe(sandbox.home, at=NOON - 9 * HOUR_MS) as scribe:
        one, two = scribe.route("one"), scribe.route("two")
        scribe.run("old", one, scribe.evidence(one), usage=Usage(100, cost_usd=1))
    with Scribe(sandbox.home, at=NOON + HOUR_MS) as scribe:
        change, old = scribe.journal.change, scribe.journal.get(Run, "old")
        old = change("run.spent", old, replace(old, usage=Usage(130, cost_usd=1.5)))
        old = change("run.failover", old, replace(old, route=two))
        change("run.spent", old, replace(old, usage=Usage(200)))
    with Scribe(sandbox.home, at=NOON + 2 * HOUR_MS) as scribe:
        scribe.evidence(two, usage=Usage(5, subscription=True))
        shares = journal_spending(scribe.journal, [NOON + n * HOUR_MS for n in range(3)])
        assert by_route(shares, 3) == {
            "two": RouteSpending([0, 70, 5], [0, 0, 0], Spent(75, None, 70, 5)),
            "one": RouteSpending([0, 30, 0], [0, 0.5, 0], Spent(30, 0.5)),
        }


def run(status, created, started=None, finished=None):
    named = dict.fromkeys(("id", "key", "place", "kind", "state", "known_by"), "")
    times = {"created_at": created, "started_at": started, "finished_at": finished}
    return RunRow(source="local", status=status, **named | times)


def test_bars_stand_where_the_work_was():
    rows = [
        run("done", NOON, NOON, NOON + 4000),
        run("working", NOON + 1000, NOON + 5000),
        run("queued", NOON + 8000),
    ]
    drawn = beside_timeline([[]] * 3, rows, NOON + 10_000, 16)
    assert ["".join(part.text for part in line).rstrip() for line in drawn] == [
        "  ━━━━━",
        "   ╌╌╌╌━━━━━━",
        "          ╌╌╌",
    ]


_MOMENT = st.none() | st.integers(-(10**15), 10**16) | st.integers(NOON - 10**6, NOON + 10**6)


@given(st.lists(st.tuples(_MOMENT, _MOMENT, _MOMENT), min_size=1), st.integers(6, 120))
def test_any_times_fit_the_width(times, width):
    rows = [run("done", *one) for one in times]
    drawn = beside_timeline([[]] * len(rows), rows, NOON, width)
    assert {width_of(line) for line in drawn} == {width}
    assert not any("…" in part.text for line in drawn for part in line)

"""The ranking of a race, on any attempts."""

from hypothesis import given, settings
from hypothesis import strategies as st

from routedeck.core.model.records.races import AttemptResult
from routedeck.core.rules.race_ranking import rank

CHECKS, VERDICTS = ["passed", "unfinished", "failed"], ["verified", "partial", "missing", "failed"]


@st.composite
def races(draw):
    def column(values):
        """In one race, all attempts have it or none has."""
        return st.sampled_from(draw(st.sampled_from([values[:1] * 2 + values, [None]])))

    columns = {
        "status": st.sampled_from(["done"] * 5 + ["failed", "cancelled", "unknown"]),
        "changed_files": column([1, 0, 7]),
        "checks": column(CHECKS),
        "verdict": column(VERDICTS),
        "cost_usd": st.sampled_from([None, 0.0, 0.01, 0.01, 2.5]),
    }
    rows = draw(st.lists(st.fixed_dictionaries(columns), min_size=2, max_size=8))
    return [AttemptResult(id=f"a{number}", **row) for number, row in enumerate(rows)]


def ranks(results):
    return {place.result.id: place.rank for place in rank(results).places}


@settings(max_examples=80)
@given(races(), st.randoms())
def test_the_best_passed_and_none_is_known_to_be_better(results, random):
    ranking, changed = rank(results), any(one.changed_files for one in results)
    good = [
        one
        for one in results
        if one.status == "done" and one.checks in (None, "passed")
        if one.verdict in (None, "verified") and (one.changed_files or not changed)
    ]
    costs = [one.cost_usd for one in good if one.cost_usd is not None]
    due = {one.id for one in good if one.cost_usd is None or one.cost_usd == min(costs)}
    assert set(ranking.leaders) == due
    assert (" tie: " in ranking.why) == (len(due) > 1)
    assert all(name in ranking.why for name in due)
    assert ranks(random.sample(results, len(results))) == ranks(results)


@settings(max_examples=80)
@given(races())
def test_checks_come_before_the_verdict_and_the_verdict_before_cost(results):
    def key(one):
        return [*CHECKS, None].index(one.checks), [*VERDICTS, None].index(one.verdict)

    places = ranks(results)
    finished = [one for one in results if one.status == "done" and one.changed_files != 0]
    for one in finished:
        assert all(places[one.id] < places[other.id] for other in finished if key(one) < key(other))


def test_the_reason_names_what_decided():
    def why(*rows):
        named = zip("ab", "xy", rows, strict=True)
        return rank([AttemptResult(id=i, route=r, status="done", **row) for i, r, row in named]).why

    assert "it cost least ($0.01 against $0.50)" in why({"cost_usd": 0.5}, {"cost_usd": 0.01})
    assert "($0.02 against $0.04)" in why({"cost_usd": 0.03555}, {"cost_usd": 0.0183})
    assert "($1.0001 against $1.0002)" in why({"cost_usd": 1.0001}, {"cost_usd": 1.0002})
    assert why({}, {"cost_usd": 0.01}) == "b (y) and a (x) tie: each passed, and a cost is unknown."
    assert why({"checks": "failed"}, {"checks": "passed"}).startswith("b (y) is best, as the only")
    assert why({"checks": "failed"}, {"verdict": "missing"}) == "No attempt passed."

"""Computes statistics of each route's runs for the operator. Routing never reads them."""

from statistics import median
from typing import Any

from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.records.routes import Route

LATEST_RUNS = 1000
# Spelled as in the index that serves it.
_ON_ROUTE = (
    "FROM records INDEXED BY runs_by_route WHERE kind = 'run' "
    "AND json_extract(facts, '$.route.id') = ? AND json_extract(facts, '$.route.identity') = ?"
)
_FIGURES = """
    rowid, id, json_extract(facts, '$.kind'),
    CASE json_extract(facts, '$.state') WHEN 'COMPLETED'
        THEN json_extract(facts, '$.finished_at') - json_extract(facts, '$.started_at') END,
    json_extract(facts, '$.usage.cost_usd'),
    json_extract(facts, '$.turns') AND NOT ifnull(json_extract(facts, '$.usage.subscription'), 0)
"""
_FIRST_CYCLES = """
    SELECT json_extract(facts, '$.subject'), json_extract(facts, '$.cycles[0].decision')
    FROM records NOT INDEXED WHERE rowid > ? AND kind = 'review'
    AND json_extract(facts, '$.cycles[0].declared') IS NOT NULL ORDER BY rowid
"""


def route_record(journal: JournalReader, route: Route) -> dict[str, Any]:
    """Return figures for the route's current model. All but `runs` cover only the latest runs."""
    key = [route.id, route.identity]
    with journal.consistent():
        total = journal.value(f"SELECT count(*) {_ON_ROUTE}", key)
        query = f"SELECT {_FIGURES} {_ON_ROUTE} ORDER BY rowid DESC LIMIT {LATEST_RUNS}"
        runs = journal.database.execute(query, key).fetchall()
        authored = {name for _, name, kind, *_ in runs if kind in ("delegate", "ask")}
        decisions: dict[str, str] = {}
        # A reviewer that gave no verdict says nothing of the author.
        reviews = journal.database.execute(_FIRST_CYCLES, [runs[-1][0]]) if authored else ()
        for subject, decision in reviews:
            if subject in authored:
                decisions.setdefault(subject, decision)
    verified = sum(decision == "VERIFIED" for decision in decisions.values())
    times = [took for *_, took, _, _ in runs if took is not None]
    costs = [cost for *_, cost, _ in runs if cost is not None]
    return {
        "runs": total,
        "measured": len(runs),
        "reviewed": len(decisions),
        "verified_first": verified,
        "verified_first_share": round(verified / len(decisions), 2) if decisions else None,
        "median_ms": round(median(times)) if times else None,
        "cost_usd": round(sum(costs), 6) if costs else None,
        "unpriced": sum(cost is None and bool(billed) for *_, cost, billed in runs),
    }

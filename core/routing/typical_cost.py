"""What one more run on a route would cost, for an estimate."""

from statistics import fmean
from typing import Literal, NamedTuple

from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.records.routes import Route
from routedeck.core.model.usage import Usage

_TYPICAL = {"delegate": Usage(150_000, 6_000), "review": Usage(30_000, 2_000)}
_LATEST = """
    SELECT json_extract(facts, '$.usage.cost_usd'), json_extract(facts, '$.usage.subscription')
    FROM records INDEXED BY runs_by_route WHERE kind = 'run'
    AND json_extract(facts, '$.route.id') = ? AND json_extract(facts, '$.route.identity') = ?
    AND json_extract(facts, '$.kind') = ?3 AND json_extract(facts, '$.state') = 'COMPLETED'
    AND (?3 = 'review' OR json_extract(facts, '$.changed_files')) ORDER BY rowid DESC LIMIT 50
"""


class TypicalCost(NamedTuple):
    usd: float | None
    basis: Literal["runs", "price", "subscription", "unknown"]


def typical_cost(
    journal: JournalReader, route: Route, kind: Literal["delegate", "review"]
) -> TypicalCost:
    """The mean of its latest writers or reviews. Without any, a typical run at its price."""
    runs = journal.database.execute(_LATEST, [route.id, route.identity, kind]).fetchall()
    evidence = journal.latest_evidence(route.fingerprint)
    probe = (evidence and evidence.usage) or Usage()
    if runs[0][1] if runs else probe.subscription:
        return TypicalCost(None, "subscription")
    if costs := [cost for cost, _ in runs if cost is not None]:
        return TypicalCost(fmean(costs), "runs")
    if route.price:
        return TypicalCost(_TYPICAL[kind].at(route.price).cost_usd, "price")
    if probe.cost_usd is not None and probe.tokens:
        return TypicalCost(probe.cost_usd / probe.tokens * _TYPICAL[kind].tokens, "price")
    return TypicalCost(None, "unknown")

"""Sums each route's tokens and cost over time, by when they were recorded."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import msgspec

from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.usage import Usage

# An event holds only what changed, so each record is followed from its first.
_HISTORIES = """
    SELECT subject, at, coalesce(json_extract(facts, '$.route.id'), json_extract(facts, '$.route')),
        json_extract(facts, '$.usage')
    FROM events WHERE subject IN (
        SELECT subject FROM events WHERE seq >= ? AND instr(facts, '"usage":')
    ) ORDER BY subject, seq
"""


@dataclass
class RouteSpending:
    tokens: list[int]
    cost_usd: list[float]
    """Both hold one figure for each step of time."""
    unpriced_tokens: int = 0
    subscription_tokens: int = 0


def spending_by_route(
    journal: JournalReader, since: int, step_ms: int, steps: int
) -> dict[str, RouteSpending]:
    """Return the spending of runs and probes, the busiest route first."""
    routes: dict[str, RouteSpending] = defaultdict(
        lambda: RouteSpending([0] * steps, [0.0] * steps)
    )
    decode = msgspec.json.Decoder(Usage).decode
    with journal.consistent():
        events = journal.database.execute(_HISTORIES, [_first_event(journal, since)])
        for _, history in groupby(events, itemgetter(0)):
            route, before = "", Usage()
            for _, at, moved_to, recorded in history:
                route = moved_to or route
                usage = decode(recorded) if recorded else before
                if at >= since and usage.tokens > before.tokens:
                    _add(routes[route], min((at - since) // step_ms, steps - 1), before, usage)
                before = usage
    return dict(sorted(routes.items(), key=lambda item: -sum(item[1].tokens)))


def _add(spending: RouteSpending, step: int, before: Usage, after: Usage) -> None:
    tokens = after.tokens - before.tokens
    spending.tokens[step] += tokens
    if after.subscription:
        spending.subscription_tokens += tokens
    elif after.cost_usd is None:
        spending.unpriced_tokens += tokens
    else:
        spending.cost_usd[step] += max(0, after.cost_usd - (before.cost_usd or 0))


def _first_event(journal: JournalReader, since: int) -> int:
    last = journal.value("SELECT ifnull(max(seq), 0) FROM events")
    query = "SELECT at FROM events WHERE seq >= ? ORDER BY seq LIMIT 1"
    return bisect_left(range(last + 1), since, key=lambda seq: journal.value(query, [seq]) or 0)

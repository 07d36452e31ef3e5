"""Splits a run's tokens by the minute in which they were spent, and by the model that was asked."""

from collections.abc import Iterator, Sequence

from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.sessions.log import SessionLog
from routedeck.bridges.harness.sessions.summary import MINUTE_MS
from routedeck.core.model.usage import Usage
from routedeck.core.views.rows import RunRow
from routedeck.core.views.source import Expense


def expenses_of(
    redactor: Redactor, row: RunRow, folder: str, logs: Sequence[SessionLog]
) -> Iterator[Expense]:
    own = f"harness:{row.route or row.model or row.backend or 'unknown'}"
    last = row.finished_at or row.heard_at or row.created_at or 0
    if row.usage and not logs:
        yield Expense(own, folder, last, row.usage)
        return
    for log in logs if row.usage else ():
        # A relay's tokens, and those of a round before a failover, are another model's.
        model = redactor.maybe(log.summary.totals.model)
        route = own if model in (None, row.model) else f"harness:{model}"
        for minute, tokens in list(log.summary.totals.tokens_by_minute.items()):
            at = min((minute + 1) * MINUTE_MS - 1, log.heard_at)
            yield Expense(route, folder, at, tokens.usage(complete=True))
    answered = row.kind != "batch" and row.status in ("done", "partial")
    complete = row.usage.complete if row.usage else not answered
    if not complete:
        yield Expense(own, folder, last, Usage(complete=False))

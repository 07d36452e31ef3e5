"""Usage, from an agent's running totals or else from the count that closes a turn."""

from typing import Any

from acp import schema
from msgspec.structs import astuple, replace

from routedeck.core.backend import Spent
from routedeck.core.text.drawable import encodable
from routedeck.core.usage import Usage


def _tokens(count: schema.Usage | schema.CumulativeUsage) -> Usage:
    read, written = count.cached_read_tokens or 0, count.cached_write_tokens or 0
    given, output = count.input_tokens or 0, count.output_tokens or 0
    # The protocol counts cached input and reasoning inside input and output. Some agents count
    # them beside, which shows in a larger total.
    if count.total_tokens > given + output:
        output += count.thought_tokens or 0
    return Usage(max(count.total_tokens - output - read - written, 0), output, read, written)


class Meter:
    def __init__(self, *, complete: bool, resumed: bool) -> None:
        self.served_model: str | None = None
        self._complete = complete
        # Totals cover the whole session, so after a resume their starting point is unknown.
        self._counted: Usage | None = None if resumed else Usage()
        self._charged: float | None = None if resumed else 0.0
        self._cost: float | None = None
        self._by_model: dict[str, int] = {}
        self._has_totals = False

    def running(self, update: schema.UsageUpdate) -> Spent | None:
        if update.cost and update.cost.currency == "USD":
            self._cost = update.cost.amount
        if (totals := update.cumulative_usage) is None:
            return None
        self._has_totals = True
        for share in totals.models or ():
            if self._by_model.get(share.model) != share.usage.total_tokens:
                self._by_model[share.model] = share.usage.total_tokens
                self.served_model = encodable(share.model)
        before, self._counted = self._counted, _tokens(totals)
        if before is None:
            return self._spent(Usage(complete=False))
        pairs = zip(astuple(self._counted)[:4], astuple(before)[:4], strict=True)
        given, output, read, written = (max(now - then, 0) for now, then in pairs)
        grown = Usage(given, output, read, written)
        return self._spent(grown) if grown.tokens else None

    def closing(self, count: Any) -> Spent | None:
        if self._has_totals or not count:
            return None
        return self._spent(_tokens(schema.Usage.model_validate(count)))

    def _spent(self, usage: Usage) -> Spent:
        before, cost = self._charged, None
        if self._cost is not None:
            self._charged = self._cost
            # Agents report zero for a model whose price they do not know.
            if before is not None and self._cost > before:
                cost = self._cost - before
        complete = self._complete and usage.complete
        return Spent(replace(usage, cost_usd=cost, complete=complete), self.served_model)

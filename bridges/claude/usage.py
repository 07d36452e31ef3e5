"""Reports usage after each model call, and at the end of a turn whatever was not streamed."""

from typing import Any

from msgspec.structs import replace

from routedeck.bridges.common.pricing import list_price
from routedeck.bridges.common.token_counts import counted, growth
from routedeck.core.model.backend import UsageReport
from routedeck.core.model.usage import Usage
from routedeck.core.text.terminal_safe import encodable

_IN_TOTAL = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_NOTHING = Usage(cost_usd=0.0)


class UsageMeter:
    def __init__(self) -> None:
        self.subscription = False
        self.billed = False
        """Whether Anthropic serves it. The program quotes list prices for other endpoints too."""
        self.awaits_totals = False
        """Whether a sub-agent has run. Its calls are not streamed."""
        self._model: str | None = None
        self._call: dict[str, Any] | None = None
        self._reported = self._held = _NOTHING

    def served_by(self, model: Any) -> None:
        if isinstance(model, str):
            self._model = encodable(model)

    def call_began(self, counts: dict[str, Any]) -> None:
        self._call = counts

    def call_ended(self, counts: dict[str, Any]) -> list[UsageReport]:
        known = {key: count for key, count in counts.items() if count}
        usage, self._call = counted((self._call or {}) | known), None
        if self._priced:
            usage = replace(usage, cost_usd=list_price(usage, self._model or "", "anthropic"))
            # The program may know a newer model's price, and reports it when the turn ends.
            if usage.cost_usd is None:
                self._held += usage
                return []
        self._reported += usage
        return [self._spent(usage)]

    def turn_ended(self, by_model: dict[str, Any]) -> list[UsageReport]:
        """Reports the rest of the totals: sub-agents, summaries and unstreamed calls."""
        total = sum(map(_share, by_model.values()), _NOTHING)
        reported = self._reported
        self._clear()
        cost = None
        if self._priced and total.cost_usd is not None:
            cost = max(round(total.cost_usd - (reported.cost_usd or 0), 9), 0.0)
        rest = replace(growth(total, reported), cost_usd=cost)
        return [self._spent(rest)] if rest.tokens or cost else []

    def turn_cut(self) -> list[UsageReport]:
        """Reports the unreported usage, as incomplete, of a turn that gave no totals."""
        rest = self._held + counted(self._call or {})
        incomplete = rest.tokens or self.awaits_totals
        self._clear()
        return [self._spent(replace(rest, complete=False))] if incomplete else []

    def _clear(self) -> None:
        self._reported = self._held = _NOTHING
        self._call, self.awaits_totals = None, False

    @property
    def _priced(self) -> bool:
        return self.billed and not self.subscription

    def _spent(self, usage: Usage) -> UsageReport:
        return UsageReport(replace(usage, subscription=self.subscription), self._model)


def _share(counts: Any) -> Usage:
    match counts:
        case {"costUSD": int(cost) | float(cost), "costBasis": "list" | "managed"} if (
            0 <= cost < 1e9
        ):
            return replace(counted(counts, _IN_TOTAL), cost_usd=cost)
        case dict():
            return counted(counts, _IN_TOTAL)
    return Usage()

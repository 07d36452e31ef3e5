"""Usage: each model call as it ends, and at the end of a turn whatever was not streamed."""

import contextlib
from typing import Any

import genai_prices
from msgspec.structs import astuple, replace

from routedeck.core.backend import Spent
from routedeck.core.text.drawable import encodable
from routedeck.core.usage import Usage

_IN_CALL = (
    *("input_tokens", "output_tokens"),
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
)
_IN_TOTAL = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_NOTHING = Usage(cost_usd=0.0)


class Meter:
    def __init__(self) -> None:
        self.subscription = False
        self.billed = False
        """Anthropic serves it. The program also quotes list prices for anyone else's endpoint."""
        self.awaits_totals = False
        """A sub-agent has worked, and its calls are not streamed."""
        self._model: str | None = None
        self._call: dict[str, Any] | None = None
        self._told = self._held = _NOTHING

    def served_by(self, model: Any) -> None:
        if isinstance(model, str):
            self._model = encodable(model)

    def call_began(self, counts: dict[str, Any]) -> None:
        self._call = counts

    def call_ended(self, counts: dict[str, Any]) -> list[Spent]:
        known = {key: count for key, count in counts.items() if count}
        usage, self._call = _tokens((self._call or {}) | known, _IN_CALL), None
        if self._priced:
            usage = replace(usage, cost_usd=self._price(usage))
            # The program may know a newer model's price, and tells it when the turn ends.
            if usage.cost_usd is None:
                self._held += usage
                return []
        self._told += usage
        return [self._spent(usage)]

    def turn_ended(self, by_model: dict[str, Any]) -> list[Spent]:
        """The totals also cover sub-agents, summaries and calls that were not streamed."""
        total = sum(map(_share, by_model.values()), _NOTHING)
        told = self._told
        self._clear()
        pairs = zip(astuple(total)[:4], astuple(told)[:4], strict=True)
        given, output, read, written = (max(whole - part, 0) for whole, part in pairs)
        cost = None
        if self._priced and total.cost_usd is not None:
            cost = max(round(total.cost_usd - (told.cost_usd or 0), 9), 0.0)
        rest = Usage(given, output, read, written, cost)
        return [self._spent(rest)] if rest.tokens or cost else []

    def turn_cut(self) -> list[Spent]:
        """For a turn that gave no totals."""
        rest = self._held + _tokens(self._call or {}, _IN_CALL)
        incomplete = rest.tokens or self.awaits_totals
        self._clear()
        return [self._spent(replace(rest, complete=False))] if incomplete else []

    def _clear(self) -> None:
        self._told = self._held = _NOTHING
        self._call, self.awaits_totals = None, False

    @property
    def _priced(self) -> bool:
        return self.billed and not self.subscription

    def _spent(self, usage: Usage) -> Spent:
        return Spent(replace(usage, subscription=self.subscription), self._model)

    def _price(self, usage: Usage) -> float | None:
        used = genai_prices.Usage(
            input_tokens=usage.tokens - usage.output_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        with contextlib.suppress(LookupError, ValueError):
            price = genai_prices.calc_price(used, self._model or "", provider_id="anthropic")
            return float(price.total_price)
        return None


def _tokens(counts: dict[str, Any], names: tuple[str, ...]) -> Usage:
    found = map(counts.get, names)
    given, output, read, written = (count if isinstance(count, int) else 0 for count in found)
    return Usage(given, output, read, written)


def _share(counts: Any) -> Usage:
    match counts:
        case {"costUSD": int(cost) | float(cost), "costBasis": "list" | "managed"}:
            return replace(_tokens(counts, _IN_TOTAL), cost_usd=cost)
        case dict():
            return _tokens(counts, _IN_TOTAL)
    return Usage()

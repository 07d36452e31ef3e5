"""What each model request used, and what it cost where that is known."""

from msgspec.structs import replace

from routedeck.bridges.json_lines import Message
from routedeck.bridges.list_prices import list_price
from routedeck.core.backend import Spent
from routedeck.core.usage import Usage


class Meter:
    def __init__(self) -> None:
        self.subscription = False
        self.billed_model: str | None = None
        """Set where OpenAI bills the session to an API key at its list prices."""
        self.served_model: str | None = None
        """Codex tells it only when it is not the one that was asked for."""
        self._totals: dict[str, list[int]] = {}

    def start_at_zero(self, thread: str) -> None:
        self._totals[thread] = _counts({})

    def spent(self, thread: str, report: Message, *, priced: bool) -> Spent | None:
        # Only the total counts a reply that hit its token limit, and reports can be repeated. But
        # a fork's total starts at its source's, and a full context resets it.
        total, before = _counts(report["total"]), self._totals.get(thread)
        self._totals[thread] = total
        if total == before:
            return None
        grown = [now - then for now, then in zip(total, before or (), strict=False)]
        whole, read, written, output = (
            grown if before and min(grown) >= 0 else _counts(report["last"])
        )
        if not whole:
            return self.uncounted()
        usage = Usage(
            input_tokens=whole - read - written,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
            subscription=self.subscription,
        )
        if priced and self.billed_model:
            cost = list_price(usage, self.served_model or self.billed_model, "openai")
            usage = replace(usage, cost_usd=cost)
        return Spent(usage, self.served_model)

    def uncounted(self) -> Spent:
        """For a request that was cut short, of which Codex reports nothing."""
        return Spent(Usage(complete=False, subscription=self.subscription), self.served_model)


def _counts(usage: Message) -> list[int]:
    names = ("inputTokens", "cachedInputTokens", "cacheWriteInputTokens", "outputTokens")
    return [usage.get(name, 0) for name in names]

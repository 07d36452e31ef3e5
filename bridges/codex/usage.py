"""Computes the usage of each model request, and its cost if known."""

from msgspec.structs import replace

from routedeck.bridges.common.json_lines import Message
from routedeck.bridges.common.pricing import list_price
from routedeck.bridges.common.token_counts import counted, growth, tokens
from routedeck.core.model.backend import UsageReport
from routedeck.core.model.usage import Usage

# Codex's input count includes cache reads and writes.
_NAMES = ("inputTokens", "outputTokens", "cachedInputTokens", "cacheWriteInputTokens")


class UsageMeter:
    def __init__(self) -> None:
        self.subscription = False
        self.billed_model: str | None = None
        """Set if OpenAI bills the session to an API key at list prices."""
        self.served_model: str | None = None
        """Codex reports it only if it differs from the requested model."""
        self._totals: dict[str, Usage] = {}

    def start_at_zero(self, thread: str) -> None:
        self._totals[thread] = Usage()

    def spent(self, thread: str, report: Message, *, priced: bool) -> UsageReport | None:
        # Prefer the total: only it counts a reply that hit the token limit, and reports can repeat.
        # But a fork's total starts at its source's, and a full context resets it.
        total, before = counted(report["total"], _NAMES), self._totals.get(thread)
        self._totals[thread] = total
        if total == before:
            return None
        if before is None or growth(before, total).tokens:
            used = counted(report["last"], _NAMES)
        else:
            used = growth(total, before)
        if not used.input_tokens:
            return self.uncounted()
        read, written = used.cache_read_tokens, used.cache_write_tokens
        usage = tokens(used.input_tokens - read - written, used.output_tokens, read, written)
        usage = replace(usage, subscription=self.subscription)
        if priced and self.billed_model:
            cost = list_price(usage, self.served_model or self.billed_model, "openai")
            usage = replace(usage, cost_usd=cost)
        return UsageReport(usage, self.served_model)

    def uncounted(self) -> UsageReport:
        """The report for an interrupted request, whose usage Codex does not give."""
        return UsageReport(Usage(complete=False, subscription=self.subscription), self.served_model)

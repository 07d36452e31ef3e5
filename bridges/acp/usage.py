"""Computes usage from running totals, from per-call counts, or from a turn's final count."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from acp import schema
from msgspec.structs import replace

from routedeck.bridges.common.token_counts import counted, growth, tokens
from routedeck.core.config.backend_settings import AcpSettings
from routedeck.core.config.discovery import file_matches
from routedeck.core.model.backend import UsageReport
from routedeck.core.model.usage import Usage
from routedeck.core.text.terminal_safe import encodable


def _tokens(count: schema.Usage | schema.CumulativeUsage) -> Usage:
    read, written = count.cached_read_tokens or 0, count.cached_write_tokens or 0
    given, output = count.input_tokens or 0, count.output_tokens or 0
    # The protocol includes cached input and reasoning in input and output. Some agents count them
    # separately, which shows in a larger total.
    if count.total_tokens > given + output:
        output += count.thought_tokens or 0
    return tokens(count.total_tokens - output - read - written, output, read, written)


def is_subscribed(settings: AcpSettings, env: Mapping[str, str]) -> bool:

    files = settings.subscription_files
    return bool(files) and all(file_matches(*file, env) for file in files.items())


class UsageMeter:
    def __init__(self, *, complete: bool, resumed: bool, subscription: bool = False) -> None:
        self.served_model: str | None = None
        self._complete = complete
        self._subscription = subscription
        # Totals cover the whole session, so after a resume their starting point is unknown.
        self._counted: Usage | None = None if resumed else Usage()
        self._charged: float | None = None if resumed else 0.0
        self._cost: float | None = None
        self._by_model: dict[str, int] = {}
        self._reports_per_call = False

    def running(self, update: schema.UsageUpdate) -> UsageReport | None:
        if update.cost and update.cost.currency == "USD" and math.isfinite(update.cost.amount):
            self._cost = update.cost.amount
        if (totals := update.cumulative_usage) is None:
            return None
        self._reports_per_call = True
        for share in totals.models or ():
            if self._by_model.get(share.model) != share.usage.total_tokens:
                self._by_model[share.model] = share.usage.total_tokens
                self.served_model = encodable(share.model)
        before, self._counted = self._counted, _tokens(totals)
        if before is None:
            return self._spent(Usage(complete=False))
        grown = growth(self._counted, before)
        return self._spent(grown) if grown.tokens else None

    def per_call(self, update: dict[str, Any]) -> Iterator[UsageReport]:
        """The usage of one model call. ACP has no message for it, so each agent has its own."""
        match update:
            case {"sessionUpdate": "agent_message_chunk", "_meta": {"usage": dict(count)}}:
                usage = _tokens(schema.Usage.model_validate(count))
            case {"sessionUpdate": "response_completed", "usage": dict(count)}:
                usage = counted(count)
            case _:
                return
        self._reports_per_call = True
        yield self._spent(usage)

    def closing(self, count: Any, meta: Any = None) -> UsageReport | None:
        uncounted = count and not self._reports_per_call
        usage = _tokens(schema.Usage.model_validate(count)) if uncounted else None
        match meta:
            case {"usage": {"modelUsage": dict(models)}} if models:
                self.served_model = encodable(", ".join(models))
                spent = self._spent(usage or Usage())
                # All calls are already counted. Report the model, with zero and not unknown cost.
                if self._reports_per_call and spent.usage.cost_usd is None:
                    return UsageReport(replace(spent.usage, cost_usd=0.0), spent.served_model)
                return spent
        return self._spent(usage) if usage else None

    def _spent(self, usage: Usage) -> UsageReport:
        before, cost = self._charged, None
        if self._cost is not None:
            self._charged = self._cost
            # Agents report zero for a model whose price they do not know.
            if before is not None and self._cost > before:
                cost = self._cost - before
        complete = self._complete and usage.complete
        cost = None if self._subscription else cost
        usage = replace(usage, cost_usd=cost, complete=complete, subscription=self._subscription)
        return UsageReport(usage, self.served_model)

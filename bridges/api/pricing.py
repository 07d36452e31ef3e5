"""What a model request used, priced from the table that ships with genai-prices."""

import contextlib
import re

import httpx2
from genai_prices import calc_price
from genai_prices.data_snapshot import get_snapshot
from msgspec.structs import replace
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from routedeck.bridges.common.token_counts import tokens
from routedeck.core.model.backend import UsageReport


class Prices:
    def __init__(self, url: httpx2.URL, requested_model: str) -> None:
        self._vendor = _vendor(url)
        self._requested_model = requested_model

    def spent(self, response: ModelResponse) -> UsageReport:
        used = response.usage
        ended = response.finish_reason or "finish_reason" in (response.provider_details or {})
        # Every request has input, so none means that the endpoint did not count.
        complete = bool(ended and used.input_tokens)
        read, written = used.cache_read_tokens, used.cache_write_tokens
        usage = tokens(used.input_tokens - read - written, used.output_tokens, read, written)
        served = response.model_name if isinstance(response.model_name, str) else None
        cost = self._cost(used, served or self._requested_model) if complete else None
        return UsageReport(replace(usage, cost_usd=cost, complete=complete), served)

    def _cost(self, used: RequestUsage, model: str) -> float | None:
        if self._vendor:
            with contextlib.suppress(LookupError, ValueError):
                return float(calc_price(used, model, provider_id=self._vendor).total_price)
        return None


def _vendor(url: httpx2.URL) -> str | None:
    """Who bills for this address. A model's name says nothing of that: anyone may serve it."""
    origin = f"{url.scheme}://{url.host}"
    for provider in get_snapshot().providers:
        if match := re.match(provider.api_pattern, origin + url.path):
            # The patterns are open at the end, so api.openai.com.example.org would pass. One that
            # ends in a dot leaves just the top-level domain open.
            rest = origin[match.end() :]
            if not rest or (match[0].endswith(".") and "." not in rest):
                return provider.id
    return None

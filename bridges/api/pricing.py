"""Computes the usage and cost of an API request."""

import re

import httpx2
from genai_prices.data_snapshot import get_snapshot
from msgspec.structs import replace
from pydantic_ai.messages import ModelResponse

from routedeck.bridges.common.pricing import list_price
from routedeck.bridges.common.token_counts import tokens
from routedeck.core.model.backend import UsageReport


class Prices:
    def __init__(self, url: httpx2.URL, requested_model: str) -> None:
        self._vendor = _vendor(url)
        self._requested_model = requested_model

    def spent(self, response: ModelResponse) -> UsageReport:
        used = response.usage
        ended = response.finish_reason or "finish_reason" in (response.provider_details or {})
        # Every request has input, so zero means that the endpoint did not count.
        complete = bool(ended and used.input_tokens)
        read, written = used.cache_read_tokens, used.cache_write_tokens
        usage = tokens(used.input_tokens - read - written, used.output_tokens, read, written)
        served = response.model_name if isinstance(response.model_name, str) else None
        model = served or self._requested_model
        cost = list_price(usage, model, self._vendor) if complete and self._vendor else None
        return UsageReport(replace(usage, cost_usd=cost, complete=complete), served)


def _vendor(url: httpx2.URL) -> str | None:
    """The vendor that bills for this URL. The model's name is no guide, as anyone may serve it."""
    origin = f"{url.scheme}://{url.host}"
    for provider in get_snapshot().providers:
        if match := re.match(provider.api_pattern, origin + url.path):
            # The patterns are not anchored at the end, so api.openai.com.example.org would match.
            # One that ends in a dot may be followed only by the top-level domain.
            rest = origin[match.end() :]
            if not rest or (match[0].endswith(".") and "." not in rest):
                return provider.id
    return None

"""What a model request used, priced from the table that ships with genai-prices."""

import contextlib
import re

import httpx2
from genai_prices import calc_price
from genai_prices.data_snapshot import get_snapshot
from pydantic_ai.messages import ModelResponse

from routedeck.core.backend import Spent
from routedeck.core.usage import Usage


class Prices:
    def __init__(self, url: httpx2.URL, requested_model: str) -> None:
        self._vendor = _vendor(url)
        self._requested_model = requested_model

    def spent(self, response: ModelResponse) -> Spent:
        used = response.usage
        ended = response.finish_reason or "finish_reason" in (response.provider_details or {})
        # Every request has input, so none means that the endpoint did not count.
        complete = bool(ended and used.input_tokens)
        cached = used.cache_read_tokens + used.cache_write_tokens
        usage = Usage(
            input_tokens=max(used.input_tokens - cached, 0),
            output_tokens=used.output_tokens,
            cache_read_tokens=used.cache_read_tokens,
            cache_write_tokens=used.cache_write_tokens,
            cost_usd=self._cost(response) if complete else None,
            complete=complete,
        )
        return Spent(usage, response.model_name)

    def _cost(self, response: ModelResponse) -> float | None:
        if self._vendor:
            with contextlib.suppress(LookupError, ValueError):
                model = response.model_name or self._requested_model
                price = calc_price(response.usage, model, provider_id=self._vendor)
                return float(price.total_price)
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

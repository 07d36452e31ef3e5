"""Prices token usage from the table that ships with genai-prices."""

import contextlib

import genai_prices

from routedeck.core.model.usage import Usage


def list_price(usage: Usage, model: str, vendor: str) -> float | None:
    """The cost in dollars. None for a model that is not in the table."""
    with contextlib.suppress(LookupError, ValueError):
        used = genai_prices.Usage(
            input_tokens=usage.tokens - usage.output_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        return float(genai_prices.calc_price(used, model, provider_id=vendor).total_price)
    return None

"""Token counts as the harness writes them."""

from msgspec import Struct

from routedeck.bridges.harness.io.js_json import Count
from routedeck.core.model.usage import Usage


class Tokens(Struct, rename="camel", gc=False):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0

    def add(self, more: "Tokens") -> None:
        self.input_tokens += more.input_tokens
        self.output_tokens += more.output_tokens
        self.cache_read_tokens += more.cache_read_tokens
        self.cache_write_tokens += more.cache_write_tokens

    def usage(self, *, complete: bool, cost_usd: float | None = None) -> Usage:
        return Usage(
            self.input_tokens,
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
            cost_usd,
            complete,
        )

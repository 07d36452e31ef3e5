"""Tokens and money spent."""

from msgspec import Struct


class Usage(Struct, frozen=True):
    input_tokens: int = 0
    """Input that no cache served or stored."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None
    """None when any part is unpriced: an unknown cost is not zero."""
    complete: bool = True
    """False when the backend reported only some of its model calls."""
    subscription: bool = False
    """A plan covers it, so there is no bill and no cost."""

    @property
    def tokens(self) -> int:
        cached = self.cache_read_tokens + self.cache_write_tokens
        return self.input_tokens + self.output_tokens + cached

    def __add__(self, other: "Usage") -> "Usage":
        mine, theirs = self.cost_usd, other.cost_usd
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            None if mine is None or theirs is None else mine + theirs,
            self.complete and other.complete,
            self.subscription and other.subscription,
        )

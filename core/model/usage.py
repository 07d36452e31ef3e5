"""Tokens and money spent."""

from typing import Annotated

from msgspec import Meta, Struct

from routedeck.core.base.structs import replace

_Dollars = Annotated[float, Meta(ge=0, le=1e9, description="dollars, without quotes or a sign")]


class Price(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Dollars for a million tokens. Cached input costs as much as any, unless it has a price."""

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None


class Budget(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    usd: (
        Annotated[float, Meta(gt=0, le=1e9, description="dollars above 0, without quotes")] | None
    ) = None
    tokens: Annotated[int, Meta(ge=1)] | None = None

    def __bool__(self) -> bool:
        return bool(self.usd or self.tokens)

    def or_else(self, default: "Budget") -> "Budget":
        return Budget(usd=self.usd or default.usd, tokens=self.tokens or default.tokens)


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

    def at(self, price: Price | None) -> "Usage":
        """Returns the usage at the operator's price, if there is one."""
        if price is None or not self.tokens or self.subscription:
            return self
        rates = (
            (self.input_tokens, price.input),
            (self.output_tokens, price.output),
            (self.cache_read_tokens, price.cache_read),
            (self.cache_write_tokens, price.cache_write),
        )
        cost = sum(count * (price.input if rate is None else rate) for count, rate in rates)
        return replace(self, cost_usd=cost / 1e6)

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

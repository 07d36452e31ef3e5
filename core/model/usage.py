"""Tokens and money spent, and the budgets and quotas that they count against."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from routedeck.core.base.clock import clock_time
from routedeck.core.base.structs import replace

_Dollars = Annotated[float, Meta(ge=0, le=1e9, description="dollars, without quotes or a sign")]
OnLimit = Literal["ask", "wait", "handover"]
"""What a run under way does when a quota is used up."""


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


class Window(Struct, frozen=True, omit_defaults=True):
    """How much of a quota is used."""

    name: str
    """Its length, such as 5h or 7d."""
    used: float
    """From 0 to 1."""
    resets_at: int | None = None

    @property
    def is_nearly_used(self) -> bool:
        return self.used >= 0.9

    def __str__(self) -> str:
        resets = f", and resets at {clock_time(self.resets_at)}" if self.resets_at else ""
        return f"the {self.name} quota is {self.used:.0%} used{resets}"


class Limit(Struct, frozen=True, kw_only=True):
    """A time in which no request is sent."""

    until: int
    since: int
    """The first of the refusals in a row that led to it."""
    short: bool = False
    """A rate limit, which all work waits out. Otherwise a quota is used up."""
    estimated: bool = False
    """The backend named no end."""
    whole_account: bool = False
    refusals: int = 1

    @property
    def is_brief(self) -> bool:
        """Whether it is over sooner than another route would start."""
        return self.short and self.until - self.since <= 3000

    def __str__(self) -> str:
        if self.estimated and not self.short:
            return f"limited with no known reset, and not tried before {clock_time(self.until)}"
        return f"{'paused' if self.short else 'limited'} until {clock_time(self.until)}"

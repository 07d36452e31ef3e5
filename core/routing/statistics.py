"""Rates with exact intervals, and tests that stay valid however often one looks."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

_TAIL = 0.025
_FEW = 5


class Rate(Struct, frozen=True, kw_only=True):
    count: int
    of: int
    share: float
    low: float
    high: float
    """With `low`, the Clopper-Pearson interval, which covers at least 95% at any count."""
    too_few: bool


@lru_cache(1000)
def rate(count: int, of: int) -> Rate | None:
    if not of:
        return None
    low, high = _lower_bound(count, of), 1 - _lower_bound(of - count, of)
    return Rate(
        count=count,
        of=of,
        share=round(count / of, 4),
        low=math.floor(low * 1e4) / 1e4,
        high=math.ceil(high * 1e4) / 1e4,
        too_few=of < _FEW,
    )


def rate_of(results: Iterable[bool | None]) -> Rate | None:
    """The share of True among the results that are known."""
    known = [result for result in results if result is not None]
    return rate(sum(known), len(known))


def paired_evidence(wins: int, losses: int) -> float:
    """The log of an e-value against "either is as likely to win", from the tasks that one won.

    If that holds, the e-value ever reaches 1/a with a chance of at most a (Ville's inequality).
    """
    return _log_mixture(wins, losses) + (wins + losses) * math.log(2)


def unpaired_evidence(first: Sequence[bool], second: Sequence[bool]) -> float:
    """The same against "both succeed equally often", also if results chose who got each task.

    It compares with the common rate that fits best, so it is below the e-value of the true one.
    """
    apart = sum(_log_mixture(sum(one), len(one) - sum(one)) for one in (first, second))
    count, of = sum(first) + sum(second), len(first) + len(second)
    return apart - sum(part * math.log(part / of) for part in (count, of - count) if part)


def _log_mixture(successes: int, failures: int) -> float:
    """The log chance of one such sequence, averaged over all rates by Jeffreys's prior."""
    top = math.lgamma(successes + 0.5) + math.lgamma(failures + 0.5)
    return top - math.lgamma(successes + failures + 1) - math.log(math.pi)


def _lower_bound(count: int, of: int) -> float:
    low, high = 0.0, count / of
    for _ in range(24 if count else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if _at_least(count, of, middle) < _TAIL else (low, middle)
    return low


def _at_least(count: int, of: int, chance: float) -> float:
    """The binomial tail. `chance` is below count/of, so its terms only shrink."""
    ways = math.lgamma(of + 1) - math.lgamma(count + 1) - math.lgamma(of - count + 1)
    term = math.exp(ways + count * math.log(chance) + (of - count) * math.log1p(-chance))
    total = 0.0
    while term > 1e-10:
        total += term
        term *= (of - count) / (count + 1) * chance / (1 - chance)
        count += 1
    return total

"""Parses the token counts that agent programs and endpoints report."""

import operator
from collections.abc import Iterable, Mapping

from msgspec.structs import astuple

from routedeck.core.model.usage import Usage

ANTHROPIC_NAMES = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)
_MAX = 10**12


def tokens(*counts: object) -> Usage:
    """Usage from input, output, cache reads and cache writes, each clamped to a valid count."""
    given, output, read, written = (min(max(n, 0), _MAX) if type(n) is int else 0 for n in counts)
    return Usage(given, output, read, written)


def counted(report: Mapping[str, object], names: Iterable[str] = ANTHROPIC_NAMES) -> Usage:
    return tokens(*map(report.get, names))


def growth(total: Usage, earlier: Usage) -> Usage:
    return tokens(*map(operator.sub, astuple(total)[:4], astuple(earlier)[:4]))

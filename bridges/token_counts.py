"""Token counts as agent programs report them."""

from collections.abc import Iterable, Mapping

from msgspec.structs import astuple

from routedeck.core.usage import Usage

ANTHROPIC_NAMES = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)


def counted(report: Mapping[str, object], names: Iterable[str] = ANTHROPIC_NAMES) -> Usage:
    """`names` are the keys for input, output, cache reads and cache writes."""
    found = map(report.get, names)
    given, output, read, written = (n if type(n) is int and n > 0 else 0 for n in found)
    return Usage(given, output, read, written)


def growth(total: Usage, earlier: Usage) -> Usage:
    pairs = zip(astuple(total)[:4], astuple(earlier)[:4], strict=True)
    given, output, read, written = (max(now - then, 0) for now, then in pairs)
    return Usage(given, output, read, written)

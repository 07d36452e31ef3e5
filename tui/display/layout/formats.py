"""Times, amounts and paths, short enough for a column."""

import math
import time
from pathlib import Path

from routedeck.core.model.usage import Budget, Usage

_UNITS = (("d", 86_400_000), ("h", 3_600_000), ("m", 60_000))


def elapsed(ms: int) -> str:
    """Format a duration. Under a minute it moves in 10 s steps, so rows repaint less often."""
    for unit, length in _UNITS:
        if ms >= length:
            return f"{ms // length}{unit}"
    return f"{ms // 10_000}0s" if ms >= 10_000 else "now"


def duration(ms: int) -> str:
    """Format a duration as a stopwatch does."""
    minutes, seconds = divmod(max(ms, 0) // 1000, 60)
    return f"{minutes}:{seconds:02}"


def remaining(ms: int) -> str:
    for unit, length in _UNITS:
        if ms > length * (2 if unit == "d" else 1):
            return f"{math.ceil(ms / length)}{unit}"
    return f"{math.ceil(ms / 10_000)}0s"


def moment(at: int | None, now: int) -> str:
    """Format a time of today as HH:MM and any other as a date. Unlike an age, it is stable."""
    if at is None:
        return ""
    today = formatted("%F", at) == formatted("%F", now)
    return formatted("%H:%M" if today else "%b %d", at)


def timestamp(at: int | None) -> str:
    return "" if at is None else formatted("%F %T", at)


def count(number: int) -> str:
    if number < 1000:
        return str(number)
    scaled, unit = (number / 1e6, "M") if number >= 999_500 else (number / 1e3, "k")
    return f"{scaled:.1f}{unit}" if scaled < 9.95 else f"{scaled:.0f}{unit}"


def size(number: int) -> str:
    units = (("GB", 10**9), ("MB", 10**6), ("kB", 10**3))
    unit, scale = next((pair for pair in units if number >= pair[1]), units[-1])
    return f"{number / scale:.{int(0 < number < 10 * scale)}f} {unit}"


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def tokens(usage: Usage | None) -> str:
    if usage is None or not usage.tokens:
        return ""
    return count(usage.tokens) + ("" if usage.complete else "+")


def cost(usage: Usage | None) -> str:
    if usage and usage.subscription:
        return "subscription"
    return "" if usage is None or usage.cost_usd is None else dollars(usage.cost_usd)


def spent(usage: Usage | None) -> str:
    if usage is None or not usage.tokens:
        return "not reported"
    cached = usage.cache_read_tokens + usage.cache_write_tokens
    parts = [f"{usage.input_tokens:,} in", f"{usage.output_tokens:,} out"]
    parts += [f"{cached:,} cached"] if cached else []
    parts += ["some calls not reported"] if not usage.complete else []
    price = "covered by a subscription" if usage.subscription else cost(usage) or "cost unknown"
    return " · ".join([*parts, price])


def ceiling(budget: Budget) -> str:
    parts = [dollars(budget.usd)] if budget.usd else []
    return " · ".join(parts + ([plural(budget.tokens, "token")] if budget.tokens else []))


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def bar(share: float, width: int = 5) -> tuple[str, str]:
    """Return the filled and the empty part of a progress bar."""
    filled = min(width, max(0, math.ceil(share * width)))
    return "━" * filled, "╌" * (width - filled)


def short_path(path: str | Path) -> str:
    home = Path.home()
    return str("~" / Path(path).relative_to(home) if Path(path).is_relative_to(home) else path)


def on_the_clock(at: int) -> int:
    """Add the time zone's offset, so that local midnight is a whole number of days."""
    return at + time.localtime(min(max(at, 0), 10**14) / 1000).tm_gmtoff * 1000


def formatted(pattern: str, at: int) -> str:
    return time.strftime(pattern, time.localtime(min(max(at, 0), 10**14) / 1000))

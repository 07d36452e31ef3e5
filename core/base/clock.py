"""The current time as the journal stores it: whole milliseconds since the Unix epoch."""

import time

HOUR_MS = 3_600_000


def now() -> int:
    return time.time_ns() // 1_000_000


def clock_time(at: int) -> str:
    """A time as the user's clock shows it, as exactly as its distance from now calls for."""
    left, local = abs(at - now()), time.localtime(at / 1000)
    if left < HOUR_MS // 6:
        return time.strftime("%H:%M:%S", local)
    if local[:3] == time.localtime(now() / 1000)[:3]:
        return time.strftime("%H:%M", local)
    return time.strftime("%a %H:%M" if left < 6 * 24 * HOUR_MS else "%b %d %H:%M", local)

"""The current time as the journal stores it: whole milliseconds since the Unix epoch."""

import time

HOUR_MS = 3_600_000


def now() -> int:
    return time.time_ns() // 1_000_000

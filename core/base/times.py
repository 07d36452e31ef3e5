"""Reads a time as a user types it."""

import re
from contextlib import suppress
from datetime import date, datetime, time

from routedeck.core.base.clock import HOUR_MS, now
from routedeck.core.base.errors import BadInput

_UNITS = {"s": 1000, "m": 60_000, "h": HOUR_MS, "d": 24 * HOUR_MS, "w": 7 * 24 * HOUR_MS}


def parse_time(typed: str | None, of_a_day: time = time.min) -> int | None:
    """Read a date, an ISO 8601 time or an age. `of_a_day` is the moment that a date stands for."""
    if typed is None:
        return None
    if ago := re.fullmatch(r"(\d{1,9})([smhdw])", typed):
        return now() - int(ago[1]) * _UNITS[ago[2]]
    with suppress(ValueError):
        return int(datetime.combine(date.fromisoformat(typed), of_a_day).timestamp() * 1000)
    with suppress(ValueError):
        return int(datetime.fromisoformat(typed).timestamp() * 1000)
    hint = "Give a date, an ISO 8601 time, or an age such as 90m, 2h or 7d."
    raise BadInput("INVALID_TIME", f'"{typed}" is not a time.', hint)

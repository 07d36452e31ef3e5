"""Checks the numbers in an agent program's reports of its quota."""

from typing import TypeGuard


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and 0 <= value < 1e11


def reset_time(seconds: object) -> int | None:
    """Unix seconds in milliseconds."""
    return int(seconds * 1000) if is_number(seconds) and seconds else None

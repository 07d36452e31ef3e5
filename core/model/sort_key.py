"""The order of rows in a list. The journal stores each run's key in its `place` column."""

from itertools import accumulate

UNFINISHED, FINISHED = "0", "1"
"""A sort key starts with one of these."""
_FAR_FUTURE = 10**13 - 1


def sort_key(created_at: int | None, key: str, *, active: bool) -> str:
    """Sorts unfinished work first, then the newest. For a tree, `active` covers all of it."""
    age = _FAR_FUTURE - min(max(created_at or 0, 0), _FAR_FUTURE)
    return f"{UNFINISHED if active else FINISHED}{age:013d}{key}"


def sort_key_under(parent_place: str, created_at: int | None, key: str) -> str:
    """Sorts right below the parent, oldest sibling first."""
    return f"{parent_place}\x01{created_at or 0:013d}{key}"


def lineage(key: str) -> list[str]:
    """Returns the sort keys from the root of its tree down to itself."""
    return list(accumulate(key.split("\x01"), "{}\x01{}".format))

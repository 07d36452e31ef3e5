"""Keeps rows sorted, without a full sort when only a few change."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from operator import attrgetter
from typing import Generic, TypeVar

from routedeck.core.views.rows import Row

R = TypeVar("R", bound=Row)
_place_of = attrgetter("place")
_FEW = 300


class SortedRows(Generic[R]):
    def __init__(self) -> None:
        self._groups: dict[str, dict[str, R]] = {}
        self._rows: tuple[R, ...] = ()
        self._removed: list[R] = []
        self._added: list[R] = []

    def replace(self, group: str, rows: Iterable[R]) -> None:
        """Replaces a group's rows. Call it at most once per group between calls of `current`."""
        before = self._groups.pop(group, {})
        after = {row.key: row for row in rows}
        if after:
            self._groups[group] = after
        for key, row in after.items():
            old = before.pop(key, None)
            if old is None:
                self._added.append(row)
            elif old != row:
                self._removed.append(old)
                self._added.append(row)
        self._removed += before.values()

    def current(self) -> tuple[R, ...]:
        """The sorted rows. Returns the same object until something changes."""
        if len(self._removed) + len(self._added) > _FEW:
            every = [row for group in self._groups.values() for row in group.values()]
            self._rows = tuple(sorted(every, key=_place_of))
        elif self._removed or self._added:
            rows = list(self._rows)
            for row in self._removed:
                del rows[bisect_left(rows, row.place, key=_place_of)]
            for row in self._added:
                insort(rows, row, key=_place_of)
            self._rows = tuple(rows)
        self._removed, self._added = [], []
        return self._rows

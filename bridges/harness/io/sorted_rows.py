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
        self._gone: list[R] = []
        self._come: list[R] = []

    def replace(self, group: str, rows: Iterable[R]) -> None:
        """Replaces a group's rows. Call it at most once per group between calls of `current`."""
        before = self._groups.pop(group, {})
        after = {row.key: row for row in rows}
        if after:
            self._groups[group] = after
        for key, row in after.items():
            old = before.pop(key, None)
            if old is None:
                self._come.append(row)
            elif old != row:
                self._gone.append(old)
                self._come.append(row)
        self._gone += before.values()

    def settled(self) -> tuple[R, ...]:
        """The sorted rows. Returns the same object until something changes."""
        if len(self._gone) + len(self._come) > _FEW:
            every = [row for group in self._groups.values() for row in group.values()]
            self._rows = tuple(sorted(every, key=_place_of))
        elif self._gone or self._come:
            rows = list(self._rows)
            for row in self._gone:
                del rows[bisect_left(rows, row.place, key=_place_of)]
            for row in self._come:
                insort(rows, row, key=_place_of)
            self._rows = tuple(rows)
        self._gone, self._come = [], []
        return self._rows

"""Sorted rows that are fetched a window at a time."""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import islice
from operator import attrgetter
from typing import Generic, Protocol, TypeVar

from routedeck.core.model.sort_key import FINISHED, UNFINISHED
from routedeck.core.views.rows import Row

R = TypeVar("R", bound=Row, covariant=True)
_place_of = attrgetter("place")


def index_of(listing: "Listing[Row]", row: Row) -> int | None:
    """Return a row's index. It moves when its tree starts or stops being unfinished."""
    for place in (row.place, UNFINISHED + row.place[1:], FINISHED + row.place[1:]):
        index = listing.position(place)
        if list(listing.places(index, index + 1)) == [place]:
            return index
    return None


class Listing(Protocol[R]):
    def __len__(self) -> int: ...

    def rows(self, start: int, stop: int) -> Sequence[R]: ...

    def places(self, start: int, stop: int) -> Sequence[str]:
        """Return the same window as `rows`, but much cheaper."""

    def position(self, place: str) -> int:
        """Count the rows that come before this place."""


class InMemoryListing(Generic[R]):
    """Rows in memory, already sorted by place."""

    def __init__(self, rows: Sequence[R]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def rows(self, start: int, stop: int) -> Sequence[R]:
        return self._rows[start:stop]

    def places(self, start: int, stop: int) -> Sequence[str]:
        return [row.place for row in self._rows[start:stop]]

    def position(self, place: str) -> int:
        return bisect_left(self._rows, place, key=_place_of)


class LazyListing(Generic[R]):
    """Sorted places in memory, whose rows are fetched as they are needed."""

    def __init__(
        self, places: Sequence[str], rows_at: Callable[[Sequence[str]], Sequence[R]]
    ) -> None:
        self._places, self._rows_at = places, rows_at

    def __len__(self) -> int:
        return len(self._places)

    def rows(self, start: int, stop: int) -> Sequence[R]:
        return self._rows_at(self._places[start:stop])

    def places(self, start: int, stop: int) -> Sequence[str]:
        return self._places[start:stop]

    def position(self, place: str) -> int:
        return bisect_left(self._places, place)


class MergedListing(Generic[R]):
    """Two listings as one, without reading either from its start."""

    def __init__(self, first: Listing[R], second: Listing[R]) -> None:
        self._first, self._second = first, second

    def __len__(self) -> int:
        return len(self._first) + len(self._second)

    def rows(self, start: int, stop: int) -> Sequence[R]:
        count = stop - start
        skip = self._first_rows_before(start)
        first = self._first.rows(skip, skip + count)
        second = self._second.rows(start - skip, start - skip + count)
        return list(islice(heapq.merge(first, second, key=_place_of), count))

    def places(self, start: int, stop: int) -> Sequence[str]:
        return [row.place for row in self.rows(start, stop)]

    def position(self, place: str) -> int:
        return self._first.position(place) + self._second.position(place)

    def _first_rows_before(self, position: int) -> int:
        least = max(0, position - len(self._second))
        candidates = self._first.places(least, position)
        return least + bisect_left(
            range(len(candidates)),
            position,
            key=lambda index: least + index + self._second.position(candidates[index]),
        )


def merge(listings: Sequence[Listing[R]]) -> Listing[R]:
    """Return any number of listings as one. Put the longest first: only its places are read."""
    if len(listings) < 2:
        return listings[0] if listings else InMemoryListing([])
    rest = merge(listings[1:])
    return MergedListing(listings[0], rest) if len(rest) else listings[0]

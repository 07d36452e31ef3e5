"""One list of this machine's rows and every host's, of which only a window each is held."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter

from routedeck.core.views.hosts.host import HostFilter, Window
from routedeck.core.views.listing import InMemoryListing, Listing, merge
from routedeck.core.views.rows import Row

FIRST, LAST = "", "\U0010ffff"
"""Places before and after every row."""
_place_of = attrgetter("place")


class ListingAcrossHosts:
    """Rows are exact between the places that every window covers. Others show once they arrive.

    Reading near the edge of a window moves it, so that paging seldom waits.
    """

    def __init__(self, local: Listing[Row], hosts: Sequence[HostFilter]) -> None:
        self._hosts = [(host, host.window) for host in hosts]
        windows = [window for _, window in self._hosts]
        held = sorted((row for window in windows for row in window.rows), key=_place_of)
        self._known = merge([local, InMemoryListing(held)])
        self._before = sum(window.before for window in windows)
        self._after = sum(window.after for window in windows)
        self._low = max((one.rows[0].place for one in windows if one.before), default=FIRST)
        self._high = min((one.rows[-1].place for one in windows if one.after), default=LAST)
        self._height = 1
        self.loading = any(window.loading for window in windows)

    def __len__(self) -> int:
        return self._before + len(self._known) + self._after

    def rows(self, start: int, stop: int) -> Sequence[Row]:
        self._height = stop - start
        rows = self._exact(start, stop)
        if rows:
            self._cover(rows[0].place if start else FIRST, rows[-1].place)
        elif start < len(self):
            # Lists move by pages, or to either end.
            edges = [FIRST, LAST, self._low, self._high]
            place = min(edges, key=lambda edge: abs(self._index(edge) - start))
            self._cover(place, place)
        self.loading |= len(rows) < min(stop, len(self)) - start
        return rows

    def places(self, start: int, stop: int) -> Sequence[str]:
        return [row.place for row in self._exact(start, stop)]

    def position(self, place: str) -> int:
        return self._before + self._known.position(place)

    def awaits(self, place: str, height: int) -> bool:
        """Whether the rows around a place are yet to arrive. It asks for them."""
        if self._low <= place <= self._high:
            return False
        self._height = height
        self._cover(place, place)
        return True

    def _index(self, place: str) -> int:
        return 0 if place == FIRST else len(self) if place == LAST else self.position(place)

    def _exact(self, start: int, stop: int) -> Sequence[Row]:
        if start < self._before:
            return ()
        rows = self._known.rows(start - self._before, stop - self._before)
        if rows and rows[0].place < self._low:
            return ()
        return rows[: bisect_right(rows, self._high, key=_place_of)]

    def _cover(self, first: str, last: str) -> None:
        for host, window in self._hosts:
            if not _surrounds(window, first, last, self._height // 2 + 1):
                host.move_to(first, self._height * 3 // 2 + 2)


def _surrounds(window: Window, first: str, last: str, margin: int) -> bool:
    above = bisect_left(window.rows, first, key=_place_of)
    below = len(window.rows) - bisect_right(window.rows, last, key=_place_of)
    return (above >= margin or not window.before) and (below >= margin or not window.after)

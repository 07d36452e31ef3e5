"""Holds what a host last sent: the answer to a call, a window of rows, or part of a transcript."""

import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from msgspec.json import decode

from routedeck.bridges.hosts import rows as host_rows
from routedeck.bridges.hosts.session import HostSession
from routedeck.bridges.hosts.values import fit, pack, unpack
from routedeck.bridges.hosts.wire import (
    BATCHES_AHEAD,
    MAX_REACH,
    ROW_TYPES,
    Ask,
    Batch,
    Extent,
    Tell,
)
from routedeck.core.base.errors import Problem
from routedeck.core.views.hosts.host import Window
from routedeck.core.views.hosts.listing import FIRST
from routedeck.core.views.listing import InMemoryListing, Listing
from routedeck.core.views.query import EVERYTHING, Query
from routedeck.core.views.rows import Kind, Row, TranscriptEntry

_FIRST_REACH = 16
_OVERDUE_SECONDS = 2
_MAX_ITEMS = 4 * MAX_REACH


class Answer:
    """The latest answer to one call. `on_change` runs on the link's thread."""

    def __init__(
        self, session: HostSession, ask: Ask, returns: Any, on_change: Callable[["Answer"], None]
    ) -> None:
        self.ask, self._session = ask, session
        self._returns, self._on_change = returns, on_change
        self.value: Any = None
        self.problem: Problem | None = None
        self.arrived = False
        """Whether it was answered on this connection."""
        self.ever_arrived = False
        self.used = True
        self._items: list[Any] = []
        self._number = session.open(ask, self._receive)

    def drop(self) -> None:
        self._session.drop(self._number)

    def _receive(self, tell: Tell | None) -> None:
        if tell is None:
            self.arrived = False
            return
        name = self._session.status.name
        read = partial(unpack, adopt=partial(host_rows.adopted, name))
        problem = tell.failure.problem() if tell.failure else None
        if tell.items is not None:
            items = tell.items[:_MAX_ITEMS]
            self._items = [
                self._items[i] if isinstance(i, int) else read(decode(i[0])) for i in items
            ]
        try:
            if not problem:
                whole = read(tell.value) if tell.items is None else self._items
                self.value = fit(whole, self._returns)
        except (ValueError, TypeError):
            problem = host_rows.other_version(self._session.status)
        self.problem, self.arrived, self.ever_arrived = problem, True, True
        self._on_change(self)


class WindowFilter:
    """One query on one of a host's lists, of which the rows around one place are held."""

    def __init__(
        self, session: HostSession, kind: Kind, query: Query, earlier: "WindowFilter | None"
    ) -> None:
        self.query, self._session, self._kind = query, session, kind
        self._held = Window()
        self._unfiltered: tuple[int, Sequence[Row]] = earlier._unfiltered if earlier else (0, ())
        """The latest rows without a filter, and their connection. They stand in for an answer."""
        self._answer: Answer | None = None
        self._around: tuple[str, int] | None = None
        self._asked_at = 0.0
        self._held_on = 0
        """The connection that sent the rows."""
        self._stand_in: tuple[object, Window] = None, Window()
        self.move_to(FIRST, _FIRST_REACH)

    @property
    def searching(self) -> bool:
        return False  # The host goes on by itself.

    @property
    def window(self) -> Window:
        status, held = self._session.status, self._held
        current = self._session.connections if status.state == "connected" else -1
        if self._held_on != current:
            if self._stand_in[0] != (key := (status, current, self._held_on)):
                sent_on, rows = (self._held_on, held.rows) if self._held_on else self._unfiltered
                if sent_on != current:
                    rows = [host_rows.last_seen(row, status) for row in rows]
                rows = rows if self._held_on else self._matching(rows)
                self._stand_in = key, Window(rows, loading=status.state != "down")
            return self._stand_in[1]
        unanswered = not (self._answer and self._answer.arrived)
        if unanswered and time.monotonic() - self._asked_at > _OVERDUE_SECONDS:
            return Window(held.rows, loading=True)  # Other hosts' rows must not wait for it.
        return held

    def listing(self, deadline: float) -> Listing[Row]:
        return InMemoryListing(self.window.rows)

    def move_to(self, place: str, reach: int) -> None:
        around = host_rows.own_place(self._session.status.name, place), min(reach, MAX_REACH)
        # An answer that is on its way comes first, or a held key would never get one.
        if around == self._around or (self._answer and not self._answer.arrived):
            return
        self._asked_at = time.monotonic()
        self.drop()
        self._around = around
        terms = {name: value for name, value in pack(self.query).items() if name in Query._fields}
        ask = Ask("watch", 0, "window", [self._kind, terms, *around])
        self._answer = Answer(self._session, ask, Any, self._take)

    def drop(self) -> None:
        if self._answer:
            self._answer.drop()

    def _take(self, answer: Answer) -> None:
        extent, *items = [Extent(0, 0)] if answer.problem else answer.value
        extent = fit(extent, Extent)
        rows = [row for row in items if isinstance(row, ROW_TYPES[self._kind])]
        rows.sort(key=lambda row: row.place)
        before, after = (
            min(max(n, 0), 10**9) if rows else 0 for n in (extent.before, extent.after)
        )
        self._held = Window(rows, before, after, extent.searching)
        self._held_on = self._session.connections
        if self.query == EVERYTHING:
            self._unfiltered = self._held_on, rows
        self._session.changed()

    def _matching(self, rows: Sequence[Row]) -> list[Row]:
        query = self.query
        return [
            row
            for row in (() if query.said or query.audits else rows)
            if query.admits_source(row.source)
            and query.admits_row(row)
            and query.admits_folder(getattr(row, "cwd", None))
        ]


class _Received:
    def __init__(self, session: HostSession) -> None:
        self._session = session
        self.batches: deque[list[TranscriptEntry]] = deque()
        self.cut, self.loading = False, True

    def __call__(self, tell: Tell | None) -> None:
        if tell is None or tell.failure:
            self.loading = False
            return
        if len(self.batches) > BATCHES_AHEAD:
            raise ValueError("The host sent more than it was asked for.")
        batch = fit(unpack(tell.value), Batch)
        self.batches.append(fit(batch.entries, list[TranscriptEntry]))
        self.cut, self.loading = batch.cut, not batch.caught_up
        self._session.batches += 1
        self._session.on_change()


class HostTranscript:
    """Streams from the host for as long as something holds it."""

    def __init__(self, session: HostSession, ask: Ask) -> None:
        self._session, self._received = session, _Received(session)
        self._number = 0
        try:
            self._number = session.open(ask, self._received)
        except Problem:
            self._received.loading = False
        weakref.finalize(self, session.drop, self._number)

    @property
    def cut(self) -> bool:
        return self._received.cut

    @property
    def loading(self) -> bool:
        """Whether entries that the host already has are yet to be read."""
        return self._received.loading or bool(self._received.batches)

    def read(self) -> Sequence[TranscriptEntry]:
        while self._received.batches:
            entries = self._received.batches.popleft()
            self._session.follow_up("more", self._number)
            if entries:
                return entries
        return ()

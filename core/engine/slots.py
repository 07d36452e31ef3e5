"""The concurrency caps, and the rule that two writers never share a folder.

Work that must wait does so in the order that it came.
"""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(eq=False)
class _Claim:
    run: str
    backend: str
    ancestors: tuple[str, ...]
    folder: Path | None
    """What it may write in."""
    counts: bool
    lender: "_Claim | None" = None
    granted: asyncio.Event = field(default_factory=asyncio.Event)

    def writes_in(self, folder: Path | None) -> bool:
        mine = self.folder
        return bool(
            mine and folder and (mine.is_relative_to(folder) or folder.is_relative_to(mine))
        )


class Slots:
    def __init__(self) -> None:
        self._total = 0
        self._per_backend: dict[str, int | None] = {}
        self._queue: list[_Claim] = []
        self._held: dict[str, _Claim] = {}
        self._lending: Counter[str] = Counter()

    def set_caps(self, total: int, per_backend: dict[str, int | None]) -> None:
        self._total = total
        self._per_backend |= per_backend
        self._admit()

    def writer_in(self, folder: Path) -> str | None:
        return next((one.run for one in self._held.values() if one.writes_in(folder)), None)

    @contextmanager
    def claim(
        self,
        run: str,
        backend: str,
        ancestors: tuple[str, ...],
        folder: Path | None,
        *,
        counts: bool = True,
    ) -> Iterator[asyncio.Event]:
        """Join the queue. Once the event is set, the slot is held until the block ends."""
        claim = _Claim(run, backend, ancestors, folder, counts)
        self._queue.append(claim)
        self._admit()
        try:
            yield claim.granted
        finally:
            if claim.granted.is_set():
                del self._held[run]
            else:
                self._queue.remove(claim)
            self._admit()

    @contextmanager
    def lend(self, run: str) -> Iterator[None]:
        """While a run waits, a descendant may take its slot and folder. Otherwise they deadlock."""
        self._lending[run] += 1
        self._admit()
        try:
            yield
        finally:
            self._lending -= Counter([run])

    def _admit(self) -> None:
        for claim in list(self._queue):
            waiting = [
                self._held[run]
                for run in claim.ancestors
                if self._lending[run] and run in self._held
            ]
            lent = {one.lender for one in self._held.values()}
            lender = next((one for one in waiting if one not in lent), None)
            in_the_way = (one for one in self._held.values() if one not in waiting)
            if self._has_room(claim, {*lent, lender}) and not any(
                one.writes_in(claim.folder) for one in in_the_way
            ):
                claim.lender = lender
                self._queue.remove(claim)
                self._held[claim.run] = claim
                claim.granted.set()

    def _has_room(self, claim: _Claim, resting: set[_Claim | None]) -> bool:
        working = [one for one in self._held.values() if one.counts and one not in resting]
        cap = self._per_backend.get(claim.backend) or self._total
        beside = sum(one.backend == claim.backend for one in working)
        return not claim.counts or (len(working) < self._total and beside < cap)

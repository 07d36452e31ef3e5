"""The concurrency caps. Work past them waits in the order that it came."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class _Claim:
    run: str
    backend: str
    ancestors: tuple[str, ...]
    lender: "_Claim | None" = None
    granted: asyncio.Event = field(default_factory=asyncio.Event)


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

    @contextmanager
    def claim(self, run: str, backend: str, ancestors: tuple[str, ...]) -> Iterator[asyncio.Event]:
        """Join the queue. Once the event is set, the slot is held until the block ends."""
        claim = _Claim(run, backend, ancestors)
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
        """While a run waits, a descendant may take its slot. Otherwise full slots deadlock."""
        self._lending[run] += 1
        self._admit()
        try:
            yield
        finally:
            self._lending -= Counter([run])

    def _admit(self) -> None:
        for claim in list(self._queue):
            if len(self._held) >= self._total and not self._lending and not self._lenders():
                return
            lent = self._lenders()
            idle = (self._held.get(run) for run in claim.ancestors if self._lending[run])
            lender = next((one for one in idle if one and one not in lent), None)
            working = [one for one in self._held.values() if one not in lent and one is not lender]
            cap = self._per_backend.get(claim.backend) or self._total
            beside = sum(one.backend == claim.backend for one in working)
            if len(working) < self._total and beside < cap:
                claim.lender = lender
                self._queue.remove(claim)
                self._held[claim.run] = claim
                claim.granted.set()

    def _lenders(self) -> set[_Claim]:
        return {claim.lender for claim in self._held.values() if claim.lender}

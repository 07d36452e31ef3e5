"""The concurrency caps, and the rule that two writers never share a folder.

Work that must wait does so in the order that it came.
"""

import asyncio
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix

_Folder = tuple[str, ...]


@dataclass(eq=False)
class _Claim:
    run: str
    backend: str | None
    """None for work that takes no slot."""
    ancestors: tuple[str, ...]
    folder: _Folder
    """What it may write in. Empty for a reader."""
    lender: "_Claim | None" = None
    granted: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    def writes_in(self, folder: _Folder) -> bool:
        shared = min(len(folder), len(self.folder))
        return shared > 0 and folder[:shared] == self.folder[:shared]


@dataclass(eq=False)
class SlotLoan:
    """A run's wait, during which others may borrow what it holds."""

    run: str | None
    to: str | None
    """None for a review or a batch, whose steps are not known beforehand."""
    steps: Callable[[], Collection[str]]
    deadlocked: asyncio.Event = field(default_factory=asyncio.Event)
    """Set if this wait completes a deadlock."""


class _Folders:
    """Tells in one look-up for each level whether a folder is in, at or above any that it holds."""

    def __init__(self) -> None:
        self._own: set[_Folder] = set()
        self._above: set[_Folder] = set()

    def add(self, folder: _Folder) -> None:
        if folder and folder not in self._own:
            self._own.add(folder)
            self._above.update(_levels(folder))

    def overlap(self, folder: _Folder) -> bool:
        return folder in self._above or not self._own.isdisjoint(_levels(folder))


class Scheduler:
    def __init__(self) -> None:
        self._total = 0
        self._per_backend: dict[str, int | None] = {}
        self._queue: dict[_Claim, None] = {}
        self._held: list[_Claim] = []
        self._loans: dict[str, list[SlotLoan]] = {}
        """By waiting run, oldest first."""

    def set_caps(self, total: int, per_backend: dict[str, int | None]) -> None:
        if total != self._total or not per_backend.items() <= self._per_backend.items():
            self._total = total
            self._per_backend |= per_backend
            self._admit()

    def writer_in(self, folder: Path) -> str | None:
        return next((other.run for other in self._held if other.writes_in(folder.parts)), None)

    @contextmanager
    def claim(
        self, run: str, backend: str, ancestors: tuple[str, ...], folder: Path | None
    ) -> Iterator[asyncio.Event]:
        """Join the queue. Once the event is set, the slot is held until the block ends."""
        claim = _Claim(run, backend, ancestors, folder.parts if folder else ())
        self._queue[claim] = None
        self._admit()
        try:
            yield claim.granted
        finally:
            self._release(claim)

    @contextmanager
    def lock_now(self, run: str, folder: Path | None) -> Iterator[None]:
        """Locks a folder for the operator, without a slot. Refuses if it is busy."""
        if writer := folder and self.writer_in(folder):
            message = f"{writer} is writing in {folder}."
            raise Refusal("FOLDER_BUSY", message, Fix("wait", writer))
        claim = _Claim(run, None, (), folder.parts if folder else ())
        self._held.append(claim)
        try:
            yield
        finally:
            self._release(claim)

    @contextmanager
    def lend(
        self, run: str | None, *, to: str | None, steps: Callable[[], Collection[str]] = tuple
    ) -> Iterator[SlotLoan]:
        """While a run waits, the descendant that it waits for may take its slot and folder.

        Otherwise they deadlock. Any other would still be writing when the run continues.
        """
        loan = SlotLoan(run, to, steps)
        if run is None:
            yield loan
            return
        self._loans.setdefault(run, []).append(loan)
        self._admit()
        try:
            yield loan
        finally:
            self._loans[run].remove(loan)
            if not self._loans[run]:
                del self._loans[run]

    async def folder_returned(self, run: str) -> None:
        """Waits until no borrower writes in the folder that this run lent."""
        own = next((other.folder for other in self._held if other.run == run), ())
        while borrowers := [
            other for other in self._held if run in other.ancestors and other.writes_in(own)
        ]:
            await borrowers[0].ended.wait()

    def _release(self, claim: _Claim) -> None:
        claim.ended.set()
        if claim in self._queue:
            del self._queue[claim]
        else:
            self._held.remove(claim)
        self._admit()

    def _admit(self) -> None:
        """Grants the claims that fit, in one pass. One like a rejected claim is skipped."""
        if self._full():
            return
        granted = []
        reserved = _Folders()
        rejected: set[tuple[str | None, _Folder]] = set()
        for claim in self._queue:
            need = claim.backend, claim.folder
            lenders = self._lenders_of(claim) if self._loans and claim.ancestors else []
            # A borrower goes before those ahead of it, since they may be waiting for its lender.
            if not lenders and need in rejected:
                continue
            if (lenders or not reserved.overlap(claim.folder)) and self._try(claim, lenders):
                granted.append(claim)
                if self._full():
                    break
            else:
                rejected.add(need)
                # Reserve the folder, to prevent starvation by writers in its subfolders.
                reserved.add(claim.folder)
        for claim in granted:
            del self._queue[claim]
        self._resolve_deadlocks()

    def _full(self) -> bool:
        return not self._loans and len(self._working(self._held)) >= self._total

    def _try(self, claim: _Claim, lenders: list[_Claim]) -> bool:
        if not self._fits(claim, lenders, self._held):
            return False
        claim.lender = _first_unlent(lenders, self._held)
        self._held.append(claim)
        claim.granted.set()
        return True

    def _fits(self, claim: _Claim, lenders: list[_Claim], held: list[_Claim]) -> bool:
        if any(other.writes_in(claim.folder) and other not in lenders for other in held):
            return False
        working = self._working(held, _first_unlent(lenders, held))
        # Two runs may each wait for a child on the other's backend.
        resting = self._loans if lenders else {}
        beside = sum(other.backend == claim.backend and other.run not in resting for other in held)
        cap = self._per_backend.get(claim.backend or "")
        return len(working) < self._total and not (cap and beside >= cap)

    def _resolve_deadlocks(self) -> None:
        """Fails the latest wait of each deadlock, but none that only waits for one."""
        loans = [
            other for own in self._loans.values() for other in own if not other.deadlocked.is_set()
        ]
        endless = self._endless(loans)
        for loan in reversed(endless):
            others = self._endless([other for other in endless if other is not loan])
            if loan in endless and not self._held_up([loan], others):
                loan.deadlocked.set()
                endless = others

    def _endless(self, loans: list[SlotLoan]) -> list[SlotLoan]:
        """Returns the waits that would remain once all other work had ended."""
        while loans and (left := self._held_up(loans, loans)) != loans:
            loans = left
        return loans

    def _held_up(self, loans: list[SlotLoan], lasting: list[SlotLoan]) -> list[SlotLoan]:
        """Returns the waits that cannot end while the `lasting` ones keep their claims."""
        waiting = {loan.run for loan in lasting}
        held = [other for other in self._held if other.run in waiting]
        awaited = {loan: {loan.to} if loan.to else set(loan.steps()) for loan in loans}
        wanted = set().union(*awaited.values())
        stuck = {other.run for other in held}
        for claim in self._queue:
            if claim.run in wanted and not self._fits(claim, self._lenders_of(claim), held):
                stuck.add(claim.run)
        return [loan for loan in loans if not stuck.isdisjoint(awaited[loan])]

    def _lenders_of(self, claim: _Claim) -> list[_Claim]:
        """The ancestors that wait for it, or for an ancestor that does."""
        blocked = {None, claim.run}
        for run in claim.ancestors:
            if any(loan.to in blocked for loan in self._loans.get(run, ())):
                blocked.add(run)
        return [other for other in self._held if other.run in blocked]

    def _working(self, held: list[_Claim], also_lent: _Claim | None = None) -> list[_Claim]:
        lent = {also_lent, *(other.lender for other in held)}
        return [
            other
            for other in held
            if other.backend is not None and not (other in lent and other.run in self._loans)
        ]


def _first_unlent(lenders: list[_Claim], held: list[_Claim]) -> _Claim | None:
    lent = {other.lender for other in held}
    return next((lender for lender in lenders if lender not in lent), None)


def _levels(folder: _Folder) -> Iterator[_Folder]:
    return (folder[:depth] for depth in range(1, len(folder) + 1))

"""Provides the folder with a run's snapshot for as long as a check or a review needs it."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.changes.checkout import Checkout
from routedeck.core.model.records.runs import Run


@dataclass
class _Use:
    users: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    checkout: Checkout | None = None
    holds: tuple[str | None, bool] | None = None
    """The snapshot that is in the copy, and whether the dependencies are."""


class Checkouts:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._uses: dict[str, _Use] = {}

    @asynccontextmanager
    async def retain(self, thread_id: str) -> AsyncIterator[None]:
        """Keeps the copy that `prepare` makes until the last such block ends."""
        use = self._uses.setdefault(thread_id, _Use())
        use.users += 1
        try:
            yield
        finally:
            use.users -= 1
            await asyncio.shield(self._release(thread_id, use))

    async def prepare(
        self, run: Run, env: Mapping[str, str], *, dependencies: bool
    ) -> tuple[Checkout | None, bool]:
        """Returns the checkout (None without a snapshot), and whether it was just filled."""
        use = self._uses[run.thread_id]

        def fill() -> tuple[Checkout | None, bool]:
            work = self._home.changes_folder(run.thread_id)
            if run.diff is None or not (work / "state").exists():
                return None, False
            checkout = use.checkout = Checkout(work, env)
            enough = [(run.snapshot, True), (run.snapshot, dependencies)]
            if checkout.is_worktree or use.holds in enough:
                return checkout, False
            use.holds = None
            checkout.prepare(dependencies=dependencies)
            use.holds = run.snapshot, dependencies
            return checkout, True

        async def locked() -> tuple[Checkout | None, bool]:
            async with use.lock:
                return await asyncio.to_thread(fill)

        return await asyncio.shield(locked())

    def invalidate(self, run: Run) -> None:
        """Makes the next `prepare` refill the copy, whose files have changed."""
        self._uses[run.thread_id].holds = None

    async def _release(self, thread_id: str, use: _Use) -> None:
        async with use.lock:
            if use.checkout and not use.users:
                checkout, use.checkout, use.holds = use.checkout, None, None
                # A failed removal must not fail a review. `clean` finds what is left.
                with suppress(Problem, OSError):
                    await asyncio.to_thread(checkout.release)
            if not use.users and self._uses.get(thread_id) is use:
                del self._uses[thread_id]

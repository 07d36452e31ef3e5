"""Lets callers wait for work to end, and notifies them of each change."""

import asyncio
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager

from routedeck.core.base.errors import Refusal
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.jobs.job import Job, JobServices
from routedeck.core.engine.jobs.landing.queue import queue_of
from routedeck.core.engine.limits.scheduler import SlotLoan
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import Wait


class WaitHandler:
    def __init__(self, services: JobServices) -> None:
        self._services, self._runs = services, services.runs
        self._followers: dict[str, list[Callable[[str], None]]] = {}

    def notify(self, changed: Set[str] | None = None) -> None:
        """Notifies the callers that wait for these records, or all of them."""
        for name in self._followers.keys() if changed is None else self._followers.keys() & changed:
            for notify in self._followers[name]:
                notify("")

    async def wait(self, request: Wait, caller: Caller) -> bool:
        """Waits, and returns whether the work has ended."""
        work, own = self._services.find(request.id), caller.run
        if own and work.id in (own.id, own.workflow, *self._runs.ancestors(own.parent)):
            raise Refusal("WAIT_WOULD_NEVER_END", "A child cannot wait for itself or an ancestor.")
        job, slots = self._services.jobs.get(work.id), self._runs.scheduler
        to = work.id if isinstance(work, Run) else None
        with (
            self._following(work.id, caller),
            slots.lend(own and own.id, to=to, steps=lambda: job.steps if job else ()) as loan,
        ):
            ended = await self._until_ended(request, caller, loan)
            # Wait even past the timeout, or the run would write beside its child.
            if own:
                await slots.folder_returned(own.id)
        pending_writes = self._services.journal.pending_writes
        if (ended and not pending_writes) or not self._services.find(work.id).active:
            return True
        pending_writes.flush()
        # A timeout of 0 only polls.
        if loan.deadlocked.is_set() and request.timeout != 0:
            raise Refusal(
                "WAIT_WOULD_NEVER_END",
                f"{work.id} cannot continue before your turn ends: it is blocked by work that "
                "waits for you, or needs the folder or the slot that you hold.",
                "End your turn, and it will continue. Or cancel it.",
            )
        return ended

    async def _until_ended(self, request: Wait, caller: Caller, loan: SlotLoan) -> bool:
        if job := self._services.jobs.get(request.id) or self._landing_of(request.id, caller):
            ending = asyncio.create_task(job.finished(caller.notify))
        else:
            ending = asyncio.create_task(self._runs.wait_idle(request.id))
        deadlocked = asyncio.create_task(loan.deadlocked.wait())
        try:
            done, _ = await asyncio.wait(
                [ending, deadlocked], timeout=request.timeout, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            ending.cancel()
            deadlocked.cancel()
        return ending in done

    def _landing_of(self, name: str, caller: Caller) -> Job | None:
        """The landing that a run is in. A child does not wait for it, as it may need its folder."""
        run = None if caller.is_child else self._services.find(name)
        return queue_of(self._services.jobs, run) if isinstance(run, Run) else None

    @contextmanager
    def _following(self, name: str, caller: Caller) -> Iterator[None]:
        followers = self._followers.setdefault(name, [])
        followers.append(caller.notify)
        caller.notify("")
        try:
            yield
        finally:
            followers.remove(caller.notify)
            if not followers:
                del self._followers[name]

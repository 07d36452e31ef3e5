"""Tracks each session's processes, and records them for the next engine."""

import asyncio
import contextlib
import itertools
import secrets
import sqlite3
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from pathlib import Path

import psutil

from routedeck.core.base.process_id import ProcessId
from routedeck.core.base.processes import ChildProcess, end_tree, with_descendants
from routedeck.core.engine.sessions.activity import SessionActivity
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.backend import REFUSED, ApprovalRequest, Consent, NoQuotaGate, QuotaGate

_POLL_SECONDS = 1.0


Approve = Callable[[ApprovalRequest], Awaitable[Consent]]


class EngineSessionHost:
    """The engine's side of one session. `run_id` is None for a probe, which is allowed nothing."""

    def __init__(
        self,
        tracker: "ProcessTracker",
        folder: Path,
        run_id: str | None,
        approve: Approve | None = None,
    ) -> None:
        self.run_id = run_id
        self.token = secrets.token_hex(16)
        self.children: list[ChildProcess] = []
        self.activity = SessionActivity(self._find_processes)
        self.quota: QuotaGate = NoQuotaGate()
        self.place, self.ask = folder, approve
        self._tracker = tracker

    @property
    def folder(self) -> Path:
        self.place.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.place

    async def approve(self, proposal: ApprovalRequest) -> Consent:
        return await self.ask(proposal) if self.ask else REFUSED

    async def start(
        self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str]
    ) -> ChildProcess:
        child = await ChildProcess.start(argv, cwd=cwd, env=env, mark=self._tracker.new_mark())
        self.children = [*(other for other in self.children if not other.ended), child]
        self._tracker.record()
        return child

    async def end(self) -> None:
        await asyncio.gather(*(child.end() for child in self.children))
        self._tracker.hosts.discard(self)

    def _find_processes(self) -> set[ProcessId]:
        running = [child for child in self.children if not child.ended]
        return {process for child in running for process in child.find_processes()}


class ProcessTracker:
    def __init__(self, journal: JournalWriter) -> None:
        self.hosts: set[EngineSessionHost] = set()
        self._journal = journal
        self._mark = secrets.token_hex(8)
        self._numbers = itertools.count(1)
        self._recorded: set[ProcessId] = set()

    def end_orphans(self) -> None:
        """End what the engine before this one left running."""
        if previous := self._journal.engine():
            rows = self._journal.runtime_rows("processes")
            end_tree(previous.mark, [ProcessId(*row) for row in rows])

    def take_over(self) -> None:
        self._journal.replace_runtime_rows(
            "engine", [(*ProcessId.of(psutil.Process()), self._mark)]
        )
        self._journal.replace_runtime_rows("processes", [])

    def host(self, folder: Path, run_id: str | None, approve: Approve | None) -> EngineSessionHost:
        host = EngineSessionHost(self, folder, run_id, approve)
        self.hosts.add(host)
        return host

    def new_mark(self) -> str:
        return f"{self._mark}.{next(self._numbers)}."

    def hosts_of(
        self, processes: Collection[ProcessId], token: str | None
    ) -> list[EngineSessionHost]:
        return [
            host
            for host in self.hosts
            if host.token == token
            or any(not child.members.isdisjoint(processes) for child in host.children)
        ]

    def record(self) -> None:
        members = {member for child in self._living() for member in child.members}
        if members != self._recorded:
            # On a full disk the next poll retries. Until then their marker variable finds them.
            with contextlib.suppress(sqlite3.Error):
                self._journal.replace_runtime_rows("processes", members)
                self._recorded = members

    async def poll_descendants(self) -> None:
        """Polls for child processes. An orphan that clears its marker cannot be found later."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if children := self._living():
                trees = [set(child.members) for child in children]
                for child, members in zip(
                    children, await asyncio.to_thread(with_descendants, trees), strict=True
                ):
                    child.members = members
            self.record()

    def _living(self) -> list[ChildProcess]:
        return [child for host in self.hosts for child in host.children if not child.ended]

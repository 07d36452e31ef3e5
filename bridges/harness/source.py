"""The source of rows for all files of the harness and its plugins."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from routedeck.bridges.harness.io.locations import LocationFinder, Locations
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.io.sorted_rows import SortedRows
from routedeck.bridges.harness.journal.owner import OwnerRecords
from routedeck.bridges.harness.journal.state_root import StateRoot
from routedeck.bridges.harness.journal.transcript import Reading, RecordTranscript
from routedeck.bridges.harness.sessions.sessions import Sessions
from routedeck.bridges.harness.workflows import Workflows
from routedeck.core.base.clock import now
from routedeck.core.model.external import ExternalAnswer
from routedeck.core.text.redaction import secrets_in
from routedeck.core.views.rows import (
    BatchRow,
    Detail,
    ReviewRow,
    RouteRow,
    Row,
    RunRow,
    WorkflowRow,
)
from routedeck.core.views.snapshot_source import SnapshotSource
from routedeck.core.views.source import Expense, SourceSnapshot, Transcript

if TYPE_CHECKING:
    from routedeck.bridges.harness.sessions.summary_cache import SummaryCache

_ROUNDS_PER_REFRESH = 250


class HarnessSource(SnapshotSource):
    """One thread calls `refresh`. Any thread may use the rest."""

    def __init__(
        self,
        env: Mapping[str, str],
        *,
        homes: Sequence[Path] = (),
        state_roots: Sequence[Path] = (),
        registries: Sequence[Path] = (),
        clock: Callable[[], int] = now,
    ) -> None:
        super().__init__("harness")
        self.pending = False
        """Whether some log is not yet read to its end."""
        self.found = False
        """Whether there is any harness data to show."""
        self.live = False
        """Whether a harness is known to have a session loaded."""
        self._clock = clock
        self._redactor = Redactor(secrets_in(env))
        self._finder = LocationFinder(env, homes, state_roots, registries)
        self._locations: Locations | None = None
        self._roots: dict[str, StateRoot] = {}
        self._owners: dict[str, OwnerRecords] = {}
        self._workflows: dict[str, Workflows] = {}
        self._sessions = Sessions(self._redactor)
        self._rounds: dict[str, int | None] = {}
        self._owners_rounds: list[dict[str, int | None]] = []
        self._summaries: SummaryCache | None = None
        self._route_rows: SortedRows[RouteRow] = SortedRows()
        self._run_rows: SortedRows[RunRow] = SortedRows()
        self._review_rows: SortedRows[ReviewRow] = SortedRows()
        self._workflow_rows: SortedRows[WorkflowRow] = SortedRows()

    def refresh(self, changed: Iterable[Path] | None = None) -> bool:
        """Rereads these paths, or everything for None. Returns whether a row has changed.

        With no paths, it continues reading long logs, and rechecks deadlines and liveness.
        """
        moment = self._clock()
        paths = None if changed is None or self._locations is None else set(map(str, changed))
        if paths is None:
            self._find_locations(moment, under=["/"])
        elif strays := [path for path in paths if not self._touch(path, moment)]:
            real = [os.path.realpath(path) for path in strays]
            self._find_locations(moment, under=[p for p in real if not self._touch(p, moment)])
        elif not (paths or self._sessions.logs.pending):
            self._sessions.open_more_rounds(_ROUNDS_PER_REFRESH)
        return self._publish(moment, reload=paths is None or bool(paths), ask_again=not paths)

    def read_to_end(self, cache: Path | None) -> None:
        self._find_locations(self._clock(), under=["/"])
        self._join(self._clock())
        locations = self._known_locations()
        theirs = (*locations.homes, *locations.state_roots)
        if cache and not any(map(Path(os.path.realpath(cache)).is_relative_to, theirs)):
            from routedeck.bridges.harness.sessions.summary_cache import SummaryCache

            self._summaries = SummaryCache(cache, self._redactor)
        self._read_open_logs()

    def read_tokens(self, rows: Iterable[Row] | None = None) -> None:
        logs = self._sessions.logs
        wanted: Iterable[str | None] = list(logs.deferred)
        if rows is not None:
            owners = self._owners.values()
            wanted = (name for row in rows for one in owners for name in one.children_of(row.key))
        logs.open_deferred(filter(None, wanted))
        if logs.pending:
            self._read_open_logs()

    def folders(self) -> list[Path]:
        """The folders to watch recursively. A refresh can change the list."""
        locations = self._known_locations()
        sessions = (f"{home}/sessions" for home in locations.homes)
        return _existing([*locations.state_roots, *sessions])

    def shallow_folders(self) -> list[Path]:
        """The folders to watch without recursion. A refresh can change the list."""
        locations, deep = self._known_locations(), self.folders()
        inside = (f"{home}/{name}" for home in locations.homes for name in ("storages", "profiles"))
        absent = (
            path for path in (*locations.homes, *locations.state_roots) if not os.path.isdir(path)
        )
        around = (str(Path(path).parent) for path in (*locations.registries, *absent))
        folders = _existing([*locations.homes, *inside, *locations.profiles, *around])
        return [folder for folder in folders if not any(map(folder.is_relative_to, deep))]

    def detail(self, row: Row, *, brief: bool = False) -> Detail:
        """Empty for a row that has gone."""
        from routedeck.bridges.harness.journal.details import detail_of

        if isinstance(row, WorkflowRow):
            details = (home.detail(row.key) for home in self._workflows.values())
        else:
            details = (detail_of(self._redactor, owner, row.key) for owner in self._owners.values())
        return self._sessions.detail(row.key) or next(filter(None, details), Detail())

    def transcript(self, row: RunRow, *, tail: bool, from_turn: int = 0) -> Transcript:
        from routedeck.bridges.harness.journal.details import transcript_of
        from routedeck.bridges.harness.journal.rounds import RoundsTranscript

        if owner := self._owner_of(row):
            return RoundsTranscript(
                self._redactor,
                partial(owner.children_of, row.key),
                self._sessions.round_log,
                transcript_of(self._redactor, owner, row.key),
                tail=tail,
            )

        def poll() -> Reading | None:
            call = self._sessions.call_at(row.key)
            return (call.prompt, call.answer, call.state == "running") if call else None

        of_call = RecordTranscript(self._redactor, poll)
        return self._sessions.transcript(row.key, tail=tail) or of_call

    def batches(self) -> list[BatchRow]:
        from routedeck.bridges.harness.journal.details import batches_of

        return [row for one in self._owners.values() for row in batches_of(self._redactor, one)]

    def expenses(self) -> Iterator[Expense]:
        from routedeck.bridges.harness.expenses import expenses_of

        snapshot, sessions = self.snapshot, self._sessions
        folders = snapshot.folders()
        owners = {key: owner for owner in self._owners.values() for key in owner.runs}
        for row in snapshot.runs:
            if owner := owners.get(row.key):
                logs = [sessions.log_of(name) for name in owner.children_of(row.key) if name]
            else:
                logs = [session.log] if (session := sessions.session_at(row.key)) else []
            yield from expenses_of(self._redactor, row, folders[row.key], list(filter(None, logs)))

    def answer(self, row: RunRow) -> ExternalAnswer:
        from routedeck.bridges.harness.answers import answer_of

        return answer_of(row, self._owner_of(row), self._sessions)

    def _owner_of(self, row: Row) -> OwnerRecords | None:
        return next((owner for owner in self._owners.values() if row.key in owner.runs), None)

    def _read_open_logs(self) -> None:
        logs = self._sessions.logs
        if self._summaries:
            self._summaries.resume(log for log in logs.by_folder.values() if not log.lines.stamp)
        logs.read(math.inf)
        if self._summaries:
            self._summaries.save(logs.by_folder.values(), keep=logs.deferred)
        self._publish(self._clock(), reload=True, ask_again=True)
        while logs.pending:
            self._publish(self._clock(), reload=False, ask_again=True)

    def _join(self, moment: int) -> dict[str, OwnerRecords]:
        """Tells the sessions which of them are assignments' rounds. Returns the owners."""
        owners = {o.address: o for root in self._roots.values() for o in root.owners.values()}
        for owner in owners.values():
            owner.retry(moment)
        parts = [owner.rounds() for owner in owners.values()]
        if list(map(id, parts)) != list(map(id, self._owners_rounds)):
            self._owners_rounds, self._rounds = parts, {}
            for part in parts:
                self._rounds |= part
        self._sessions.join(self._rounds)
        return owners

    def _known_locations(self) -> Locations:
        return self._locations or self._finder.find(self._clock())

    def _touch(self, path: str, moment: int) -> bool:
        """Rereads a changed path. False if it is not in a state root or among the logs."""
        touched = False
        for home in self._workflows:
            if (parts := _below(f"{home}/sessions", path)) is not None:
                self._sessions.logs.touch(home, parts)
                touched = True
        for folder, root in self._roots.items():
            if (parts := _below(folder, path)) is not None:
                root.touch(parts, moment)
                touched |= folder not in self._workflows or len(parts) > 1
        return touched

    def _find_locations(self, moment: int, under: Sequence[str]) -> None:
        """Finds the locations again, and scans those that are new or under these folders."""
        known, homes = self._roots, self._workflows
        self._locations = locations = self._finder.find(moment)
        self._roots = {
            path: known.get(path) or StateRoot(path, self._redactor)
            for path in locations.state_roots
        }
        self._workflows = {
            home: homes.get(home) or Workflows(home, self._redactor) for home in locations.homes
        }

        def affected(place: str) -> bool:
            return any(_below(folder, place) is not None for folder in under)

        for path, root in self._roots.items():
            if path not in known or affected(path):
                root.touch((), moment)
        for home in homes.keys() - self._workflows.keys():
            self._sessions.logs.leave(home)
            self._workflow_rows.replace(home, ())
        for home in locations.homes:
            if home not in homes or affected(home):
                self._sessions.logs.touch(home, ())

    def _publish(self, moment: int, *, reload: bool, ask_again: bool) -> bool:
        sessions, owners = self._sessions, self._join(moment)
        if reload and self._locations:
            sessions.refresh_registries(self._locations.registries, moment)
        if sessions_changed := sessions.update(moment, ask_again=ask_again):
            self._run_rows.replace("sessions", sessions.rows)
        for home, workflows in self._workflows.items():
            if workflows.update(sessions, moment, reload=reload, sessions_changed=sessions_changed):
                self._workflow_rows.replace(home, workflows.rows)
        for address in self._owners.keys() - owners.keys():
            for rows in (self._route_rows, self._run_rows, self._review_rows):
                rows.replace(address, ())
        for address, owner in owners.items():
            if owner.update(moment, sessions):
                self._route_rows.replace(address, owner.routes)
                self._run_rows.replace(address, [row for row, _, _ in owner.runs.values()])
                self._review_rows.replace(address, owner.reviews)
        self._owners = owners
        snapshot = SourceSnapshot(
            self._route_rows.current(),
            self._run_rows.current(),
            self._review_rows.current(),
            self._workflow_rows.current(),
        )
        changed = any(
            rows is not vars(self.snapshot)[kind] for kind, rows in vars(snapshot).items()
        )
        if changed:
            self.snapshot = snapshot
        self.pending = sessions.logs.pending or bool(sessions.logs.deferred)
        self.live = sessions.logs.live
        self.found = bool(sessions.logs.by_folder) or any(vars(snapshot).values())
        return changed


def _below(folder: str, path: str) -> list[str] | None:
    """The path's parts below the folder, or None if it lies elsewhere."""
    if path == folder:
        return []
    folder = folder.rstrip("/") + "/"
    return path[len(folder) :].split("/") if path.startswith(folder) else None


def _existing(paths: Iterable[str]) -> list[Path]:
    return [Path(path) for path in dict.fromkeys(paths) if os.path.isdir(path)]

"""The records of one root agent in the journal, and their rows."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.json import Decoder
from msgspec.structs import replace

from routedeck.bridges.harness.io.errors import Unreadable, damaged_run
from routedeck.bridges.harness.io.js_json import decode
from routedeck.bridges.harness.io.json_file import JsonFile
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.journal import assignments, batches, reviews, routes, tasks
from routedeck.bridges.harness.journal.envelopes import folder_of
from routedeck.bridges.harness.journal.record_folder import Record, RecordFolder
from routedeck.bridges.harness.journal.rounds import with_rounds
from routedeck.bridges.harness.journal.status import InferredStatus
from routedeck.bridges.harness.journal.work_item import Step, WorkItem
from routedeck.bridges.harness.sessions.sessions import Sessions
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.views.rows import ReviewRow, RouteRow, RunRow

_INDEX = Decoder(dict[str, str])
_MISSING = "The evidence that it names is not on record for its route."


class OwnerRecords:
    def __init__(self, root: str, name: str, redactor: Redactor) -> None:
        """`name` is its direct tasks' folder. The bridge folder's name has one more digit."""
        self.address = f"{root}/{name}"
        self._root, self._redactor = root, redactor
        self.tasks = RecordFolder(self.address, name, partial(tasks.read_task, redactor))
        self._index = JsonFile(f"{self.address}/task-index.json", partial(decode, _INDEX))
        self.bridge = ""
        self.join_bridge("")
        self._links: dict[routes.Claim, routes.Link] | None = None
        self._inferred: InferredStatus | None = None
        self._rounds: dict[str, int | None] | None = None
        self.runs: dict[str, tuple[RunRow, RecordFolder[WorkItem], Record[WorkItem]]] = {}
        self.loops: dict[str, reviews.Loop] = {}
        self.routes: list[RouteRow] = []
        self.reviews: list[ReviewRow] = []

    def join_bridge(self, name: str) -> None:
        def store(namespace: str, read: Callable[..., Any]) -> RecordFolder[Any]:
            folder = f"{self._root}/bridge/{name or '-'}/{namespace}"
            return RecordFolder(folder, name, partial(read, self._redactor))

        self.bridge = name
        self.qualifications: RecordFolder[RouteRow] = store("qualifications", routes.read_route)
        self.assignments: RecordFolder[WorkItem] = store("assignments", assignments.read_assignment)
        self.batches: RecordFolder[WorkItem] = store("batches", batches.read_batch)
        self._stores: dict[str, RecordFolder[Any]] = {
            "qualifications": self.qualifications,
            "assignments": self.assignments,
            "batches": self.batches,
            "tasks": self.tasks,
        }

    def touch(self, parts: Sequence[str], now: int) -> None:
        """Rereads what changed. `parts` are a namespace, then a record. Empty means all."""
        for namespace, store in self._stores.items():
            if len(parts) > 1 and parts[0] == namespace:
                # Any revision may be a run's evidence, so every change there counts.
                self._note(store, store.reload(parts[1], now) or store is self.qualifications)
            elif not parts or parts[0] == namespace:
                self._note(store, store.scan(now))
        if not parts or parts[0] == "tasks":
            self._note(self.tasks, self._index.reload(now))

    def retry(self, now: int) -> None:
        """Rereads the files that were half-written."""
        for store in self._stores.values():
            if store.unsettled:
                self._note(store, store.retry(now))
        if self._index.retry_until is not None:
            self._note(self.tasks, self._index.reload(now))

    def rounds(self) -> dict[str, int | None]:
        """The session id of every round, with the time at which its assignment ended, if it has.

        Returns the same object until an assignment changes.
        """
        if self._rounds is None:
            self._rounds = {
                child: None if work.row.status in ACTIVE else work.row.finished_at or 1
                for record in self.assignments.records.values()
                if (work := record.value) and not record.error_code
                for child in work.children
                if child
            }
        return self._rounds

    def children_of(self, key: str) -> tuple[str | None, ...]:
        found = self.runs.get(key)
        return found[2].value.children if found and found[2].value else ()

    def update(self, now: int, sessions: Sessions) -> bool:
        """Rebuilds the rows if any of their inputs changed. Returns whether it did."""
        if self._inferred and self._inferred.holds(now, sessions.changed_ids):
            return False
        self._inferred = inferred = InferredStatus(now, sessions)
        owner_id = self._id()
        self.routes = routes.route_rows(self.qualifications, owner_id, now)
        for route in self.routes:
            inferred.expires_at(route.expires_at or 0)
        self._build_runs(inferred, owner_id)
        return True

    def _note(self, store: RecordFolder[Any], changed: bool) -> None:
        if changed:
            self._inferred = None
            if store is self.qualifications:
                self._links = None
            elif store is self.assignments:
                self._rounds = None

    def _id(self) -> str | None:
        """The owner's id. Only the bridge store has it unhashed."""
        for store in (self.assignments, self.batches):
            for work in store.records.values():
                if work.value:
                    return work.value.row.owner
        return next((r.value.owner for r in self.qualifications.records.values() if r.value), None)

    def _build_runs(self, inferred: InferredStatus, owner_id: str | None) -> None:
        runs: dict[str, tuple[RunRow, RecordFolder[WorkItem], Record[WorkItem]]] = {}
        by_id: dict[str, RunRow] = {}
        steps: list[tuple[RunRow, Step | None]] = []
        store = self.assignments
        for record in store.records.values():
            if row := self._row(store, record, "delegate", inferred, owner_id):
                runs[row.key], by_id[row.id] = (row, store, record), row
                if record.error_code:
                    steps.append((row, None))
                elif record.value and record.value.step:
                    steps.append((row, record.value.step))
        for record in self.tasks.records.values():
            if row := self._row(self.tasks, record, "ask", inferred, owner_id):
                task_id = self._redactor.maybe((self._index.value or {}).get(record.name))
                runs[row.key] = replace(row, id=task_id or row.id), self.tasks, record
        for record in self.batches.records.values():
            if batch := self._row(self.batches, record, "batch", inferred, owner_id):
                runs[batch.key] = batch, self.batches, record
                items = record.value.items if record.value and not record.error_code else ()
                for index, item in enumerate(items):
                    row = batches.item_row(batch, index, item, by_id.get(item.id))
                    runs[row.key] = row, *(runs.get(row.key) or runs[batch.key])[1:]
        loops = list(reviews.loops_among(self.address, steps))
        told = reviews.OwnerLog.of(
            self._redactor, inferred.row_of(owner_id), inferred.log_of(owner_id)
        )
        self.reviews = [reviews.review_row(loop, by_id, inferred.now, told) for loop in loops]
        self.reviews += reviews.never_begun(self.address, told, loops, by_id)
        for loop in loops:
            inferred.expires_at((reviews.last_finish(loop) or 0) + reviews.NEXT_STEP_WITHIN_MS)
        self.runs, self.loops = runs, {loop.key: loop for loop in loops}

    def _row(
        self,
        store: RecordFolder[WorkItem],
        record: Record[WorkItem],
        kind: str,
        inferred: InferredStatus,
        owner_id: str | None,
    ) -> RunRow | None:
        work = record.value
        if record.error_code:
            if work:
                name, kind, at = work.row.id, work.row.kind, work.row.created_at
            else:
                name, at = self._salvaged_id(store, record), record.written_at
            return damaged_run(name, record.key, kind, record.error_code, at, owner_id)
        if work is None:
            return None
        row = work.row if work.row.owner else replace(work.row, owner=owner_id)
        if work.claim:
            if self._links is None:
                self._links = routes.evidence_links(self.qualifications)
            link = self._links.get(work.claim, "missing")
            if link != "sound":
                warnings = (*row.warnings, _MISSING) if link == "missing" else row.warnings
                row = replace(row, evidence_link=link, warnings=warnings)
        if any(logs := [inferred.log_of(child) for child in work.children if child]):
            row = with_rounds(self._redactor, row, logs)
        return inferred.of_unfinished(row, work) if row.status in ACTIVE else row

    def _salvaged_id(self, store: RecordFolder[WorkItem], record: Record[WorkItem]) -> str:
        """The id in an unreadable file, trusted only if it hashes to the folder's name."""
        with suppress(Unreadable):
            raw, _ = store.bytes_of(record, int(record.last[-13:-5]))
            named = re.search(rb'"(?:run|batch)_id":\s*"([\w-]{1,64})"', raw)
            if named and folder_of(named[1].decode()) == record.name:
                return self._redactor.name(named[1].decode())
        return record.name[:13]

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
from routedeck.bridges.harness.journal.status import InferredStatus, Witness
from routedeck.bridges.harness.journal.work_item import Step, WorkItem
from routedeck.core.model.status import ACTIVE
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
        self._judgement: InferredStatus | None = None
        self.runs: dict[str, tuple[RunRow, RecordFolder[WorkItem], Record[WorkItem]]] = {}
        self.loops: dict[str, reviews.Loop] = {}
        self.routes: list[RouteRow] = []
        self.reviews: list[ReviewRow] = []

    def join_bridge(self, name: str) -> None:
        def shelf(namespace: str, read: Callable[..., Any]) -> RecordFolder[Any]:
            folder = f"{self._root}/bridge/{name or '-'}/{namespace}"
            return RecordFolder(folder, name, partial(read, self._redactor))

        self.bridge = name
        self.qualifications: RecordFolder[RouteRow] = shelf("qualifications", routes.read_route)
        self.assignments: RecordFolder[WorkItem] = shelf("assignments", assignments.read_assignment)
        self.batches: RecordFolder[WorkItem] = shelf("batches", batches.read_batch)
        self._shelves: dict[str, RecordFolder[Any]] = {
            "qualifications": self.qualifications,
            "assignments": self.assignments,
            "batches": self.batches,
            "tasks": self.tasks,
        }

    def touch(self, parts: Sequence[str], now: int) -> None:
        """Rereads what changed. `parts` are a namespace, then a record. Empty means all."""
        for namespace, shelf in self._shelves.items():
            if len(parts) > 1 and parts[0] == namespace:
                # Any revision may be a run's evidence, so every change there counts.
                self._note(shelf, shelf.look(parts[1], now) or shelf is self.qualifications)
            elif not parts or parts[0] == namespace:
                self._note(shelf, shelf.scan(now))
        if not parts or parts[0] == "tasks":
            self._note(self.tasks, self._index.look(now))

    def update(self, now: int, witness: Witness, *, sessions_changed: bool) -> bool:
        """Rebuilds the rows if any of their inputs changed. Returns whether it did."""
        for shelf in self._shelves.values():
            if shelf.unsettled:
                self._note(shelf, shelf.retry(now))
        if self._index.retry_until is not None:
            self._note(self.tasks, self._index.look(now))
        if self._judgement and self._judgement.holds(now, sessions_changed=sessions_changed):
            return False
        self._judgement = judgement = InferredStatus(now, witness)
        owner_id = self._id()
        self.routes = routes.route_rows(self.qualifications, owner_id, now)
        for route in self.routes:
            judgement.lapses_at(route.expires_at or 0)
        self._build_runs(judgement, owner_id)
        return True

    def _note(self, shelf: RecordFolder[Any], changed: bool) -> None:
        if changed:
            self._judgement = None
            if shelf is self.qualifications:
                self._links = None

    def _id(self) -> str | None:
        """The owner's id. Only the bridge store has it unhashed."""
        for shelf in (self.assignments, self.batches):
            for work in shelf.records.values():
                if work.value:
                    return work.value.row.owner
        return next((r.value.owner for r in self.qualifications.records.values() if r.value), None)

    def _build_runs(self, judgement: InferredStatus, owner_id: str | None) -> None:
        runs: dict[str, tuple[RunRow, RecordFolder[WorkItem], Record[WorkItem]]] = {}
        by_id: dict[str, RunRow] = {}
        steps: list[tuple[RunRow, Step | None]] = []
        shelf = self.assignments
        for record in shelf.records.values():
            if row := self._row(shelf, record, "delegate", judgement, owner_id):
                runs[row.key], by_id[row.id] = (row, shelf, record), row
                if record.fault:
                    steps.append((row, None))
                elif record.value and record.value.step:
                    steps.append((row, record.value.step))
        for record in self.tasks.records.values():
            if row := self._row(self.tasks, record, "ask", judgement, owner_id):
                task_id = self._redactor.maybe((self._index.value or {}).get(record.name))
                runs[row.key] = replace(row, id=task_id or row.id), self.tasks, record
        for record in self.batches.records.values():
            if batch := self._row(self.batches, record, "batch", judgement, owner_id):
                runs[batch.key] = batch, self.batches, record
                items = record.value.items if record.value and not record.fault else ()
                for index, item in enumerate(items):
                    row = batches.item_row(batch, index, item, by_id.get(item.id))
                    runs[row.key] = row, *(runs.get(row.key) or runs[batch.key])[1:]
        loops = list(reviews.loops_among(self.address, steps))
        self.reviews = [reviews.review_row(loop, by_id, judgement.now) for loop in loops]
        for loop in loops:
            judgement.lapses_at((reviews.last_finish(loop) or 0) + reviews.NEXT_STEP_WITHIN_MS)
        self.runs, self.loops = runs, {loop.key: loop for loop in loops}

    def _row(
        self,
        shelf: RecordFolder[WorkItem],
        record: Record[WorkItem],
        kind: str,
        judgement: InferredStatus,
        owner_id: str | None,
    ) -> RunRow | None:
        work = record.value
        if record.fault:
            if work:
                name, kind, at = work.row.id, work.row.kind, work.row.created_at
            else:
                name, at = self._salvaged_id(shelf, record), record.written_at
            return damaged_run(name, record.key, kind, record.fault, at, owner_id)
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
        return judgement.of_unfinished(row, work) if row.status in ACTIVE else row

    def _salvaged_id(self, shelf: RecordFolder[WorkItem], record: Record[WorkItem]) -> str:
        """The id in an unreadable file, trusted only if it hashes to the folder's name."""
        with suppress(Unreadable):
            raw, _ = shelf.bytes_of(record, int(record.last[-13:-5]))
            named = re.search(rb'"(?:run|batch)_id":\s*"([\w-]{1,64})"', raw)
            if named and folder_of(named[1].decode()) == record.name:
                return self._redactor.name(named[1].decode())
        return record.name[:13]

"""Our own journal as a source of rows."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from routedeck.core.base.clock import now
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.journal.outcomes import OutcomeTable
from routedeck.core.journal.project_settings import repository_at
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader, connect_read_only, format_of
from routedeck.core.journal.schema import create_tables
from routedeck.core.model.events import Event
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.decisions import Approval, Dismissal, Question, Trust
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.routes import Attestation, Route
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.status import Status
from routedeck.core.model.records.trials import Trial
from routedeck.core.routing.statistics import rate
from routedeck.core.text.free_text import free_fields
from routedeck.core.views.by_kind.batches import batch_row
from routedeck.core.views.by_kind.requests import (
    approval_row,
    attestation_request,
    dismissal_request,
    question_row,
    trust_request,
)
from routedeck.core.views.by_kind.reviews import review_row
from routedeck.core.views.by_kind.routes import current_route_row
from routedeck.core.views.by_kind.runs import EvidenceLinks, run_detail, run_row
from routedeck.core.views.by_kind.trials import TrialRow, trial_row
from routedeck.core.views.by_kind.workflows import workflow_detail, workflow_row
from routedeck.core.views.listing import InMemoryListing, Listing
from routedeck.core.views.query import Query
from routedeck.core.views.rows import (
    BatchRow,
    Detail,
    Kind,
    RaceRow,
    RequestRow,
    ReviewRow,
    RouteRow,
    Row,
    RunRow,
    TranscriptEntry,
    WorkflowRow,
)
from routedeck.core.views.source import Filter, Link, Summary, Transcript

if TYPE_CHECKING:
    from routedeck.core.views.by_kind.changes import ChangeView
    from routedeck.core.views.events.journal_events import JournalEvents

_BATCH = 200
_BULKY_BUT_CHECKS = tuple(name for name in BULKY_FIELDS if name != "checks")
TAIL_CHARACTERS = 100_000


class JournalSource:
    """Reads through one connection. A home without a journal reads as an empty one."""

    name = "local"

    def __init__(self, home: Home) -> None:
        self._home = home
        self.configured: Sequence[Route] | None = None
        """The routes to list. None lists those that the engine last recorded."""
        self.folder = Path()
        """Routes show their scores in the repository of this folder."""
        self._on_disk: tuple[int, int] | None = None
        """The device and inode of the file that is open."""
        self._counts: dict[tuple[object, ...], int] = {}
        self._counted_at: object = None
        self._events: JournalEvents | None = None
        self.journal = JournalReader(
            create_tables(sqlite3.connect(":memory:", isolation_level=None))
        )
        self.version()

    def version(self) -> object:
        """Return a value that differs after any commit. Also opens a newly created journal."""
        if not self._on_disk and (inode := self._inode()):
            database = connect_read_only(self._home.journal)
            if format_of(database, self._home.journal):
                self.journal, self._on_disk = JournalReader(database), inode
            else:
                database.close()
        return self._on_disk, self.journal.value("PRAGMA data_version")

    @property
    def replaced(self) -> bool:
        """Whether the open journal has been moved away or deleted."""
        return bool(self._on_disk) and self._on_disk != self._inode()

    def _inode(self) -> tuple[int, int] | None:
        try:
            status = self._home.journal.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return status.st_dev, status.st_ino

    def rows_version(self) -> object:
        probing = self.journal.column("SELECT key FROM probing UNION ALL SELECT count(*) FROM warm")
        return self._on_disk, self.journal.value("SELECT max(seq) FROM events"), probing

    def engine_alive(self) -> bool:
        from routedeck.core.base.process_id import ProcessId

        engine = self.journal.engine()
        return bool(engine and ProcessId(engine.pid, engine.born).find())

    def engine_lost(self) -> bool:
        """Whether an engine died with unfinished work or live processes."""
        held = "SELECT 1 FROM processes UNION ALL SELECT 1 FROM records WHERE open AND kind IN "
        kinds = "('run', 'review', 'batch', 'race', 'trial', 'workflow')"
        return bool(self.journal.value(held + kinds)) and not self.engine_alive()

    def consistent(self) -> AbstractContextManager[None]:
        return self.journal.consistent()

    def listing(self, kind: Kind) -> Listing[Row]:
        return InMemoryListing(self.routes()) if kind == "routes" else _StoredListing(self, kind)

    def filter(self, kind: Kind, query: Query) -> Filter:
        from routedeck.core.views.filters.journal_filter import JournalFilter

        return JournalFilter(self, kind, query)

    def rows_at(self, kind: Kind, places: Sequence[str]) -> Sequence[Row]:
        among = "place IN (SELECT value FROM json_each(?)) ORDER BY place"
        values = [msgspec.json.encode(places).decode()]
        if kind == "runs":
            return self._run_rows(self.journal.placed(Run, among, values, skip=BULKY_FIELDS))
        if kind == "reviews":
            return self._review_rows(self.journal.placed(Review, among, values, skip=BULKY_FIELDS))
        return self._workflow_rows(self.journal.placed(Workflow, among, values))

    def summary(self) -> Summary:
        unfinished, spent, waiting = self.unfinished(), self.journal.spending(), self.requests()
        asking = {row.requested_by for row in waiting if row.kind in ("edit", "command", "other")}
        unfinished["working"] -= len(asking)
        return Summary(unfinished, len(waiting), spent.cost_usd, spent.unpriced)

    def events(self, since: int) -> Sequence[Event]:
        from routedeck.core.views.events.journal_events import JournalEvents

        self._events = self._events or JournalEvents()
        self.version()
        with self.journal.consistent():
            return self._events.read(self, since)

    def unfinished(self) -> Counter[Status]:
        """Count the runs that are working, queued or lost."""
        query = "SELECT count(*) FROM records WHERE kind = 'run' AND open AND facts LIKE ?"
        queued, working = (
            self.count(query, [f'%"state":"{state}"%']) for state in ("QUEUED", "RUNNING")
        )
        if queued + working and not self.engine_alive():
            return Counter({"lost": queued + working})
        return Counter({"queued": queued, "working": working})

    def routes_in_use(self) -> Sequence[Route]:
        if self.configured is None:
            return [route for route in self.journal.select(Route, "1") if not route.removed]
        return self.configured

    def routes(self, routes: Sequence[Route] | None = None) -> list[RouteRow]:
        """Return the rows of these routes, or of all that are in use."""
        probing = self.journal.column("SELECT key FROM probing")
        if probing and not self.engine_alive():
            probing = []
        outcomes, repository = OutcomeTable(self.journal), self._repository()
        rows = [
            replace(
                current_route_row(route, self.journal, probing=route.fingerprint in probing),
                score=rate(*outcomes.successes(repository, outcomes.model_of(route))),
            )
            for route in (self.routes_in_use() if routes is None else routes)
        ]
        return sorted(rows, key=lambda row: row.place)

    def _repository(self) -> str:
        try:
            return repository_at(self._home, self.journal, self.folder)
        except OSError:  # The folder has been deleted.
            return ""

    def requests(self) -> list[RequestRow]:
        rows = list(map(attestation_request, self.journal.unfinished(Attestation)))
        rows += map(trust_request, self.journal.unfinished(Trust))
        rows += map(dismissal_request, self.journal.unfinished(Dismissal))
        rows += map(question_row, self.journal.unfinished(Question))
        approvals = self.journal.unfinished(Approval)
        if approvals and self.engine_alive():
            rows += (approval_row(approval, self.journal) for approval in approvals)
        return sorted(rows, key=lambda row: row.place)

    def works_for(self, run_id: str, record_id: str) -> bool:
        """Whether a run is that run, a step of that review, or a descendant of either."""
        run = self.journal.get(Run, run_id, skip=BULKY_FIELDS)
        if run is None or record_id in (run.id, run.review, run.batch, run.race, run.workflow):
            return run is not None
        return bool(run.parent and self.works_for(run.parent, record_id))

    def batches(self, clause: str = "1 ORDER BY rowid DESC", *values: str) -> list[BatchRow]:
        batches = self.journal.select(Batch, clause, values)
        alive = any(batch.active for batch in batches) and self.engine_alive()
        return [batch_row(batch, self.journal, engine_alive=alive) for batch in batches]

    def trials(self, clause: str, *values: str) -> list[TrialRow]:
        with self.journal.consistent():
            trials = self.journal.select(Trial, clause, values)
            alive = any(trial.active for trial in trials) and self.engine_alive()
            return [trial_row(trial, self.journal, engine_alive=alive) for trial in trials]

    def find(
        self, record_id: str
    ) -> RunRow | ReviewRow | BatchRow | RaceRow | TrialRow | WorkflowRow | None:
        if not self._on_disk:
            self.version()  # a command may have read an empty home before its request
        kind, placed = self.journal.type_of(record_id), self.journal.placed
        if kind is Run:
            runs = placed(Run, "id = ?", [record_id], skip=BULKY_FIELDS)
            return next(iter(self._run_rows(runs)), None)
        if kind is Review:
            return next(iter(self._review_rows(placed(Review, "id = ?", [record_id]))), None)
        if kind is Trial:
            return self.trials("id = ?", record_id)[0]
        if kind is Race:
            from routedeck.core.views.by_kind.races import race_row

            with self.journal.consistent():
                race = self.journal.require(Race, record_id)
                alive = race.active and self.engine_alive()
                return race_row(race, self.journal, self.find, engine_alive=alive)
        if kind is Workflow:
            return next(iter(self._workflow_rows(placed(Workflow, "id = ?", [record_id]))), None)
        return next(iter(self.batches("id = ?", record_id)), None)

    def named(self, name: str, owner: str | None = None) -> list[Row]:
        if owner is not None:
            return []
        if row := self.find(name):
            return [row]
        others: list[Row] = [*self.routes(), *self.requests()]
        return [other for other in others if other.id == name][:1]

    def detail(self, row: Row, *, brief: bool = False) -> Detail:
        journal = self.journal
        if isinstance(row, RunRow):
            run = journal.get(Run, row.id, skip=_BULKY_BUT_CHECKS if brief else ())
            return run_detail(run) if run else Detail()
        if isinstance(row, WorkflowRow) and (workflow := journal.get(Workflow, row.id)):
            return workflow_detail(workflow, journal)
        for route in self.routes_in_use() if isinstance(row, RouteRow) else ():
            if route.id == row.id:
                from routedeck.core.routing.route_stats import route_record

                return Detail(facts={"record": route_record(journal, route)})
        return Detail()

    def transcript(self, row: RunRow, *, tail: bool, from_turn: int = 0) -> Transcript:
        return _StoredTranscript(self.journal, row.id, tail, from_turn)

    def change(self, row: Row) -> "ChangeView | None":
        from routedeck.core.views.by_kind.changes import change_view

        return change_view(self.journal, self._home, self.find, row)

    def links(self, row: Row) -> Iterable[Link]:
        from routedeck.core.views.links import journal_links

        return journal_links(self.journal, self.find, row)

    def export_rows(self, row: RunRow | ReviewRow) -> tuple[list[Row], list[Row]]:
        name = row.subject if isinstance(row, ReviewRow) else row.id
        subject = self.journal.require(Run, name, skip=free_fields(Run))
        family = self.journal.family_of(subject.id)
        if isinstance(row, ReviewRow):
            runs = [run.id for run in family if run.id == subject.id or run.review == row.id]
            reviews = [row.id]
        else:
            runs = [run.id for run in family if run.thread_id == subject.thread_id]
            reviews = [run.review for run in family if run.review and run.subject in runs]
        return (
            [found for name in runs for found in self.named(name)],
            [found for name in dict.fromkeys(reviews) for found in self.named(name)],
        )

    def count(self, query: str, values: Sequence[object]) -> int:
        """Return a count, cached until the next event, since counting is linear."""
        events = self.rows_version()
        if events != self._counted_at or len(self._counts) > 64:
            self._counts, self._counted_at = {}, events
        key = (query, *values)
        if key not in self._counts:
            self._counts[key] = self.journal.value(query, values)
        return self._counts[key]

    def _run_rows(self, placed: Sequence[tuple[str, Run]]) -> list[RunRow]:
        warm = set(self.journal.column("SELECT key FROM warm"))
        busy = "SELECT 1 FROM records WHERE open AND kind IN ('run', 'review', 'workflow')"
        alive = bool(warm or self.journal.value(busy)) and self.engine_alive()
        at = now()
        evidence = EvidenceLinks(self.journal, at)
        return [
            run_row(
                run,
                place,
                self.journal,
                self._home,
                evidence,
                engine_alive=alive,
                warm=run.id in warm,
                now=at,
            )
            for place, run in placed
        ]

    def _review_rows(self, placed: Sequence[tuple[str, Review]]) -> list[ReviewRow]:
        alive = any(review.active for _, review in placed) and self.engine_alive()
        return [
            review_row(review, place, self.journal, self._home, engine_alive=alive)
            for place, review in placed
        ]

    def _workflow_rows(self, placed: Sequence[tuple[str, Workflow]]) -> list[WorkflowRow]:
        alive = any(workflow.active for _, workflow in placed) and self.engine_alive()
        return [
            workflow_row(plan, place, self.journal, engine_alive=alive) for place, plan in placed
        ]


class _StoredListing:
    """All records of one kind, read a window at a time."""

    def __init__(self, source: JournalSource, kind: Kind) -> None:
        self._source, self._kind = source, kind
        self._from = f"FROM records WHERE kind = '{kind.removesuffix('s')}'"

    def __len__(self) -> int:
        return self._source.count(f"SELECT count(*) {self._from}", [])

    def rows(self, start: int, stop: int) -> Sequence[Row]:
        # Skipping happens in the index alone; only the window's own rows are read.
        with self._source.journal.consistent():
            return self._source.rows_at(self._kind, self.places(start, stop))

    def places(self, start: int, stop: int) -> Sequence[str]:
        query = f"SELECT place {self._from} ORDER BY place LIMIT ? OFFSET ?"
        return self._source.journal.column(query, [max(0, stop - start), start])

    def position(self, place: str) -> int:
        return self._source.count(f"SELECT count(*) {self._from} AND place < ?", [place])


class _StoredTranscript:
    def __init__(self, journal: JournalReader, run_id: str, tail: bool, from_turn: int) -> None:
        self._journal, self._run_id = journal, run_id
        query = "SELECT max(id) FROM pieces WHERE run = ? AND turn < ?"
        self._after = (journal.value(query, [run_id, from_turn]) if from_turn > 1 else 0) or 0
        if tail:
            self._after = max(self._after, self._start_of_tail())
        self.cut = bool(self._after)

    def read(self) -> Sequence[TranscriptEntry]:
        pieces = self._journal.pieces(self._run_id, after=self._after, most=_BATCH)
        if pieces:
            self._after = pieces[-1][0]
        return [TranscriptEntry(piece.kind, piece.text, piece.at) for _, piece in pieces]

    def _start_of_tail(self) -> int:
        query = "SELECT id, length(text) FROM pieces WHERE run = ? ORDER BY id DESC"
        room = TAIL_CHARACTERS
        cursor = self._journal.database.execute(query, [self._run_id])
        try:
            for piece_id, length in cursor:
                if room < 0:
                    return int(piece_id)
                room -= length + 16
        finally:
            cursor.close()
        return 0

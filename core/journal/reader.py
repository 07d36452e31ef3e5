"""Reads the journal. Holds no transaction between reads, and works without an engine."""

import math
import os
import sqlite3
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from routedeck.core.base.clock import HOUR_MS, now
from routedeck.core.base.digests import digest
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint, HintLike
from routedeck.core.base.home import disk_full
from routedeck.core.journal.kinds import ADDRESSABLE, RECORD_TYPES, R, kind_of, load_record
from routedeck.core.model.records.base import Record
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.routes import Attestation, Evidence, evidence_id
from routedeck.core.model.records.runs import Run, Seal
from routedeck.core.model.records.status import EntryKind
from routedeck.core.model.tasks import DataClass

FORMAT = 2
"""Raise it with any release that stores what the one before would misread."""
BULKY_FIELDS = ("prompt", "output", "pending", "persona", "seal", "diff", "files", "seen", "checks")
RuntimeTable = Literal["engine", "processes", "probing", "warm", "attached"]
"""The tables that hold the running engine's state. They are outside the chain of events."""
# SQLite has only its general codes for these.
_SIGNS_OF_DAMAGE = ("malformed JSON", "Could not decode", "no such table", "no such column")
_SIGNS_OF_NO_SPACE = ("SQLITE_IOERR", "SQLITE_CANTOPEN")
_SMALLEST_PAGE = 512
_decode_facts = msgspec.json.Decoder(dict[str, Any]).decode
_decode_contents = msgspec.json.Decoder(dict[str, int]).decode


class JournalDamaged(sqlite3.DatabaseError):
    """SQLite can read it, and it is not what we wrote."""


UNREADABLE = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    msgspec.MsgspecError,
    JournalDamaged,
)
"""What using an altered row can raise."""


class TranscriptChunk(NamedTuple):
    run: str
    turn: int
    at: int
    kind: EntryKind
    text: str


class Spending(NamedTuple):
    cost_usd: float
    tokens: int
    unpriced: int


class EngineIdentity(NamedTuple):
    pid: int
    born: int
    mark: str


def check_length(path: Path) -> None:
    """Raises for a truncated file. SQLite would treat it as new, and delete its log."""
    with suppress(OSError):  # Opening it gives a better error.
        # An agent's sandbox hides it behind an empty file that cannot be read.
        if path.stat().st_size < _SMALLEST_PAGE and os.access(path, os.R_OK):
            raise JournalDamaged("it is empty, or cut short")


def connect_read_only(path: Path) -> sqlite3.Connection:
    check_length(path)
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, isolation_level=None)


def format_of(database: sqlite3.Connection, path: Path) -> int:
    """Returns the journal's format number, or 0 if it is still empty."""
    query = "SELECT user_version, EXISTS (SELECT 1 FROM sqlite_master) FROM pragma_user_version"
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        raise Problem(
            "JOURNAL_TOO_NEW",
            f"{path} has format {found}, and this routedeck reads up to {FORMAT}.",
            "Upgrade routedeck. The journal was not changed.",
        )
    # Asked in one query, since an engine may be creating both just now.
    if found < 0 or (not found and database.execute(query).fetchone() == (0, 1)):
        raise JournalDamaged("it has tables, and no format number")
    return found


@contextmanager
def journal_errors(path: Path) -> Iterator[None]:
    """Raise any SQLite error inside as a `Problem`. Each front end wraps its work in this."""
    try:
        yield
    except sqlite3.Error as error:
        raise journal_problem(error, path) from None


def journal_problem(error: sqlite3.Error, path: Path) -> Problem:
    code = getattr(error, "sqlite_errorname", "")
    if (
        isinstance(error, JournalDamaged)
        or code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
        or str(error).startswith(_SIGNS_OF_DAMAGE)
    ):
        hint: HintLike = Hint.of(
            "After `",
            Fix("engine_stop"),
            f"`, restore it from a backup, or move {path.name}* away to start an empty one.",
        )
        # SQLite's message then quotes the text that it could not read.
        what = str(error).partition(" with text ")[0]
        return Problem("JOURNAL_DAMAGED", f"{path} is damaged: {what}.", hint)
    if code == "SQLITE_FULL" or (code.startswith(_SIGNS_OF_NO_SPACE) and _is_full(path.parent)):
        return disk_full(path.parent)
    hint = "Check the folder's permissions and the space left on its disk."
    return Problem("JOURNAL_UNAVAILABLE", f"Cannot use {path}: {error}.", hint)


def _is_full(folder: Path) -> bool:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    return not disk.f_bavail or bool(disk.f_files and not disk.f_favail)


class JournalReader:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def get(self, kind: type[R], record_id: str, *, skip: Collection[str] = ()) -> R | None:
        return next(iter(self.select(kind, "id = ?", [record_id], skip=skip)), None)

    def require(self, kind: type[R], record_id: str | None, *, skip: Collection[str] = ()) -> R:
        """Returns a record that another refers to. A missing one means a damaged journal."""
        if record := self.get(kind, record_id or "", skip=skip):
            return record
        raise JournalDamaged(f"{kind_of(kind)} {record_id} is missing")

    def type_of(self, record_id: str) -> type[Record] | None:
        """The type of the record that a command would mean by this id."""
        query = f"SELECT kind FROM records WHERE kind IN {ADDRESSABLE} AND id = ?"
        return RECORD_TYPES.get(self.value(query, [record_id]))

    def find(self, record_id: str, *, skip: Collection[str] = ()) -> Record | None:
        """The record with this id, of whichever addressable kind."""
        kind = self.type_of(record_id)
        return self.get(kind, record_id, skip=skip) if kind else None

    def all(self, kind: type[R], *, skip: Collection[str] = ()) -> list[R]:
        return self.select(kind, "1", skip=skip)

    def open_tagged(self, kind: type[R], tag: str) -> list[R]:
        return self.select(kind, "open AND tag = ?", [tag])

    def tagged(self, kind: type[R], tag: str, *, skip: Collection[str] = ()) -> list[R]:
        return self.select(kind, "tag = ? ORDER BY rowid", [tag], skip=skip)

    def unfinished(self, kind: type[R], *, skip: Collection[str] = ()) -> list[R]:
        return self.select(kind, "open ORDER BY rowid", skip=skip)

    def latest_evidence(self, fingerprint: str) -> Evidence | None:
        found = self.select(Evidence, "tag = ? ORDER BY rowid DESC LIMIT 1", [fingerprint])
        return next(iter(found), None)

    def attestations(self, identity: str) -> list[Attestation]:
        return [
            attestation
            for attestation in self.tagged(Attestation, identity)
            if attestation.state == "attested"
        ]

    def family_of(self, run_id: str) -> list[Run]:
        """Every run of the tree that this one is in, oldest first, without bulky text."""
        return self.tagged(Run, self.root_of(run_id), skip=BULKY_FIELDS)

    def root_of(self, run_id: str) -> str:
        """The id of the run at the top of this one's tree."""
        query = "SELECT tag FROM records WHERE kind = 'run' AND id = ?"
        return self.value(query, [run_id]) or ""

    def data_classes_held(self) -> list[DataClass]:
        """The data classes above `public` of the runs that are not forgotten."""
        return self.column(
            "SELECT DISTINCT json_extract(facts, '$.task.data_class') AS class FROM records "
            "WHERE kind = 'run' AND instr(facts, 'data_class') AND class IS NOT NULL "
            "AND json_extract(facts, '$.forgotten') IS NULL"
        )

    def with_reviewed_trees(self, runs: list[Run]) -> list[Run]:
        """These trees, and each other one in which a run of theirs has ordered a review."""
        names = "(SELECT value FROM json_each(?1))"
        # A review is newer than the run that ordered it, which skips most of the journal.
        eldest = f"SELECT min(rowid) FROM records WHERE kind = 'run' AND id IN {names}"
        # Without the plus, SQLite would walk the index of every run's tag to find them distinct.
        query = (
            "SELECT DISTINCT +tag FROM records WHERE kind = 'run' AND id IN ("
            "SELECT json_extract(facts, '$.subject') FROM records WHERE kind = 'review' "
            f"AND rowid > ({eldest}) AND json_extract(facts, '$.parent') IN {names})"
        )
        found = {run.id: run for run in runs}
        while runs:
            tags = self.column(query, [msgspec.json.encode([run.id for run in runs]).decode()])
            trees = (self.tagged(Run, tag, skip=BULKY_FIELDS) for tag in tags if tag not in found)
            runs = [run for tree in trees for run in tree]
            found |= {run.id: run for run in runs}
        return list(found.values())

    def runs_of_plan(self, workflow_id: str) -> list[Run]:
        """Its stages' runs with their reviewers and descendants, without bulky text."""
        roots = (
            "SELECT json_extract(facts, '$.run') FROM records WHERE kind = 'attempt' AND tag = ?"
        )
        runs = self.select(Run, f"tag IN ({roots})", [workflow_id], skip=BULKY_FIELDS)
        return [run for run in self.with_reviewed_trees(runs) if run.workflow == workflow_id]

    def changes_named(self, name: str) -> str:
        """Returns the run that a plan's or a race's id stands for, and any other id as it is."""
        if race := self.get(Race, name):
            return race.winner()
        plan = self.get(Workflow, name)
        if plan and not plan.merged_works:
            hint = "Its stages' runs hold their own changes."
            raise Refusal("NO_WORKTREE", f"{name} is a plan that has not run in a worktree.", hint)
        return plan.merged_works[-1] if plan else name

    def latest_of_thread(self, run: Run) -> str:
        """Returns the id of the run's latest revision, or else its own."""
        family = "SELECT tag FROM records WHERE kind = 'run' AND id = ?1"
        query = (
            f"SELECT id FROM records WHERE kind = 'run' AND tag = ({family}) "
            "AND json_extract(facts, '$.thread') = ?1 ORDER BY rowid DESC LIMIT 1"
        )
        return self.value(query, [run.thread_id]) or run.id

    def spending(self) -> Spending:
        """Returns the spending of the last 24 hours, to the hour."""
        totals = "total(cost_usd), ifnull(sum(tokens), 0), ifnull(sum(unpriced), 0)"
        query = f"SELECT {totals} FROM spending WHERE hour >= ?"
        return Spending(*self.database.execute(query, [now() // HOUR_MS - 24]).fetchone())

    def select(
        self, kind: type[R], clause: str, values: Sequence[Any] = (), *, skip: Collection[str] = ()
    ) -> list[R]:
        return [record for _, record in self.placed(kind, clause, values, skip=skip)]

    def placed(
        self, kind: type[R], clause: str, values: Sequence[Any] = (), *, skip: Collection[str] = ()
    ) -> list[tuple[str, R]]:
        """Returns records with their sort keys. Fields in `skip` are left at their defaults."""
        query = f"SELECT place, id, facts, contents FROM records WHERE kind = ? AND {clause}"
        with self.consistent():
            rows = self.database.execute(query, [kind_of(kind), *values]).fetchall()
            return self._assembled(kind, rows, skip) if rows else []

    def pieces(
        self, run: str, *, after: int = 0, most: int = -1
    ) -> list[tuple[int, TranscriptChunk]]:
        rows = self.database.execute(
            "SELECT id, run, turn, at, kind, text FROM pieces "
            "WHERE run = ? AND id > ? ORDER BY id LIMIT ?",
            [run, after, most],
        )
        return [(row[0], TranscriptChunk(*row[1:])) for row in rows]

    def texts(self, run_id: str, kind: EntryKind, turn: int | None = None) -> list[str]:
        """The text of a run's transcript chunks of one kind, in one turn or in all."""
        query = "SELECT text FROM pieces WHERE run = ? AND kind = ? AND turn = ifnull(?, turn)"
        return self.column(f"{query} ORDER BY id", [run_id, kind, turn])

    def seal_of(self, run: Run) -> Seal | None:
        """The run's seal, extended over the pieces that have come since."""
        return self.extend_seal(run.id, run.seal)

    def extend_seal(self, run_id: str, seal: Seal | None, last: int = sys.maxsize) -> Seal | None:
        query = (
            "SELECT id, turn, at, kind, text FROM pieces "
            "WHERE run = ? AND id > ? AND id <= ? ORDER BY id"
        )
        for piece in self.database.execute(query, [run_id, seal[0] if seal else -math.inf, last]):
            seal = piece[0], digest(seal, *piece)
        return seal

    def engine(self) -> EngineIdentity | None:
        row = self.database.execute("SELECT pid, born, mark FROM engine").fetchone()
        return EngineIdentity(*row) if row else None

    def runtime_rows(self, table: RuntimeTable) -> list[Any]:
        return self.database.execute(f"SELECT * FROM {table}").fetchall()

    def value(self, query: str, values: Sequence[Any] = ()) -> Any:
        row = self.database.execute(query, values).fetchone()
        return row[0] if row else None

    def column(self, query: str, values: Sequence[Any] = ()) -> list[Any]:
        return [row[0] for row in self.database.execute(query, values)]

    @contextmanager
    def consistent(self) -> Iterator[None]:
        """Reads inside see one state of the journal."""
        if self.database.in_transaction:
            yield
            return
        self.database.execute("BEGIN")
        try:
            yield
        finally:
            self.database.rollback()

    def _assembled(
        self, kind: type[R], rows: Sequence[Any], skip: Collection[str]
    ) -> list[tuple[str, R]]:
        records: list[tuple[str, R]] = []
        texts: list[dict[str, int]] = []
        name = ""
        try:
            for _, name, _, contents in rows:  # noqa: B007
                named = _decode_contents(contents).items()
                texts.append({field: row for field, row in named if field not in skip})
            bodies = self._bodies([row for wanted in texts for row in wanted.values()])
            for (place, name, facts, _), wanted in zip(rows, texts, strict=True):  # noqa: B007
                fields = _decode_facts(facts)
                for field, row in wanted.items():
                    if row in bodies:
                        fields[field] = msgspec.json.decode(bodies[row])
                if kind is Evidence and not skip and not fields.get("forgotten"):
                    fields["altered"] = evidence_id(fields) != fields.get("id")
                records.append((place, load_record(kind, fields)))
        except (msgspec.MsgspecError, TypeError, ValueError) as error:
            raise JournalDamaged(f"{kind_of(kind)} {name} cannot be read ({error})") from None
        return records

    def _bodies(self, ids: list[int]) -> dict[int, str]:
        """Reads texts by id, in one query, which is much faster than one for each."""
        query = "SELECT c.id, body FROM json_each(?) CROSS JOIN contents c ON c.id = value"
        return dict(
            self.database.execute(query, [msgspec.json.encode(ids).decode()]) if ids else ()
        )

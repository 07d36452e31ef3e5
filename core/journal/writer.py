"""Writes the journal: each change is an event in the chain and new current state, together."""

import os
import secrets
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import msgspec
from msgspec import NODEFAULT
from msgspec.structs import asdict, fields, replace

from routedeck.core.base.clock import HOUR_MS, now
from routedeck.core.base.digests import digest
from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.journal.kinds import R, kind_of
from routedeck.core.journal.masking import Masker
from routedeck.core.journal.migration import back_up, rebuild_projection, remove_backups
from routedeck.core.journal.outcomes import REPOSITORIES_SUBJECT, OutcomeTable
from routedeck.core.journal.pending_writes import DiskReserve, PendingWrites
from routedeck.core.journal.projection import (
    CURRENT,
    PROJECTION_SUBJECT,
    add_spending,
    recorded_projection,
    reorder_family,
)
from routedeck.core.journal.reader import (
    FORMAT,
    JournalDamaged,
    JournalReader,
    RuntimeTable,
    TranscriptChunk,
    check_length,
    connect_read_only,
    format_of,
    journal_problem,
)
from routedeck.core.journal.schema import create_tables
from routedeck.core.model.records.base import Record
from routedeck.core.model.records.routes import Evidence
from routedeck.core.model.records.runs import Run
from routedeck.core.text.free_text import free_fields


def _json(value: object) -> str:
    return msgspec.json.encode(value, order="deterministic").decode()


@cache
def _defaults(kind: type[Record]) -> dict[str, object]:
    return {
        field.name: field.default if field.default_factory is NODEFAULT else field.default_factory()
        for field in fields(kind)
    }


def _plain(record: Record) -> dict[str, Any]:
    plain: dict[str, Any] = msgspec.to_builtins(record, order="deterministic")
    return plain


def _new_in(changes: dict[str, Any], record: Record) -> dict[str, Any]:
    return {name: value for name, value in changes.items() if value != getattr(record, name)}


def _create(path: Path) -> None:
    """Creates the journal under another name first, so an empty file is always damage."""
    log, draft = Path(f"{path}-wal"), path.resolve().with_suffix(".new")
    if log.exists() and log.stat().st_size:
        raise JournalDamaged(f"it is gone, and {log.name} holds a part of it")
    draft.unlink(missing_ok=True)
    # SQLite gives its side files the mode of the main one.
    draft.touch(mode=0o600)
    with closing(sqlite3.connect(draft)) as database:
        database.execute("PRAGMA journal_mode = WAL")
    draft.rename(path.resolve())


class JournalWriter(JournalReader):
    """Writes records and masks their `Free` fields. Only the engine, with the lock, has one."""

    def __init__(self, home: Home) -> None:
        if not home.journal.exists():
            _create(home.journal)
        check_length(home.journal)
        super().__init__(sqlite3.connect(home.journal, isolation_level=None))
        found_format = format_of(self.database, home.journal)
        self.database.execute("PRAGMA journal_mode = WAL")
        self.database.execute("PRAGMA secure_delete = ON")
        if not found_format:
            create_tables(self.database)
        self.on_commit: Callable[[set[str]], None] = lambda _ids: None
        self.on_full: Callable[[Problem], None] = lambda _problem: None
        self.masker = Masker(self.on_rollback)
        self.reserve = DiskReserve(home)
        self.pending_writes = PendingWrites(self.database)
        self._home = home
        self._file = home.journal.stat()
        self._undo: list[Callable[[], object]] = []
        self._marker = os.open(home.marker, os.O_WRONLY | os.O_CREAT, 0o600)
        self._touched: set[str] = set()
        self._outcomes = OutcomeTable(self)
        self._migrate(found_format or FORMAT)

    @property
    def in_place(self) -> bool:
        """False once the file has been moved away or replaced, so that no reader would see us."""
        try:
            return os.path.samestat(self._file, self._home.journal.stat())
        except OSError as error:
            return not isinstance(error, FileNotFoundError)

    def close(self) -> None:
        self.reserve.release()
        os.close(self._marker)
        with suppress(sqlite3.Error):
            self.pending_writes.flush()
        # With no engine, every reader starts by scanning whatever is left in the WAL.
        with suppress(sqlite3.Error):
            self.empty_log()
        # The last connection to close removes the side files unless it is read-only, and a
        # monitor that cannot write the folder needs them to exist.
        with suppress(sqlite3.Error), closing(connect_read_only(self._home.journal)) as keeper:
            keeper.execute("SELECT 1 FROM engine").fetchall()
            self.database.close()

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        """Opens or joins a transaction. Only a durable one also survives a power cut."""
        if self.database.in_transaction:
            yield
            return
        self.database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        try:
            with self.database:
                self.database.execute("BEGIN IMMEDIATE")
                yield
        except BaseException as error:
            self._rolled_back(error)
            raise
        self._undo = []
        # Events on the WAL can come before the commit is visible, so readers watch this instead.
        with suppress(OSError):
            os.pwrite(self._marker, b"\n", 0)
        touched, self._touched = self._touched, set()
        self.on_commit(touched)

    def on_rollback(self, undo: Callable[[], object]) -> None:
        """Registers a step that undoes a change in memory if the transaction is rolled back."""
        if self.database.in_transaction:
            self._undo.append(undo)

    def add(self, event: str, record: R) -> R:
        """Stores a new record, and returns it as it is stored."""
        with self.transaction():
            record = replace(record, **self.masker.mask_fields(record, asdict(record)))
            if isinstance(record, Evidence) and not record.id:
                record = cast(R, record.sealed())  # Its id is a digest of what is stored.
            place, tag = CURRENT.sort_key_and_tag(self, record)
            self.database.execute(
                "INSERT INTO records VALUES (?, ?, '{}', '{}', ?, ?, 0, '', '')",
                [kind_of(type(record)), record.id, place, tag],
            )
            at = self._store(event, record, _plain(record))
            add_spending(self, at // HOUR_MS, CURRENT.spent_between(None, record))
        return record

    def change(self, event: str, record: R, changed: R) -> R:
        """Stores the fields in which `changed` differs, and returns the record as it is stored.

        `record` must be current and loaded whole.
        """
        # A masked field that is only passed back stays masked, and keeps its original.
        changes = _new_in(self.masker.mask_fields(record, _new_in(asdict(changed), record)), record)
        if not changes:
            return record
        changed = replace(record, **changes)
        with self.transaction():
            at = self._store(event, changed, changes)
            add_spending(self, at // HOUR_MS, CURRENT.spent_between(record, changed))
        return changed

    def forget(self, kind: type[Record], record_id: str) -> None:
        """Deletes its text and salts. They are off the disk after `rewrite` and `empty_log`."""
        free, name = free_fields(kind), kind_of(kind)
        # First, so that no kill can leave a forgotten record with its text in a backup.
        remove_backups(self._home.journal)
        self.masker.drop(kind, record_id)
        with self.transaction():
            bare = self.require(kind, record_id, skip=free)
            emptied = {field: _defaults(kind)[field] for field in free}
            self._store(
                f"{name}.forgotten", replace(bare, forgotten=True), {"forgotten": True, **emptied}
            )
            self.database.execute("DELETE FROM contents WHERE subject = ?", [f"{name}/{record_id}"])
            if kind is Run:
                self.database.execute("DELETE FROM pieces WHERE run = ?", [record_id])

    def rewrite(self) -> None:
        """Rewrites the file, since a secure delete misses old copies of rows that moved."""
        self.database.execute("VACUUM")

    def empty_log(self) -> bool:
        """Truncates the WAL. Returns False while a reader still needs it."""
        patience = self.value("PRAGMA busy_timeout")
        self.database.execute("PRAGMA busy_timeout = 0")
        try:
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.database.execute(f"PRAGMA busy_timeout = {patience}")

    def append(self, pieces: Iterable[TranscriptChunk]) -> None:
        with self.transaction(durable=False):
            for piece in pieces:
                # The other kinds come from a backend, and are masked as they stream.
                if piece.kind in ("prompt", "note"):
                    piece = piece._replace(text=self.masker.mask(piece.text))
                self.database.execute("INSERT INTO pieces VALUES (NULL, ?, ?, ?, ?, ?)", piece)
                self._touched.add(piece.run)

    def replace_runtime_rows(self, table: RuntimeTable, rows: Iterable[tuple[Any, ...]]) -> None:
        """Replaces all rows of a runtime table."""
        with self.transaction(durable=False):
            self.database.execute(f"DELETE FROM {table}")
            for row in rows:
                marks = ", ".join("?" * len(row))
                self.database.execute(f"INSERT INTO {table} VALUES ({marks})", row)

    def set_runtime_flag(self, table: RuntimeTable, key: str, *, present: bool) -> None:
        """Adds a key to a runtime table, or removes it."""
        adding = f"INSERT OR IGNORE INTO {table} VALUES (?)"
        with self.transaction(durable=False):
            self.database.execute(
                adding if present else f"DELETE FROM {table} WHERE key = ?", [key]
            )

    def add_attached(self, run_id: str, folder: Path | None) -> None:
        """Notes that a person has the run's session open, and which folder that locks."""
        with self.transaction():
            row = [run_id, folder and str(folder)]
            self.database.execute("INSERT INTO attached VALUES (?, ?)", row)

    def _migrate(self, found_format: int) -> None:
        """Brings an older journal up to date in one transaction, after a backup."""
        recorded = recorded_projection(self)
        if found_format == FORMAT and recorded == CURRENT and self._outcomes.exists:
            return
        if self.value("SELECT 1 FROM events"):
            back_up(self, self._home.journal)
        with self.transaction():
            if recorded != CURRENT:
                rebuild_projection(self, recorded, CURRENT)
                self._chain("journal.rebuilt", PROJECTION_SUBJECT, _json(CURRENT), "{}")
            if not self._outcomes.exists and (places := self._outcomes.create(self._home)):
                self._chain("journal.located", REPOSITORIES_SUBJECT, _json(places), "{}")
            self.database.execute(f"PRAGMA user_version = {FORMAT}")

    def _rolled_back(self, error: BaseException) -> None:
        steps, self._undo = self._undo, []
        for undo in reversed(steps):
            undo()
        if isinstance(error, sqlite3.Error):
            problem = journal_problem(error, self._home.journal)
            if problem.reason == "DISK_FULL":
                self.reserve.release()
                self.on_full(problem)

    def _store(self, event: str, record: Record, changes: dict[str, Any]) -> int:
        """Appends the event and updates the record's row. Returns the event's time."""
        kind = kind_of(type(record))
        subject, free = f"{kind}/{record.id}", free_fields(type(record))
        where = "WHERE kind = ? AND id = ?"
        contents = msgspec.json.decode(
            self.value(f"SELECT contents FROM records {where}", [kind, record.id])
        )
        defaults = _defaults(type(record))
        digests: dict[str, tuple[int, str] | None] = {}
        for name in sorted(changes.keys() & free):
            digests[name] = entry = (
                self._content(subject, changes[name]) if changes[name] != defaults[name] else None
            )
            if entry:
                contents[name] = entry[0]
            else:
                contents.pop(name, None)
        facts = {name: value for name, value in changes.items() if name not in free}
        at = self._chain(event, subject, _json(facts), _json(digests))

        state = {name: value for name, value in _plain(record).items() if name not in free}
        self.database.execute(
            f"UPDATE records SET facts = ?, contents = ?, open = ?, words = ?, excerpt = ? {where}",
            [_json(state), _json(contents), *CURRENT.columns(record), kind, record.id],
        )
        if changes.keys() & {"state", "stop", "execution"}:
            reorder_family(self, record)
        self._outcomes.update(record, changes.keys())
        self._touched.add(record.id)
        return at

    def _content(self, subject: str, value: object) -> tuple[int, str]:
        salt, body = secrets.token_hex(16), _json(value)
        row = self.database.execute(
            "INSERT INTO contents VALUES (NULL, ?, ?, ?)", [subject, salt, body]
        ).lastrowid
        assert row is not None
        return row, digest(salt, body)

    def _chain(self, name: str, subject: str, facts: str, digests: str) -> int:
        last = self.database.execute("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1")
        seq, previous = last.fetchone() or (0, "")
        event = (seq + 1, now(), name, subject, facts, digests)
        self.database.execute(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", [*event, digest(previous, *event)]
        )
        return event[1]

"""The storage that all runs in one repository share: contents, file tables and spare copies."""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, Struct, msgpack

from routedeck.core.base.errors import Problem
from routedeck.core.base.files import replace_file
from routedeck.core.changes.files.scan import Listing, StatKey
from routedeck.core.changes.snapshots.snapshot import Context, Snapshot

SHARED_FOLDER = ".repositories"
"""It lies next to the runs' folders. No run id begins with a dot."""
_MAX_DIFFERENCE = 500
_Stored = TypeVar("_Stored", bound=Struct)


class Table(Struct):
    keys: Listing = {}
    oids: dict[bytes, str] = {}


class SavedSnapshot(Struct, kw_only=True):
    """A snapshot stored as its difference from a table, so that saving it writes little."""

    base: str
    rows: dict[bytes, tuple[StatKey, str] | None]
    context: Context


class SharedStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.objects = folder / "objects.git"
        self.tables = folder / "tables"
        self.spares = folder / "spares"
        self.latest = folder / "latest"
        """The last snapshot of the user's folder. The next run reads only what differs from it."""

    def save(self, snapshot: Snapshot, *, anew: bool = False) -> SavedSnapshot:
        if anew or len(snapshot.changed) > _MAX_DIFFERENCE:
            content = msgpack.encode(Table(snapshot.keys, snapshot.oids))
            snapshot.base = hashlib.sha256(content).hexdigest()[:32]
            self.tables.mkdir(exist_ok=True)
            replace_file(self.tables / snapshot.base, content)
            snapshot.changed = set()
        rows: dict[bytes, tuple[StatKey, str] | None] = {}
        for name in snapshot.changed:
            if key := snapshot.keys.get(name):
                rows[name] = key, snapshot.oids.get(name, "")
            elif snapshot.base and name in _table(self.tables / snapshot.base).keys:
                rows[name] = None
        return SavedSnapshot(base=snapshot.base, rows=rows, context=snapshot.context)

    def load(self, saved: SavedSnapshot) -> Snapshot:
        snapshot = self.from_table(saved.base)
        snapshot.context = saved.context
        snapshot.drop(name for name, row in saved.rows.items() if row is None)
        for name, row in saved.rows.items():
            if row:
                snapshot.put(name, *row)
        return snapshot

    def from_table(self, base: str) -> Snapshot:
        # Check that the file exists: a table that is still cached may have been pruned.
        table = _table((self.tables / base).resolve(strict=True)) if base else Table()
        return Snapshot(table.keys.copy(), table.oids.copy(), base=base)

    def load_latest(self) -> Snapshot:
        try:
            return self.load(_decoded(self.latest, SavedSnapshot))
        except (Problem, FileNotFoundError):
            return Snapshot()  # It is only a cache.

    def save_latest(self, saved: SavedSnapshot) -> None:
        replace_file(self.latest, msgpack.encode(saved), durable=False)


@contextmanager
def shared_lock(changes: Path, *, exclusive: bool = False) -> Iterator[None]:
    """Locks the shared stores: shared for adding to them, exclusive for removing from them."""
    folder = changes / SHARED_FOLDER
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield


def load(path: Path, kind: type[_Stored]) -> _Stored:
    """Decodes a stored struct. A missing file gives the defaults."""
    try:
        return _decoded(path, kind)
    except FileNotFoundError:
        return kind()


@lru_cache(maxsize=3)
def _table(path: Path) -> Table:
    return _decoded(path, Table)


def _decoded(path: Path, kind: type[_Stored]) -> _Stored:
    try:
        return msgpack.decode(path.read_bytes(), type=kind)
    except DecodeError as error:
        raise Problem(
            "CHANGES_DAMAGED",
            f"{path} cannot be read: {error}.",
            f"Save what you need from {path.parent}, then delete it.",
        ) from error

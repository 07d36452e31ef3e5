"""A snapshot: the content of a folder's files at one moment."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec import field as stored_field

from routedeck.core.changes.files.scan import Listing, StatKey
from routedeck.core.changes.git.object_store import FileVersion, unstored_from_key
from routedeck.core.changes.snapshots.coverage import Coverage


class Context(Struct, kw_only=True):
    """A snapshot's metadata."""

    coverage: Coverage
    unsettled: set[bytes] = set()
    """Files so recent when read that their next change may not show in their stat."""
    earlier_rules: dict[bytes, FileVersion | None] = {}
    """The earlier version of each `.gitignore` that has changed in this turn."""
    alternates: list[bytes] = stored_field(default_factory=list, name="lenders")
    """The user's object stores, which hold the content of the files that were not read."""
    indexes: Listing = {}
    """The stat of each git index when it was last known to refer to that content."""
    head: str = ""


@dataclass
class Snapshot:
    keys: Listing = field(default_factory=dict)
    oids: dict[bytes, str] = field(default_factory=dict)
    """Only for files whose content is stored."""
    context: Context = field(default_factory=lambda: Context(coverage=Coverage()))
    base: str = ""
    """The stored table that it is saved as a difference from."""
    changed: set[bytes] = field(default_factory=set)
    """The names that differ from that table."""

    @property
    def coverage(self) -> Coverage:
        return self.context.coverage

    def entry(self, name: bytes) -> FileVersion | None:
        if (key := self.keys.get(name)) is None:
            return None
        oid = self.oids.get(name)
        return FileVersion(key[0], oid) if oid else unstored_from_key(key)

    def put(self, name: bytes, key: StatKey, oid: str) -> None:
        self.keys[name] = key
        if oid:
            self.oids[name] = oid
        else:
            self.oids.pop(name, None)
        self.changed.add(name)

    def drop(self, names: Iterable[bytes]) -> None:
        for name in names:
            if self.keys.pop(name, None):
                self.oids.pop(name, None)
                self.changed.add(name)

"""A snapshot: the content of a folder's files at one moment."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from routedeck.core.changes.files.scan import Listing, StatKey
from routedeck.core.changes.git.object_store import FileVersion, unkept_as
from routedeck.core.changes.snapshots.coverage import Coverage


class Context(Struct, kw_only=True):
    """What a snapshot knows beside its files."""

    coverage: Coverage
    unsettled: set[bytes] = set()
    """Files that were so fresh when read that their stat may not show their next change."""
    earlier_rules: dict[bytes, FileVersion | None] = {}
    """Each `.gitignore` that has changed in this turn, as it was before."""
    lenders: list[bytes] = []
    """The user's object stores. They hold the content of the files that were not read."""
    indexes: Listing = {}
    """The stat of each git index when the borrowed content was last known to be in it."""
    head: str = ""


@dataclass
class Snapshot:
    keys: Listing = field(default_factory=dict)
    oids: dict[bytes, str] = field(default_factory=dict)
    """For the files whose content is kept."""
    context: Context = field(default_factory=lambda: Context(coverage=Coverage()))
    base: str = ""
    """The stored table of files that it is saved as a difference from."""
    changed: set[bytes] = field(default_factory=set)
    """The names in which it differs from that table."""

    @property
    def coverage(self) -> Coverage:
        return self.context.coverage

    def entry(self, name: bytes) -> FileVersion | None:
        if (key := self.keys.get(name)) is None:
            return None
        oid = self.oids.get(name)
        return FileVersion(key[0], oid) if oid else unkept_as(key)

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

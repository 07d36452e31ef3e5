"""Takes the ids of unchanged files from the user's git index, to avoid reading them."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from routedeck.core.changes.files.scan import Listing, stat_key
from routedeck.core.changes.git.command import at, joined
from routedeck.core.changes.git.object_store import ObjectStore
from routedeck.core.changes.git.repository import GITLINK, Repository
from routedeck.core.changes.snapshots.snapshot import Snapshot

_STAGED_ID = re.compile(r"\0\d{6} (\w+) ")


class IndexObjects:
    """The object stores and indexes of a folder's repositories."""

    def __init__(
        self, root: Path, env: Mapping[str, str], inner: Iterable[bytes], objects: ObjectStore
    ) -> None:
        self._objects = objects
        self.top = Repository(root, env)
        members = [self.top, *(Repository(at(root, name), env, name + b"/") for name in inner)]
        self._members = [member for member in members if member.hash_name == objects.hash_name]
        self._stores = {member: member.path("objects") for member in self._members}
        self._indexes = {member: member.path("index") for member in self._members}
        self.folders = [bytes(store) for store in self._stores.values()]
        self.indexes: Listing = {
            bytes(index): stat_key(index.stat())
            for index in self._indexes.values()
            if index.exists()
        }

    def unindexed(self, snapshot: Snapshot) -> list[bytes]:
        """The files whose content is neither stored nor in an index, so that git may prune it."""
        if snapshot.context.indexes == self.indexes or not snapshot.oids:
            return []
        oids = set(snapshot.oids.values())
        for member in self._members:
            staged = os.fsdecode(b"\0" + member.git.run("ls-files", "-z", "--stage"))
            oids.difference_update(_STAGED_ID.findall(staged))
        oids -= self._objects.sizes(oids).keys()
        return [name for name, oid in snapshot.oids.items() if oid in oids] if oids else []

    def ids_of(self, files: Listing) -> dict[bytes, str]:
        """The blob ids of those files that git stores byte for byte."""
        ids = {}
        for member in self._members:
            if not (index := self.indexes.get(bytes(self._indexes[member]))):
                continue
            rows = [
                row
                for row in member.index
                if row.mode != GITLINK
                and row.seen[1] < index[2]
                and files.get(member.prefix + row.name, ())[1:] == row.seen
            ]
            sizes = self._objects.sizes((row.oid.decode() for row in rows), [self._stores[member]])
            converted = _converted(member, (row.name for row in rows))
            for row in rows:
                # Use a blob only if git stored the file unconverted. Line endings show in the size.
                if sizes.get(oid := row.oid.decode()) == row.seen[0] and row.name not in converted:
                    ids[member.prefix + row.name] = oid
        return ids


def _converted(repository: Repository, names: Iterable[bytes]) -> set[bytes]:
    fields = repository.git.names("check-attr", "-z", "--stdin", "--all", feed=joined(names))
    return {
        name
        for name, attribute, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
        if attribute in (b"filter", b"ident", b"working-tree-encoding") and value != b"unset"
    }

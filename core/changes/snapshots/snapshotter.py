"""Updates a snapshot from its folder, reading only the files whose stat has changed."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from routedeck.core.changes.files.caches import is_cache_file
from routedeck.core.changes.files.scan import (
    Listing,
    Tree,
    differing,
    settled_before,
    stat_key,
    statuses,
)
from routedeck.core.changes.git.ignore_rules import RULES_FILE
from routedeck.core.changes.git.object_store import ObjectStore
from routedeck.core.changes.snapshots.coverage import Coverage, Finder
from routedeck.core.changes.snapshots.edits import FileEdit, TurnEdits
from routedeck.core.changes.snapshots.index_objects import IndexObjects
from routedeck.core.changes.snapshots.read_files import read
from routedeck.core.changes.snapshots.snapshot import Context, Snapshot

MAX_IGNORED_FILE = 2**20
MAX_IGNORED_READ = 32 * 2**20
# Below both limits, reading the files is faster than asking git about them.
_FEW_FILES, _FEW_BYTES = 200, 2**20


@dataclass
class Snapshotter:
    """Each method updates the snapshot that it is given, in place."""

    finder: Finder
    objects: ObjectStore
    budget: int

    def restart_from_disk(self, snapshot: Snapshot, counted: set[bytes]) -> tuple[Tree, bool]:
        """Recomputes the coverage under the current ignore rules, and updates the snapshot.

        Returns the scan, and whether any file that is not ignored has changed.
        """
        tree, coverage = self.finder.survey()
        coverage.counted = counted
        coverage.ignored -= counted
        return tree, self.restart(snapshot, tree, coverage)

    def restart(self, snapshot: Snapshot, tree: Tree, coverage: Coverage) -> bool:
        """Like `restart_from_disk`, with a scan that was just made."""
        files = self._with_counted(tree.files, coverage.counted)
        alternates = IndexObjects(
            self.finder.root, self.finder.env, coverage.repositories, self.objects
        )
        earlier = snapshot.context
        names = differing(snapshot.keys, files) | earlier.unsettled
        names.update(alternates.unindexed(snapshot), earlier.coverage.ignored - coverage.ignored)
        before = {name: snapshot.entry(name) for name in names}
        snapshot.context = Context(
            coverage=coverage,
            alternates=alternates.folders,
            indexes=alternates.indexes,
            head=alternates.top.head,
        )

        unread = {name: files[name] for name in names - coverage.ignored if name in files}
        if len(unread) > _FEW_FILES or sum(key[1] for key in unread.values()) > _FEW_BYTES:
            settled = settled_before()
            for name, oid in alternates.ids_of(unread).items():
                snapshot.put(name, files[name], oid)
                names.remove(name)
                if files[name][2] >= settled:
                    snapshot.context.unsettled.add(name)
        self._read(snapshot, names, files)
        ignored = coverage.ignored | earlier.coverage.ignored
        return any(snapshot.entry(n) != was for n, was in before.items() if n not in ignored)

    def refresh_all(self, snapshot: Snapshot) -> TurnEdits:
        """Updates all covered files. Returns their edits since the last update."""
        files = self._present(snapshot)
        names = differing(snapshot.keys, files) | snapshot.context.unsettled
        self._note_rules(snapshot, names)
        coverage = snapshot.coverage
        new = {name for name in names if name not in snapshot.keys} - coverage.counted
        coverage.ignored |= self.ignored_of(snapshot, new)
        return self._edits(snapshot, names, files)

    def refresh_files(self, snapshot: Snapshot, names: Collection[bytes]) -> TurnEdits:
        """Updates only these files. Returns their edits since the last update."""
        self._note_rules(snapshot, names)
        return self._edits(snapshot, names, self._with_counted({}, names))

    def has_drifted(self, snapshot: Snapshot) -> bool:
        """Whether the stat of a file that is not ignored has changed. Reads no content."""
        names = differing(snapshot.keys, self._present(snapshot)) - snapshot.coverage.ignored
        return bool(names - self.ignored_of(snapshot, names - snapshot.keys.keys()))

    def ignored_of(self, snapshot: Snapshot, names: Collection[bytes]) -> set[bytes]:
        """The names that are ignored under the rules from before the turn."""
        if not names:
            return set()
        earlier, alternates = snapshot.context.earlier_rules, alternates_of(snapshot)
        rules = {
            name: self.objects.content(entry.oid, alternates) if entry and entry.oid else b""
            for name, entry in earlier.items()
        }
        return self.finder.ignored_of(snapshot.coverage, names, rules)

    def _present(self, snapshot: Snapshot) -> Listing:
        """The current stat of the covered files. Reads no content."""
        files = self.finder.rescan(snapshot.coverage, snapshot.keys)
        return self._with_counted(files, snapshot.coverage.counted)

    def _note_rules(self, snapshot: Snapshot, names: Collection[bytes]) -> None:
        for name in names:
            if name.rpartition(b"/")[2] == RULES_FILE:
                snapshot.context.earlier_rules.setdefault(name, snapshot.entry(name))

    def _with_counted(self, files: Listing, counted: Collection[bytes]) -> Listing:
        found = statuses(self.finder.root, (name for name in counted if name not in files))
        more = {name: stat_key(status) for name, status in found}
        return files | more if more else files

    def _edits(self, snapshot: Snapshot, names: Collection[bytes], files: Listing) -> TurnEdits:
        before = {name: (snapshot.entry(name), snapshot.keys.get(name)) for name in names}
        self._read(snapshot, names, files)
        edits = {}
        for name, (was, key) in before.items():
            now = snapshot.entry(name)
            # A file that is read for the first time gets a new entry, although it has not changed.
            only_read = was and not was.oid and key == snapshot.keys.get(name)
            if now != was and not only_read:
                edits[name] = FileEdit(was, now)
        return edits

    def _read(self, snapshot: Snapshot, names: Collection[bytes], files: Listing) -> None:
        ignored, unsettled = snapshot.coverage.ignored, snapshot.context.unsettled
        settled = settled_before()
        found = dict(statuses(self.finder.root, (name for name in names if name in files)))
        own = {name: status for name, status in found.items() if name not in ignored}
        small = {n: s for n, s in found.items() if n in ignored and not is_cache_file(n)}
        entries = read(self.finder.root, own, self.objects, self.budget)
        entries |= read(self.finder.root, small, self.objects, MAX_IGNORED_READ, MAX_IGNORED_FILE)
        snapshot.drop(name for name in names if name not in found)
        unsettled.difference_update(names)
        for name, status in found.items():
            oid = entries[name].oid if name in entries else ""
            snapshot.put(name, stat_key(status), oid)
            if oid and status.st_mtime_ns >= settled:
                unsettled.add(name)


def alternates_of(snapshot: Snapshot) -> list[Path]:
    return [Path(os.fsdecode(alternate)) for alternate in snapshot.context.alternates]

"""Reads the snapshots that routedeck 0.3.0 left in a run's folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, field

from routedeck.core.changes.files.scan import stat_key, statuses
from routedeck.core.changes.git.object_store import FileVersion, InMemoryObjectStore, ObjectStore
from routedeck.core.changes.snapshots.edits import TurnEdits
from routedeck.core.changes.snapshots.read_files import read
from routedeck.core.changes.snapshots.shared_store import load
from routedeck.core.changes.snapshots.snapshot import Snapshot


class _Format1(Struct):
    files: dict[bytes, FileVersion] = {}
    seen: dict[bytes, tuple[int, int, int]] = {}
    ignored: set[bytes] = set()
    alternates: list[bytes] = field(default_factory=list, name="lenders")


def old_snapshot(
    folder: Path, root: Path, turns: Sequence[TurnEdits], objects: ObjectStore
) -> Snapshot:
    """The last snapshot of the user's files that a run in `root` took."""
    last = load(folder / "snapshot", _Format1)
    snapshot = _converted(last.files, last, root, turns, objects)
    # 0.3.0 stored only the names of ignored files, so changes to them cannot be detected.
    ignored = last.ignored - last.files.keys()
    for name, status in statuses(root, ignored):
        snapshot.put(name, stat_key(status), "")
        snapshot.coverage.ignored.add(name)
    snapshot.coverage.skipped = ignored - snapshot.coverage.ignored
    return snapshot


def old_worktree_snapshot(
    folder: Path, turns: Sequence[TurnEdits], objects: ObjectStore
) -> Snapshot:
    """The worktree's snapshot as of its last turn, so that manual edits show as changes."""
    files: dict[bytes, FileVersion | None] = dict(load(folder / "start", _Format1).files)
    for turn in turns:
        files |= {name: edit.after for name, edit in turn.items() if files.get(name) == edit.before}
    last = load(folder / "snapshot", _Format1)
    return _converted(files, last, folder / "worktree", turns, objects)


def _converted(
    files: Mapping[bytes, FileVersion | None],
    last: _Format1,
    root: Path,
    turns: Sequence[TurnEdits],
    objects: ObjectStore,
) -> Snapshot:
    snapshot, without_stat = Snapshot(), {}
    snapshot.context.alternates = last.alternates
    snapshot.coverage.counted = {name for turn in turns for name in turn}
    for name, entry in files.items():
        if entry and entry == last.files.get(name) and name in last.seen:
            snapshot.put(name, (entry.mode, *last.seen[name]), entry.oid)
        elif entry:
            size, _, mtime = (entry.trace if ":" in entry.trace else "0:0").partition(":")
            snapshot.put(name, (entry.mode, int(size), int(mtime), 0), entry.oid)
            without_stat[name] = entry
    # 0.3.0 stored no stat for a recent file. Use the current one if the content is unchanged.
    found = dict(statuses(root, without_stat))
    for name, entry in read(root, found, InMemoryObjectStore(objects)).items():
        if entry == without_stat[name]:
            snapshot.put(name, stat_key(found[name]), entry.oid)
            snapshot.context.unsettled.add(name)
    return snapshot

"""Reads the snapshots that routedeck 0.3.0 left in a run's folder."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from routedeck.core.changes.edits import Turn
from routedeck.core.changes.objects import Entry
from routedeck.core.changes.shared_store import load
from routedeck.core.changes.snapshots import Snapshot


class _Format1(Struct):
    files: dict[bytes, Entry] = {}
    seen: dict[bytes, tuple[int, int, int]] = {}
    ignored: set[bytes] = set()
    lenders: list[bytes] = []


def snapshot_of_format_1(folder: Path, worktree_turns: Sequence[Turn] | None) -> Snapshot:
    """For a worktree, the files as its turns left them, so that edits by hand show as changes."""
    last = load(folder / "snapshot", _Format1)
    snapshot = Snapshot()
    snapshot.context.lenders = last.lenders
    files: dict[bytes, Entry | None] = dict(last.files)
    if worktree_turns is None:
        snapshot.coverage.skipped = last.ignored
    else:
        files = dict(load(folder / "start", _Format1).files)
        for turn in worktree_turns:
            files |= {
                name: edit.after for name, edit in turn.items() if files.get(name) == edit.before
            }
    for name, entry in files.items():
        if entry and entry == last.files.get(name) and name in last.seen:
            snapshot.put(name, (entry.mode, *last.seen[name]), entry.oid)
        elif entry:
            size, _, mtime = (entry.trace if ":" in entry.trace else "0:0").partition(":")
            snapshot.put(name, (entry.mode, int(size), int(mtime), 0), entry.oid)
    return snapshot

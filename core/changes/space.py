"""Measures what a run's changes take on the disk, and removes what is kept for undo."""

import os
from contextlib import suppress
from pathlib import Path

from routedeck.core.changes.files.mirror import remove
from routedeck.core.changes.snapshots.shared_store import SHARED_FOLDER
from routedeck.core.changes.snapshots.state import StateStore, TrackerState, checkout_folder

_BLOCK = 512


def disk_usage(*paths: Path) -> int:
    """The bytes that these files and folders take. Follows no link."""
    total, pending = 0, list(map(str, paths))
    while pending:
        with suppress(OSError):
            total += os.lstat(path := pending.pop()).st_blocks * _BLOCK
            if not os.path.islink(path):
                with os.scandir(path) as entries:
                    for entry in entries:
                        if entry.is_dir(follow_symlinks=False):
                            pending.append(entry.path)
                        else:
                            total += entry.stat(follow_symlinks=False).st_blocks * _BLOCK
    return total


def work_folders(changes: Path) -> dict[str, list[Path]]:
    """By the id of each thread that has any, its own folder and that of its checkout."""
    found = {path for path in changes.iterdir() if path.name != SHARED_FOLDER}
    own = found - set(map(checkout_folder, found))
    return {path.name: [path, checkout_folder(path)] for path in sorted(own)}


def spare_folders(changes: Path) -> list[Path]:
    return list(changes.glob(f"{SHARED_FOLDER}/*/spares"))


def holds_only_copies(folder: Path) -> bool:
    """Whether it has ignored files that were set aside, or commits made in its worktree."""
    return (folder / "kept").exists() or (folder / "commits").exists()


def drop_snapshots(folder: Path) -> None:
    """Leaves only what shows whether a verdict is stale. `prune_all` then frees the content."""
    with StateStore.locked(folder, None) as store:
        was = store.state
        store.state = TrackerState(
            root=was.root, isolated=was.isolated, merged=was.merged, fate=was.fate
        )
        store.save()
        for path in folder.iterdir():
            if path.is_dir():
                remove(path)
            elif path.name not in ("state", "lock"):
                path.unlink()

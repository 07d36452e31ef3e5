"""Measures the disk space of a run's changes, and removes what is kept for undo."""

import os
from contextlib import suppress
from pathlib import Path

from routedeck.core.changes.files.mirror import remove
from routedeck.core.changes.snapshots.shared_store import SHARED_FOLDER
from routedeck.core.changes.snapshots.state import (
    JUDGING_SUFFIX,
    LANDING_SUFFIX,
    StateStore,
    TrackerState,
    checkout_folder,
)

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
    """Each thread's folder and its checkout's folder, by thread id."""
    found = {path for path in changes.iterdir() if path.name != SHARED_FOLDER}
    found = {path for path in found if not path.name.endswith((LANDING_SUFFIX, JUDGING_SUFFIX))}
    own = found - set(map(checkout_folder, found))
    return {path.name: [path, checkout_folder(path)] for path in sorted(own)}


def spare_folders(changes: Path) -> list[Path]:
    return list(changes.glob(f"{SHARED_FOLDER}/*/spares"))


def has_unique_files(folder: Path) -> bool:
    """Whether it holds the only copy of something: kept ignored files, or worktree commits."""
    return (folder / "kept").exists() or (folder / "commits").exists()


def drop_snapshots(folder: Path) -> None:
    """Keeps only what detects a stale verdict. `prune_all` then frees the content."""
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

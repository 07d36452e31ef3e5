"""Copies a folder, and later copies only what changed on either side."""

import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from routedeck.core.changes.files.scan import (
    Enter,
    Listing,
    StatKey,
    Tree,
    differing,
    everywhere,
    scan,
    settled_before,
    stat_key,
)

_THREADS = min(4, os.cpu_count() or 1)
_BATCH = 256
_CHUNK = 2**20


class Manifest(Struct):
    """The stat of each file on both sides when it was copied."""

    source: Listing = {}
    target: Listing = {}
    folders: Listing = {}
    """The target's folders."""


def drop_changes(target: Path, manifest: Manifest, present: Tree | None = None) -> None:
    """Removes the files that were added or changed in the copy. `present` is a scan of it."""
    present = present or scan_all(target)
    for name in differing(manifest.target, present.files):
        if name in present.files:
            os.unlink(_at(target, name))
        manifest.source.pop(name, None)
        manifest.target.pop(name, None)
    for folder in sorted(present.folders.keys() - manifest.folders.keys() - {b""}, reverse=True):
        remove(Path(os.fsdecode(_at(target, folder))))
    manifest.folders = _folder_keys(target, manifest.folders.keys() & present.folders.keys())


def is_untouched(target: Path, manifest: Manifest) -> bool:
    """Whether no name was added to the copy or removed from it. Much faster than a scan."""
    now = _folder_keys(target, set(manifest.folders))
    # Renaming the copy changes the ctime of its top folder.
    same = (now.get(name, ())[:3] == key[:3] for name, key in manifest.folders.items())
    return bool(now) and all(same)


def update(source: Path, target: Path, wanted: Tree, manifest: Manifest) -> None:
    """Updates a copy that still matches its manifest."""
    stale = differing(manifest.source, wanted.files)
    if not stale and manifest.folders.keys() == wanted.folders.keys():
        return
    for name in stale & manifest.target.keys():
        os.unlink(_at(target, name))
        del manifest.source[name], manifest.target[name]
    for folder in sorted(manifest.folders.keys() - wanted.folders.keys(), reverse=True):
        remove(Path(os.fsdecode(_at(target, folder))))
    for folder in sorted(wanted.folders.keys() - manifest.folders.keys()):
        mode = stat.S_IMODE(wanted.folders[folder][0]) | stat.S_IRWXU
        os.makedirs(_at(target, folder), mode, exist_ok=True)

    names = [name for name in wanted.files if name in stale] if stale else []
    theirs, ours, settled = bytes(source) + b"/", bytes(target) + b"/", settled_before()

    def copy_batch(start: int) -> None:
        for name in names[start : start + _BATCH]:
            key = wanted.files[name]
            with suppress(FileNotFoundError, PermissionError):
                manifest.target[name] = _copy(theirs + name, ours + name, key)
                # A recent file may change without a new stat, so give it a key that never matches.
                manifest.source[name] = key if key[2] < settled else (0, 0, 0, 0)

    with ThreadPoolExecutor(_THREADS) as threads:
        list(threads.map(copy_batch, range(0, len(names), _BATCH)))
    manifest.folders = _folder_keys(target, set(wanted.folders))


def scan_all(folder: Path, enter: Enter = everywhere) -> Tree:
    """Scans one of our folders, after unlocking any subfolder that a build left unwritable."""
    tree = scan(folder, enter)
    locked = [name for name, key in tree.folders.items() if ~key[0] & stat.S_IRWXU]
    for name in locked:
        os.chmod(_at(folder, name), stat.S_IRWXU)
    return scan_all(folder) if locked else tree


def remove(folder: Path) -> None:
    if not folder.exists():
        return
    # Build tools leave read-only folders, which cannot be emptied.
    for parent, folders, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in folders):
            if not inner.is_symlink():
                inner.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)


def _copy(source: bytes, target: bytes, key: StatKey) -> StatKey:
    """Copies content, mode and mtime, in a third of the system calls of `shutil.copy2`."""
    mode, size, mtime, _ = key
    if stat.S_ISLNK(mode):
        os.symlink(os.readlink(source), target)
        os.utime(target, ns=(mtime, mtime), follow_symlinks=False)
        return stat_key(os.lstat(target))
    reader = os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        writer = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            if size > _CHUNK:
                shutil.copyfile(source, target)
            else:
                content = os.read(reader, size)
                while content:
                    content = content[os.write(writer, content) :]
            os.fchmod(writer, stat.S_IMODE(mode))
            os.utime(writer, ns=(mtime, mtime))
            return stat_key(os.fstat(writer))
        finally:
            os.close(writer)
    finally:
        os.close(reader)


def _folder_keys(root: Path, folders: set[bytes]) -> Listing:
    keys, base = {}, bytes(root) + b"/"
    for folder in folders:
        with suppress(OSError):
            keys[folder] = stat_key(os.lstat(base + folder))
    return keys


def _at(root: Path, name: bytes) -> bytes:
    return bytes(root) + b"/" + name

"""Lists a folder's files with their stat, which shows what changed without reading them."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

StatKey = tuple[int, int, int, int]
"""A file's mode, size, mtime and ctime. If they are unchanged, so is its content."""
Listing = dict[bytes, StatKey]
"""By path, relative to the root."""
Enter = Callable[[bytes, list[bytes]], bool]
"""Takes a folder's path and the names in it, and returns whether to scan it."""

# Timestamps are coarse: a file this recent can change again without a change in its stat.
_SETTLING_NS = 2 * 10**9
_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_UNREACHABLE = (FileNotFoundError, NotADirectoryError, PermissionError)


class Tree(NamedTuple):
    files: Listing
    """Regular files and links."""
    folders: Listing


def stat_key(status: os.stat_result) -> StatKey:
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def settled_before() -> int:
    """The mtime before which a file's next change is sure to show in its stat key."""
    return time.time_ns() - _SETTLING_NS


def everywhere(_folder: bytes, _names: list[bytes]) -> bool:
    return True


def scan(root: os.PathLike[str], enter: Enter = everywhere, start: bytes = b"") -> Tree:
    """Lists everything below `start` except `.git`. Follows no link, and skips the unreadable."""
    files: Listing = {}
    folders: Listing = {}
    base, pending = os.fsencode(root) + b"/", [start]
    # This loop runs for every file of a repository, several times in each turn.
    lstat, kind_of = os.lstat, stat.S_IFMT
    while pending:
        folder = pending.pop()
        try:
            names = os.listdir(base + folder)
            descriptor = os.open(base + folder, _OPEN_FOLDER)
        except OSError:
            continue
        try:
            if not enter(folder, names):
                continue
            folders[folder] = stat_key(os.fstat(descriptor))
            prefix = folder and folder + b"/"
            for name in names:
                if name == b".git":
                    continue
                try:
                    found = lstat(name, dir_fd=descriptor)
                except _UNREACHABLE:
                    continue
                kind = kind_of(mode := found.st_mode)
                if kind == stat.S_IFDIR:
                    pending.append(prefix + name)
                elif kind in (stat.S_IFREG, stat.S_IFLNK):
                    files[prefix + name] = mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        finally:
            os.close(descriptor)
    return Tree(files, folders)


def differing(before: Listing, after: Listing) -> set[bytes]:
    """The names that were added, changed or removed."""
    if before == after:
        return set()  # Three times as fast as the general case.
    known = before.get
    names = {name for name, key in after.items() if known(name) != key}
    if len(after) - sum(name not in before for name in names) < len(before):
        names |= before.keys() - after.keys()
    return names


def statuses(
    root: os.PathLike[str], names: Iterable[bytes]
) -> Iterator[tuple[bytes, os.stat_result]]:
    """The stat of each name that is a file or a link, and is not reached through a link."""
    base = os.fsencode(root) + b"/"
    real = {b"": True}

    def is_real(folder: bytes) -> bool:
        if folder not in real:
            above = folder.rpartition(b"/")[0]
            real[folder] = is_real(above) and stat.S_ISDIR(os.lstat(base + folder).st_mode)
        return real[folder]

    for name in names:
        try:
            if not is_real(name.rpartition(b"/")[0]):
                continue
            status = os.lstat(base + name)
        except _UNREACHABLE:
            continue
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield name, status

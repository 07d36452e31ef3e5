"""Opens the harness's files: always read-only, with a size limit, and without blocking."""

import os
from hashlib import blake2b
from stat import S_ISREG

from routedeck.bridges.harness.io.errors import Unreadable

Stamp = tuple[int, int, int, int]
"""Inode, size, mtime and ctime. Inode and ctime reveal a swap that keeps size and mtime."""

HALF_WRITTEN_FOR_MS = 3_000


def stamp_at(path: str, folder: int | None = None) -> Stamp | None:
    try:
        return _stamp_of(os.stat(path, dir_fd=folder))
    except (OSError, ValueError):
        return None


def _stamp_of(found: os.stat_result) -> Stamp:
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def open_regular(path: str) -> tuple[int, Stamp]:
    """Opens a regular file. Raises FileNotFoundError if it is missing, or else Unreadable."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise Unreadable("NOT_READABLE") from error
    found = os.fstat(descriptor)
    if not S_ISREG(found.st_mode):
        os.close(descriptor)
        raise Unreadable("NOT_READABLE")
    return descriptor, _stamp_of(found)


def read_at(descriptor: int, size: int, offset: int) -> bytes:
    try:
        return os.pread(descriptor, size, offset)
    except OSError as error:
        raise Unreadable("NOT_READABLE") from error


def read_whole(path: str, largest: int) -> tuple[bytes, Stamp]:
    descriptor, stamp = open_regular(path)
    try:
        if stamp[1] > largest:
            raise Unreadable("TOO_LARGE")
        return read_at(descriptor, stamp[1], 0), stamp
    finally:
        os.close(descriptor)


def half_written_until(stamp: Stamp | None, now: int) -> int:
    """The time after which a truncated file counts as damaged instead of half-written."""
    return min(now, stamp[2] // 1_000_000 if stamp else now) + HALF_WRITTEN_FOR_MS


def key_for(address: str) -> str:
    """A row's key, from its path. Ids are not unique across owners and homes."""
    return "harness:" + blake2b(address.encode(errors="surrogatepass"), digest_size=8).hexdigest()

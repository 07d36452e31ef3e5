"""The only way in which the harness's files are opened: read-only, bounded and never blocking."""

import os
import re
from hashlib import blake2b
from stat import S_ISREG
from typing import Annotated, TypeVar

from msgspec import DecodeError, Meta, ValidationError
from msgspec.json import Decoder

T = TypeVar("T")
Time = Annotated[int, Meta(ge=0, lt=10**13)]
Count = Annotated[int, Meta(ge=0, lt=2**53)]
Stamp = tuple[int, int, int, int]
"""Inode, size, mtime and ctime. The first and last show a swap that keeps the other two."""

HALF_WRITTEN_FOR_MS = 3_000
FAULTS = {
    "INCOMPLETE": "The file ends early, and is no longer being written.",
    "BAD_CHECKSUM": "The checksum does not match the content.",
    "MALFORMED": "The content is not in the form that the harness writes.",
    "MISPLACED": "The record names another owner, folder or revision than the one it lies in.",
    "NEWER_FORMAT": "The record is in a format newer than this routedeck reads.",
    "TOO_LARGE": "The content is larger than any that the harness writes.",
    "NOT_READABLE": "It is not a regular file that this user may read.",
}
_ESCAPE = re.compile(
    rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
)


class Unreadable(Exception):
    def __init__(self, fault: str) -> None:
        super().__init__(FAULTS[fault])
        self.fault = fault


def stamp_at(path: str, folder: int | None = None) -> Stamp | None:
    try:
        found = os.stat(path, dir_fd=folder)
    except (OSError, ValueError):
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def open_regular(path: str) -> tuple[int, Stamp]:
    """Raises FileNotFoundError if it is gone, and Unreadable for anything else."""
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
    return descriptor, (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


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


def decode(decoder: "Decoder[T]", raw: bytes) -> T:
    """JavaScript writes lone surrogates as escapes, which a strict parser refuses."""
    try:
        try:
            return decoder.decode(raw)
        except ValidationError:
            raise
        except DecodeError:
            return decoder.decode(_ESCAPE.sub(lambda m: rb"\ufffd" if m[1] else m[0], raw))
    except (ValueError, RecursionError) as error:
        raise Unreadable("INCOMPLETE" if "truncated" in str(error) else "MALFORMED") from error


def patience_ends(stamp: Stamp | None, now: int) -> int:
    """When a file that ends early stops counting as half-written."""
    return min(now, stamp[2] // 1_000_000 if stamp else now) + HALF_WRITTEN_FOR_MS


def key_for(address: str) -> str:
    """A row's key. Ids repeat across owners and homes; paths do not."""
    return "harness:" + blake2b(address.encode(errors="surrogatepass"), digest_size=8).hexdigest()

"""Digests of files, to detect that they have changed since a verdict."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from routedeck.core.changes.files.scan import StatKey, settled_before, stat_key
from routedeck.core.changes.git.object_store import FILE_LIMIT, FileVersion, unstored
from routedeck.core.changes.snapshots.read_files import link_target


def stamp(paths: Iterable[str | Path], copies: Sequence[Path] = ()) -> dict[str, str]:
    """Each file's digest, by path. If `copies` is given, those files are read instead.

    The result is valid JSON: a name that is not UTF-8 is appended to its digest in hex.
    """
    digests, files = {}, list(map(Path, paths))
    for path, read in zip(files, copies or files, strict=True):
        exact = "" if _shown(path) == str(path) else f" {bytes(path).hex()}"
        digests[_shown(path)] = file_digest(read) + exact
    return digests


def changed_since(stamp: Mapping[str, str]) -> list[str]:
    return differing(stamped(stamp))


def stamped(stamp: Mapping[str, str]) -> Iterator[tuple[Path, str]]:
    for shown, value in stamp.items():
        digest, _, exact = value.partition(" ")
        yield Path(os.fsdecode(bytes.fromhex(exact)) or shown), digest


def differing(digests: Iterable[tuple[Path, str]]) -> list[str]:
    return [_shown(path) for path, digest in digests if file_digest(path) != digest]


def file_digest(path: Path) -> str:
    try:
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            return "link:" + hashlib.sha256(link_target(path)).hexdigest()
        if not stat.S_ISREG(status.st_mode):
            return "absent"
        if status.st_size > FILE_LIMIT:
            return "large:" + unstored(status).trace
        digest = _digest if status.st_mtime_ns < settled_before() else _digest.__wrapped__
        return f"{FileVersion(status.st_mode).git_mode.decode()}:{digest(path, stat_key(status))}"
    except (FileNotFoundError, NotADirectoryError):
        return "absent"
    except OSError:
        return "unreadable"


@lru_cache(maxsize=8192)
def _digest(path: Path, _version: StatKey) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _shown(path: Path) -> str:
    return bytes(path).decode(errors="backslashreplace")

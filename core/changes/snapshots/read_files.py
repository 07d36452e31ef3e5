"""Reads files into the object store."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path

from routedeck.core.changes.git.command import at
from routedeck.core.changes.git.object_store import FILE_LIMIT, FileVersion, ObjectStore, unstored

READ_LIMIT = 512 * 2**20
"""The most bytes that one snapshot reads, smallest files first."""


def link_target(path: Path) -> bytes:
    return os.readlink(bytes(path))


def read(
    root: Path,
    found: Mapping[bytes, os.stat_result],
    objects: ObjectStore,
    budget: float = READ_LIMIT,
    largest: int = FILE_LIMIT,
) -> dict[bytes, FileVersion]:
    entries: dict[bytes, FileVersion] = {}
    if not found:
        return entries
    with objects.adding() as add:
        for name, status in sorted(found.items(), key=lambda item: item[1].st_size):
            budget -= status.st_size
            fits = status.st_size <= largest and budget >= 0
            content = _content(at(root, name), status) if fits else None
            entries[name] = (
                unstored(status) if content is None else FileVersion(status.st_mode, add(content))
            )
    return entries


def _content(path: Path, status: os.stat_result) -> bytes | None:
    try:
        if stat.S_ISLNK(status.st_mode):
            return link_target(path)
        with path.open("rb") as file:
            content = file.read(status.st_size + 1)
    except OSError:
        return None
    return content if len(content) == status.st_size else None

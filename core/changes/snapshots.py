"""The state of a folder's files at one moment."""

import os
import stat
import time
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from routedeck.core.changes.git import at, joined
from routedeck.core.changes.listing import GITLINK, Repository, Seen, parents
from routedeck.core.changes.objects import FILE_LIMIT, Entry, Objects, unkept

READ_LIMIT = 512 * 2**20
"""What one snapshot reads at most, smallest files first."""
HELD_LIMIT = 64 * 2**20
"""The same for one that has to stay in memory."""
# File systems keep time coarsely: a file this fresh can change again with no sign in its stat.
_SETTLING_NS = 2 * 10**9


class Snapshot(Struct, kw_only=True):
    files: dict[bytes, Entry] = {}
    seen: dict[bytes, Seen] = {}
    """For the files that need no reading while this holds."""
    ignored: set[bytes] = set()
    lenders: list[bytes] = []
    """The object stores that hold the content of the files that were not read."""


def seen(status: os.stat_result) -> Seen:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def settled(status: os.stat_result) -> bool:
    return status.st_mtime_ns < time.time_ns() - _SETTLING_NS


def link_target(path: Path) -> bytes:
    return os.readlink(bytes(path))  # noqa: PTH115 (a Path would tidy the text)


def statuses(root: Path, names: Iterable[bytes]) -> Iterator[tuple[bytes, os.stat_result]]:
    """Of those that are files or links, and are not reached through a link."""
    base = bytes(root) + b"/"
    real = {b"": True}

    def is_real(folder: bytes) -> bool:
        if folder not in real:
            above = folder.rpartition(b"/")[0]
            real[folder] = is_real(above) and not at(root, folder).is_symlink()
        return real[folder]

    for name in names:
        try:
            if not is_real(name.rpartition(b"/")[0]):
                continue
            status = os.lstat(base + name)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield name, status


def read(
    root: Path, found: Mapping[bytes, os.stat_result], objects: Objects, budget: float = READ_LIMIT
) -> dict[bytes, Entry]:
    entries = {}
    with objects.adding() as add:
        for name, status in sorted(found.items(), key=lambda item: item[1].st_size):
            budget -= status.st_size
            fits = status.st_size <= FILE_LIMIT and budget >= 0
            content = _content(at(root, name), status) if fits else None
            entries[name] = (
                unkept(status) if content is None else Entry(status.st_mode, add(content))
            )
    return entries


def take(
    top: Repository,
    objects: Objects,
    earlier: Snapshot,
    also: Iterable[bytes] = (),
    without: Container[bytes] = (),
    budget: int = READ_LIMIT,
) -> Snapshot:
    """Looks at what git lists and at `also`. New names in or below `without` are left out."""
    family = top.family()
    names = set(also)
    listed = {member.prefix + name for member in family for name in member.files()}
    names |= {
        name
        for name in listed - names
        if not without or not any(part in without for part in (name, *parents(name)))
    }
    snapshot = Snapshot(lenders=earlier.lenders)
    unread = {}
    for name, status in statuses(top.root, names):
        entry = earlier.files.get(name)
        if entry and not entry.oid and entry == unkept(status):
            snapshot.files[name] = entry
        elif entry and earlier.seen.get(name) == seen(status):
            same_mode = entry.mode == status.st_mode
            snapshot.files[name] = entry if same_mode else Entry(status.st_mode, entry.oid)
        else:
            unread[name] = status
        if settled(status):
            snapshot.seen[name] = seen(status)
    snapshot.files |= read(top.root, unread, objects, budget)
    return snapshot


def known(top: Repository, objects: Objects, earlier: Snapshot) -> Snapshot:
    """What the user's index and an earlier snapshot know, so that those files need no reading."""
    snapshot = Snapshot()
    for member in top.family():
        index = member.path("index")
        if member.hash_name != objects.hash_name or not index.exists():
            continue
        written = index.stat().st_mtime_ns
        rows = [row for row in member.index if row.mode != GITLINK and row.seen[1] < written]
        lender = member.path("objects")
        snapshot.lenders.append(bytes(lender))
        sizes = objects.sizes((row.oid.decode() for row in rows), [lender])
        converted = _converted(member, (row.name for row in rows))
        for row in rows:
            # A blob is the file only if git stored it as it was. Line endings show in the size.
            if sizes.get(oid := row.oid.decode()) == row.seen[0] and row.name not in converted:
                snapshot.files[member.prefix + row.name] = Entry(int(row.mode, 8), oid)
                snapshot.seen[member.prefix + row.name] = row.seen
    # What was only borrowed then may be gone now.
    rest = {n: earlier.files[n] for n, was in earlier.seen.items() if snapshot.seen.get(n) != was}
    held = objects.sizes({entry.oid for entry in rest.values() if entry.oid})
    for name, entry in rest.items():
        if not entry.oid or entry.oid in held:
            snapshot.files[name], snapshot.seen[name] = entry, earlier.seen[name]
    return snapshot


def _converted(repository: Repository, names: Iterable[bytes]) -> set[bytes]:
    fields = repository.git.names("check-attr", "-z", "--stdin", "--all", feed=joined(names))
    return {
        name
        for name, attribute, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
        if attribute in (b"filter", b"ident", b"working-tree-encoding") and value != b"unset"
    }


def _content(path: Path, status: os.stat_result) -> bytes | None:
    try:
        if stat.S_ISLNK(status.st_mode):
            return link_target(path)
        with path.open("rb") as file:
            content = file.read(status.st_size + 1)
    except OSError:
        return None
    return content if len(content) == status.st_size else None

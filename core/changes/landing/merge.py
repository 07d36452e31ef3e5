"""Brings a change onto the files of any folder, with a three-way merge."""

import stat
import tempfile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from routedeck.core.changes.git.object_store import FileVersion, ObjectStore
from routedeck.core.changes.snapshots.edits import (
    Conflict,
    FileEdit,
    Steps,
    TurnEdits,
    combine,
    net_edits,
    rebase,
)
from routedeck.core.changes.snapshots.file_applier import FileApplier
from routedeck.core.changes.snapshots.state import StateStore

OURS_LABEL = "already on the branch"
"""Follows `<<<<<<<` in a file that `with_markers` wrote."""


class Merge(NamedTuple):
    edits: TurnEdits
    """What to write with `FileApplier.write`, for the files that merge."""
    conflicts: list[bytes]


def change_of(work: StateStore, objects: ObjectStore) -> Steps:
    """A run's change, with its content copied into `objects`."""
    steps = combine(work.state.active_turns, work.objects)
    if objects.folder != work.objects.folder:
        sides = (s for edits in steps.values() for e in edits for s in (e.before, e.after))
        objects.copy_from({s.oid for s in sides if s and s.oid}, [work.objects.folder / "objects"])
    return steps


def merge_onto(steps: Steps, target: FileApplier) -> Merge:
    """Merges a change into the target's files, and writes nothing.

    As in git, only the executable bit of a mode counts, and line endings follow the target.
    """
    now = target.present(net_edits(steps))
    edits, conflicts = {}, []
    for name, file_edits in steps.items():
        version = start = _as_in_git(now.get(name))
        try:
            for edit in file_edits if start != _as_in_git(file_edits[-1].after) else ():
                version = _rebase(edit, version, target.objects)
        except Conflict:
            conflicts.append(name)
            continue
        if version != start:
            edits[name] = FileEdit(now.get(name), _on_disk(version, now.get(name), target.umask))
    leaving = {name for name, edit in edits.items() if not edit.after}
    for name in edits.keys() - leaving:
        if target.is_blocked(name, leaving):
            conflicts.append(name)
            del edits[name]
    return Merge(edits, sorted(conflicts))


def with_markers(edit: FileEdit, onto: FileVersion | None, objects: ObjectStore) -> FileEdit:
    """The edit that marks a conflict in a text file. Any other file gets the change's version."""
    base, theirs = edit.before, edit.after
    if not (onto and theirs and all(_is_stored_file(side) for side in (onto, theirs))):
        return FileEdit(onto, theirs)
    contents = [objects.content(v.oid) if v and v.oid else b"" for v in (onto, base, theirs)]
    with tempfile.TemporaryDirectory(prefix="routedeck-") as folder:
        paths = [Path(folder, str(number)) for number in range(3)]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        labels = ("-L", OURS_LABEL, "-L", "before both", "-L", "your change")
        status, marked = objects.git.call(
            "merge-file", "-p", "--diff3", *labels, *map(str, paths), ok=range(256)
        )
    if status > 127:
        return FileEdit(onto, theirs)
    return FileEdit(onto, replace(onto, oid=_store(marked, objects)))


def _rebase(edit: FileEdit, onto: FileVersion | None, objects: ObjectStore) -> FileVersion | None:
    sides = [_as_in_git(edit.before), _as_in_git(edit.after)]
    try:
        return rebase(FileEdit(*sides), onto, objects)
    except Conflict:
        if not (onto and edit.before and _is_stored_file(onto) and _is_stored_file(edit.before)):
            raise
        # git may check a file out with other line endings than the user's own copy has.
        ours, base = objects.content(onto.oid), objects.content(edit.before.oid)
        if b"\0" in ours or (crlf := b"\r\n" in ours) == (b"\r\n" in base):
            raise
    converted = (side and _with_endings(side, objects, crlf=crlf) for side in sides)
    return rebase(FileEdit(*converted), onto, objects)


def _with_endings(version: FileVersion, objects: ObjectStore, *, crlf: bool) -> FileVersion:
    if not _is_stored_file(version):
        raise Conflict
    content = objects.content(version.oid).replace(b"\r\n", b"\n")
    content = content.replace(b"\n", b"\r\n") if crlf else content
    return replace(version, oid=_store(content, objects))


def _store(content: bytes, objects: ObjectStore) -> str:
    with objects.adding() as add:
        return add(content)


def _is_stored_file(version: FileVersion) -> bool:
    return bool(version.oid) and stat.S_ISREG(version.mode)


def _as_in_git(version: FileVersion | None) -> FileVersion | None:
    if version and _is_stored_file(version):
        return replace(version, mode=int(version.git_mode, 8))
    return version


def _on_disk(new: FileVersion | None, old: FileVersion | None, umask: int) -> FileVersion | None:
    """The version with the permissions of the file that it replaces, or else the default ones."""
    if not (new and _is_stored_file(new)):
        return new
    if old and old.git_mode == new.git_mode:
        return replace(new, mode=old.mode)
    mode = old.mode & ~0o111 if old and stat.S_ISREG(old.mode) else stat.S_IFREG | 0o666 & ~umask
    return replace(new, mode=mode | (mode & 0o444) >> 2 if new.mode & stat.S_IXUSR else mode)

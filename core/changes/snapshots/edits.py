"""Combines the edits of several turns, leaving out other people's edits between them."""

import stat
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from routedeck.core.changes.git.object_store import FileVersion, ObjectStore


class FileEdit(Struct, frozen=True, array_like=True):
    before: FileVersion | None
    after: FileVersion | None

    @property
    def kept(self) -> bool:
        return all(entry.oid for entry in (self.before, self.after) if entry)

    def reverse(self) -> "FileEdit":
        return FileEdit(self.after, self.before)


TurnEdits = dict[bytes, FileEdit]
Steps = dict[bytes, list[FileEdit]]
"""One edit for each file, or several where someone else changed the same lines in between."""


class Conflict(Exception):
    pass


def store_originals(turn: TurnEdits, alternates: list[Path], objects: ObjectStore) -> TurnEdits:
    """Copies the old versions in from the alternates. Any that git has pruned lose their id."""
    oids = {edit.before.oid for edit in turn.values() if edit.before and edit.before.oid}
    lost = objects.copy_from(oids, alternates)
    return turn | {
        name: FileEdit(FileVersion(edit.before.mode, trace=edit.before.oid), edit.after)
        for name, edit in turn.items()
        if edit.before and edit.before.oid in lost
    }


def net_edits(steps: Steps) -> TurnEdits:
    return {name: FileEdit(edits[0].before, edits[-1].after) for name, edits in steps.items()}


def between(one: TurnEdits, other: TurnEdits) -> Steps:
    """The edits from one result to another, of work that began with the same files."""
    steps = {}
    for name in sorted(one.keys() | other.keys()):
        before = one[name].after if name in one else other[name].before
        after = other[name].after if name in other else one[name].before
        if before != after:
            steps[name] = [FileEdit(before, after)]
    return steps


def combine(turns: Iterable[TurnEdits], objects: ObjectStore) -> Steps:
    steps: Steps = {}
    for turn in turns:
        for name, edit in turn.items():
            edits = steps.setdefault(name, [])
            start = edit.before
            while edits:
                try:
                    start = rebase(edits[-1].reverse(), start, objects)
                except Conflict:
                    break
                edits.pop()
            if start != edit.after:
                edits.append(FileEdit(start, edit.after))
    return {name: edits for name, edits in sorted(steps.items()) if edits}


def rebase(edit: FileEdit, onto: FileVersion | None, objects: ObjectStore) -> FileVersion | None:
    """Applies an edit to another version of the file. Raises `Conflict` if it does not merge."""
    base, target = edit.before, edit.after
    if onto in (base, target):
        return target
    if not (base and target and onto):
        raise Conflict
    sides = (base, onto, target)
    if not all(side.oid and stat.S_ISREG(side.mode) for side in sides):
        raise Conflict
    if base.oid == target.oid:
        oid: str | None = onto.oid
    elif onto.oid in (base.oid, target.oid):
        oid = target.oid
    else:
        oid = objects.merge(base.oid, onto.oid, target.oid)
    if oid is None:
        raise Conflict
    flipped = base.mode ^ target.mode
    return FileVersion(onto.mode & ~flipped | target.mode & flipped, oid)

"""Applies edits to the user's files, with a three-way merge, and all of them or none."""

import hashlib
import math
import os
import shutil
import stat
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from routedeck.core.base.digests import digest
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import HintLike
from routedeck.core.base.umask import OWN_UMASK, make_folders
from routedeck.core.changes.files.scan import statuses
from routedeck.core.changes.git.command import at
from routedeck.core.changes.git.object_store import FileVersion, ObjectStore, unstored
from routedeck.core.changes.git.repository import parents
from routedeck.core.changes.snapshots.edits import (
    Conflict,
    FileEdit,
    Steps,
    TurnEdits,
    net_edits,
    rebase,
)
from routedeck.core.changes.snapshots.read_files import read


def refusal(
    reason: str, message: str, hint: HintLike, root: Path, names: Iterable[bytes]
) -> Refusal:
    """A refusal that lists files: the first few at `{}` in the message, and all in its details."""
    names = sorted(names)
    shown = [name.decode(errors="replace") for name in names]
    listed = ", ".join(shown[:10]) + (f" and {len(shown) - 10} more" if shown[10:] else "")
    files = [bytes(at(root, name)).decode(errors="replace") for name in names]
    return Refusal(reason, message.format(listed), hint, {"files": files})


@dataclass(frozen=True)
class FileApplier:
    root: Path
    objects: ObjectStore
    folders: Container[bytes]
    """The folders to keep when they become empty."""
    backups: Path
    """Receives each replaced or removed file that is too large for the object store."""
    sources: Sequence[Path] = ()
    """Other folders that large files can be copied from."""
    umask: int = OWN_UMASK

    def present(self, expected: Mapping[bytes, FileEdit]) -> dict[bytes, FileVersion]:
        """The files' current versions. One too large to store is compared with the edit's sides."""
        found = dict(statuses(self.root, expected))
        entries = read(self.root, found, self.objects, math.inf)
        for name, status in found.items():
            sides = [side for side in (expected[name].before, expected[name].after) if side]
            if unstored(status) in sides:
                entries[name] = unstored(status)
            elif not entries[name].oid:
                with suppress(OSError), at(self.root, name).open("rb") as file:
                    oid = hashlib.file_digest(file, self.objects.hasher(status.st_size).copy)
                    if (whole := FileVersion(status.st_mode, oid.hexdigest())) in sides:
                        entries[name] = whole
        return entries

    def plan(self, steps: Steps) -> TurnEdits:
        now = self.present(net_edits(steps))
        plan, conflicts = {}, []
        for name, edits in steps.items():
            entry = now.get(name)
            try:
                for edit in edits if entry != edits[-1].after else ():
                    entry = rebase(edit, entry, self.objects)
            except Conflict:
                conflicts.append(name)
                continue
            if entry != now.get(name):
                plan[name] = FileEdit(now.get(name), entry)
        leaving = {name for name, edit in plan.items() if not edit.after}
        conflicts += [name for name in plan.keys() - leaving if self.is_blocked(name, leaving)]
        if conflicts:
            raise refusal(
                "CONFLICT",
                "Nothing was changed, because other edits conflict in {}.",
                "Set those edits aside and try again, or make the change by hand from its diff.",
                self.root,
                conflicts,
            )
        if lost := [name for name, edit in plan.items() if not self.can_write(name, edit.after)]:
            raise refusal(
                "CONTENT_NOT_KEPT",
                "Nothing was changed, because no copy was kept of {}.",
                "Make the change by hand from its diff.",
                self.root,
                lost,
            )
        return plan

    def write(self, plan: TurnEdits) -> None:
        done: list[bytes] = []
        try:
            self._put(plan, done)
        except OSError as error:
            outcome = "Nothing was changed."
            try:
                self._put({name: plan[name].reverse() for name in done}, [])
            except OSError:
                outcome = "Some files were changed; the next attempt puts them back first."
            raise Problem(
                "WRITE_FAILED",
                f"Could not write in {self.root}: {error.strerror or error}. {outcome}",
                "Check the folder's permissions and free space, then try again.",
            ) from error

    def roll_back(self, plan: TurnEdits) -> None:
        """Reverts an interrupted write, except for files that were edited since."""
        now = self.present(plan)
        for name in plan:
            for draft in self._drafts(name):
                draft.unlink(missing_ok=True)
        done = [name for name, edit in plan.items() if now.get(name) == edit.after]
        leaving = {name for name in done if not plan[name].before}
        self.write(
            {
                name: plan[name].reverse()
                for name in done
                if name in leaving
                or (self.can_write(name, plan[name].before) and not self.is_blocked(name, leaving))
            }
        )

    def _put(self, plan: TurnEdits, done: list[bytes]) -> None:
        # Write all drafts before the first file changes, then replace each file atomically.
        new = {name: edit.after for name, edit in plan.items() if edit.after}
        drafts = {name: self._drafts(name)[0] for name in new}
        try:
            self.objects.extract({drafts[name]: e.oid for name, e in new.items() if e.oid})
            for name, entry in new.items():
                self._finish(drafts[name], name, entry)
            back_up_large(
                self.root, {name: edit.before for name, edit in plan.items()}, self.backups
            )
            for name, _ in list(statuses(self.root, sorted(plan.keys() - new.keys()))):
                at(self.root, name).unlink()
                done.append(name)
            for name, draft in drafts.items():
                path = at(self.root, name)
                if path.is_dir() and not path.is_symlink():
                    for folder, _, _ in os.walk(path, topdown=False):
                        Path(folder).rmdir()
                make_folders(path.parent, self.umask)
                draft.replace(path)
                done.append(name)
        finally:
            for draft in drafts.values():
                with suppress(OSError):
                    draft.unlink()
        for name in plan.keys() - new.keys():
            self._prune(name)

    def _drafts(self, name: bytes) -> list[Path]:
        """The possible paths of a file's draft: one in each real parent folder, nearest first."""
        folders = (at(self.root, parent) for parent in parents(name))
        real = [folder for folder in folders if folder.is_dir() and folder.resolve() == folder]
        leaf = f".routedeck-{hashlib.sha256(name).hexdigest()[:16]}"
        return [folder / leaf for folder in (*real, self.root)]

    def _finish(self, draft: Path, name: bytes, entry: FileVersion) -> None:
        if not entry.oid:
            if not (source := self._copy_of(name, entry)):
                raise OSError("a file's content was not kept")
            shutil.copy2(source, draft, follow_symlinks=False)
        elif stat.S_ISLNK(entry.mode):
            target = os.fsdecode(draft.read_bytes())
            draft.unlink()
            draft.symlink_to(target)
        else:
            draft.chmod(stat.S_IMODE(entry.mode))

    def _prune(self, name: bytes) -> None:
        with suppress(OSError):
            for parent in parents(name):
                folder = at(self.root, parent)
                if parent in self.folders or folder.resolve() != folder:
                    return
                with suppress(FileNotFoundError):
                    folder.rmdir()

    def is_blocked(self, name: bytes, leaving: set[bytes]) -> bool:
        """Whether something that is not being removed occupies this path or a parent's."""
        for parent in reversed(list(parents(name))):
            folder = at(self.root, parent)
            if folder.is_symlink() or not folder.is_dir():
                return os.path.lexists(folder) and parent not in leaving
        path = at(self.root, name)
        if path.is_symlink() or path.is_file() or not path.exists():
            return False
        inside = (inner for inner in path.rglob("*") if inner.is_symlink() or not inner.is_dir())
        return not path.is_dir() or any(
            bytes(inner.relative_to(self.root)) not in leaving for inner in inside
        )

    def is_free(self, name: bytes) -> bool:
        """Whether a file can be created here without replacing anything."""
        return not (os.path.lexists(at(self.root, name)) or self.is_blocked(name, set()))

    def can_write(self, name: bytes, entry: FileVersion | None) -> bool:
        return not entry or bool(entry.oid or self._copy_of(name, entry))

    def _copy_of(self, name: bytes, entry: FileVersion) -> Path | None:
        """The path of a copy of this version, for content that the object store lacks."""
        for source in self.sources:
            if any(unstored(status) == entry for _, status in statuses(source, [name])):
                return at(source, name)
        backup = backup_path(self.backups, name, entry)
        return backup if os.path.lexists(backup) else None


def back_up_large(root: Path, versions: Mapping[bytes, FileVersion | None], backups: Path) -> None:
    """Copies into `backups` those files whose content the object store lacks."""
    large = {name: entry for name, entry in versions.items() if entry and not entry.oid}
    for name, status in statuses(root, large):
        place = backup_path(backups, name, large[name])
        if unstored(status) == large[name] and not os.path.lexists(place):
            backups.mkdir(exist_ok=True)
            draft = shutil.copy2(at(root, name), backups / "new", follow_symlinks=False)
            Path(draft).replace(place)


def backup_path(backups: Path, name: bytes, entry: FileVersion) -> Path:
    return backups / digest(name, entry)[:32]

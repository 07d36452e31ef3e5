"""The copy of a repository in which commits are made and checked, before a branch moves."""

import os
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from routedeck.core.base.errors import Refusal
from routedeck.core.base.umask import umask_in
from routedeck.core.changes.copies import git_folder, working_copy
from routedeck.core.changes.environments import relocation
from routedeck.core.changes.files.mirror import remove
from routedeck.core.changes.git.command import Git, at, joined
from routedeck.core.changes.git.ignore_rules import matched
from routedeck.core.changes.git.object_store import FileVersion
from routedeck.core.changes.git.repository import GITLINK, Repository, parents
from routedeck.core.changes.landing.branch import Target, tip_of
from routedeck.core.changes.landing.merge import OURS_LABEL, change_of, merge_onto
from routedeck.core.changes.snapshots.edits import FileEdit, Steps, TurnEdits, net_edits
from routedeck.core.changes.snapshots.file_applier import FileApplier, refusal
from routedeck.core.changes.snapshots.state import StateStore, TrackerState

_NO_EDIT = FileEdit(None, None)


class Staged(NamedTuple):
    """A change that is merged into the copy's files and index."""

    parent: str
    edits: TurnEdits
    ignored: list[bytes]
    """The change's files that git ignores, which no commit gets."""


class Commit(NamedTuple):
    id: str
    edits: TurnEdits
    """What it does to working files, with what a hook rewrote."""
    hook_edits: TurnEdits
    """What a hook rewrote, which is all that a folder that has the change still lacks."""
    ignored: list[bytes]


class Stage:
    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self.folder, self.root, self.env = folder, folder / "worktree", env
        self._untracked: set[bytes] = set()
        self._written: set[bytes] = set()
        self._was_checked = False

    def create(self, original: Path, target: Target) -> None:
        """Copies the repository with its dependencies, its settings and the path of its hooks.

        In an existing copy it undoes every change, and keeps only the commits that were made.
        """
        objects, aside = self.root / ".git/objects", self.folder / "commits-made"
        with StateStore.locked(self.folder, self.env) as store:
            store.state = TrackerState()
            store.bind(original)
            store.save()
            self.original, self.objects = Repository(original, store.env), store.objects
            self.git = Git.at_root(self.root, store.env)
            if objects.exists():
                objects.rename(aside)
            selection = working_copy.fill(store, untracked=False)[1]
            if aside.exists():
                remove(objects)
                aside.rename(objects)
            git_folder.configure_for_commits(self.original, self.root)
            self._target, self._was_checked = target, False
            # Under these flags the copy would keep the user's edits, and commit none of a run's.
            for flag, names in hidden_files(self.git).items():
                present = [name for name in names if os.path.lexists(at(self.root, name))]
                self.git.run("update-index", f"--no-{flag}", "-z", "--stdin", feed=joined(present))
            self.put_back(tip_of(self.original.git, target.ref) or target.start)
            working_copy.relocate(store, selection)
            self._untracked = self._others()
            self._layout = working_copy.layout(store)
            store.save()

    def release(self) -> None:
        if (self.folder / "state").exists():
            with StateStore.locked(self.folder, self.env) as store:
                working_copy.release(store)
        remove(self.folder)

    def applier(self, root: Path, *sources: Path) -> FileApplier:
        large = self.folder / "large"
        return FileApplier(root, self.objects, (), large, sources, umask_in(self.env))

    def reset(self, commit: str) -> None:
        """Makes the copy hold this commit and nothing that hooks or checks have left."""
        if self._was_checked:  # Ignored output, such as a build, would pass for the next change's.
            self.create(self.original.root, self._target)
        self.put_back(commit)
        for name in self._others() - self._untracked:
            path = at(self.root, name)
            remove(path) if name.endswith(b"/") else path.unlink(missing_ok=True)

    def put_back(self, commit: str) -> None:
        """Makes the tracked files those of this commit, and leaves all others."""
        ref = self._target.ref
        self.git.run("symbolic-ref", "HEAD", ref)
        self.git.run("update-ref", *((ref, commit) if commit else ("-d", ref)))
        self.git.run("read-tree", "--reset", "-u", "--no-recurse-submodules", self.tree_of(commit))

    def taking_out(self, work: StateStore) -> Steps:
        """The edits that remove a change from files that hold it on top of the copy's commit."""
        steps = change_of(work, self.objects)
        for name in self._ignored(steps, work):
            del steps[name]
        edits = merge_onto(steps, self.applier(self.root)).edits
        return {name: [edit.reverse()] for name, edit in edits.items()}

    def add(self, work: StateStore, parent: str) -> Staged:
        """Merges a run's change onto `parent`, which the copy holds. Refuses if it cannot."""
        steps = change_of(work, self.objects)
        self._check_outside_submodules(steps)
        ignored = self._ignored(steps, work)
        steps = {name: edits for name, edits in steps.items() if name not in ignored}
        writer = self.applier(self.root, work.worktree, work.kept, self.original.root)
        edits, conflicts = merge_onto(steps, writer)
        if conflicts:
            raise self._conflict({name: steps[name] for name in conflicts}, work)
        if lost := [name for name, edit in edits.items() if not writer.can_write(name, edit.after)]:
            raise self._refusal("CONTENT_NOT_KEPT", "No copy was kept of {}.", None, lost)
        self._written |= edits.keys()
        writer.write(edits)
        self.restage(edits)
        if not self.git.call("diff", "--cached", "--quiet", ok=(0, 1))[0]:
            why = (
                "git ignores its files." if ignored and not steps else "The branch has it already."
            )
            raise Refusal("NOTHING_TO_LAND", f"There is nothing to commit: {why}")
        marker = f"-S<<<<<<< {OURS_LABEL}"
        if marked := self.git.names("diff", "--cached", "--name-only", "-z", marker):
            added = [n for n in marked if self._holds(edits.get(n, _NO_EDIT).after, marker[2:])]
            if added:
                raise self._refusal("CONFLICT", "Conflict markers are left in {}.", None, added)
        return Staged(parent, edits, sorted(ignored))

    def restage(self, names: Collection[bytes]) -> None:
        # Removals go first, since a file may take the place of a folder.
        ordered = sorted(names, key=lambda name: os.path.lexists(at(self.root, name)))
        updating = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        self.git.run(*updating, feed=joined(ordered))

    def modified(self) -> set[bytes]:
        """The tracked files that differ from the index."""
        return set(self.git.names("diff", "--name-only", "--ignore-submodules", "-z"))

    def committed(self, staged: Staged) -> Commit:
        """Reads the commit that was just made, and drops what a hook left outside it."""
        commit = self.git.line("rev-parse", "HEAD")
        self.reset(commit)
        names = self.changed(staged.parent, commit) | staged.edits.keys()
        before = {name: edit.before for name, edit in staged.edits.items()}
        before |= self._versions_in(staged.parent, names - before.keys())
        merged = before | {name: edit.after for name, edit in staged.edits.items()}
        after = self.applier(self.root).present(dict.fromkeys(names, _NO_EDIT))
        self._written |= names
        edits, hook_edits = (
            {n: FileEdit(old.get(n), after.get(n)) for n in names if old.get(n) != after.get(n)}
            for old in (before, merged)
        )
        return Commit(commit, edits, hook_edits, staged.ignored)

    def changed(self, old: str, new: str) -> set[bytes]:
        comparing = ("diff-tree", "-r", "-z", "--name-only", "--no-renames")
        return set(self.git.names(*comparing, self.tree_of(old), new))

    def tree_of(self, commit: str) -> str:
        return commit or self.git.line("mktree")

    def prepare_checks(self, commands: Collection[str], folder: Path) -> Path:
        """Returns the counterpart of a folder. Refuses commands that would run the user's code."""
        self._was_checked = True
        place = self.root / folder.resolve().relative_to(self.original.root)
        place.mkdir(parents=True, exist_ok=True)
        relocation.check_isolated(self._layout, [*self._written], self.env, [*commands], place)
        # Python takes a file of the same size that was written in the same second for unchanged.
        for parent in {at(self.root, name).parent for name in self._written}:
            if parent.resolve() == parent and (parent / "__pycache__").is_dir():
                remove(parent / "__pycache__")
        return place

    def export(self, old: str, new: str) -> None:
        """Copies the new commits into the user's repository, where no ref names them yet."""
        wanted = f"{new}\n" + (f"^{old}\n" if old else "")
        with tempfile.TemporaryFile(dir=self.folder) as pack:
            packing = ("pack-objects", "--quiet", "--revs", "--stdout")
            self.git.call(*packing, feed=wanted.encode(), into=pack)
            pack.seek(0)
            shared = self.original.git.with_umask(umask_in(self.env))
            shared.run("unpack-objects", "-q", feed=pack)

    def _others(self) -> set[bytes]:
        return set(self.git.names("ls-files", "-z", "--others", "--exclude-standard"))

    def _holds(self, version: FileVersion | None, line: str) -> bool:
        content = self.objects.content(version.oid) if version and version.oid else b""
        return line.encode() in content.splitlines()

    def _ignored(self, steps: Steps, work: StateStore) -> set[bytes]:
        """The untracked files that the rules match, as the change leaves those rules."""
        folder = work.worktree if work.state.in_worktree else self.original.root
        git = Git.at_root(folder if folder.is_dir() else self.root, self.git.env)
        present = [name for name in steps if not _is_behind_link(git.folder, name)]
        names = matched(git, present)
        return names - set(self.git.names("ls-files", "-z")) if names else names

    def _check_outside_submodules(self, steps: Steps) -> None:
        nested = {row.name for row in self.original.index if row.mode == GITLINK}
        folders = {parent for name in steps for parent in parents(name)}
        nested |= {name for name in folders if at(self.original.root, name + b"/.git").exists()}
        if inside := [name for name in steps if not nested.isdisjoint(parents(name))]:
            message = "It changes another repository inside this one, in {}."
            raise self._refusal("NESTED_REPOSITORY", message, "Apply it, and commit there.", inside)

    def _conflict(self, steps: Steps, work: StateStore) -> Refusal:
        """Tells a conflict with the branch from a change that needs the user's own edits."""
        status = self.original.git.names("status", "--porcelain", "--no-renames", "-z", "-uall")
        edited = {row[3:] for row in status} & steps.keys()
        if work.state.in_worktree:
            theirs = merge_onto({n: steps[n] for n in edited}, self.applier(self.original.root))
            edited -= {*theirs.conflicts}
        else:
            starts = self._versions_in(self.original.head, edited)
            whole = net_edits(steps)
            edited = {n for n in edited if _oid(whole[n].before) != _oid(starts.get(n))}
        if edited:
            message = "It builds on uncommitted work in {}."
            return self._refusal("NEEDS_UNCOMMITTED", message, "Commit or land that first.", edited)
        return self._refusal("CONFLICT", "It conflicts with the branch in {}.", None, steps)

    def _versions_in(self, commit: str, names: Collection[bytes]) -> dict[bytes, FileVersion]:
        """These files as git would check them out."""
        if not (commit and names):
            return {}
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            git, files = self.git.with_env(GIT_INDEX_FILE=f"{folder}/index"), Path(folder, "files")
            git.run("read-tree", commit)
            present = set(git.names("ls-files", "-z")).intersection(names)
            git.run("checkout-index", f"--prefix={files}/", "-z", "--stdin", feed=joined(present))
            return self.applier(files).present(dict.fromkeys(present, _NO_EDIT)) if present else {}

    def _refusal(
        self, reason: str, message: str, hint: str | None, names: Collection[bytes]
    ) -> Refusal:
        return refusal(reason, message, hint, self.original.root, names)


def hidden_files(git: Git) -> dict[str, list[bytes]]:
    """The files whose edits git overlooks, by the flag of `update-index` that says so."""
    found: dict[str, list[bytes]] = {}
    for row in git.names("ls-files", "-z", "-v"):
        if row[:1].islower():
            found.setdefault("assume-unchanged", []).append(row[2:])
        if row[:1] in b"Ss":
            found.setdefault("skip-worktree", []).append(row[2:])
    return found


def _oid(version: FileVersion | None) -> str | None:
    return version.oid if version else None


def _is_behind_link(root: Path, name: bytes) -> bool:
    return any(at(root, parent).is_symlink() for parent in parents(name))

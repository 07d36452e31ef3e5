"""Makes the copies that a trial works in: an attempt's worktree, and the copy that judges it.

Each has a repository of its own that holds one commit, and the user's dependencies.
"""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from routedeck.core.changes.copies import git_folder, working_copy
from routedeck.core.changes.environments import relocation
from routedeck.core.changes.environments.commands import Commands
from routedeck.core.changes.files import mirror
from routedeck.core.changes.files.scan import scan
from routedeck.core.changes.git.command import Git, at, quoted
from routedeck.core.changes.git.repository import GITLINK, Repository, parents
from routedeck.core.changes.snapshots import edits
from routedeck.core.changes.snapshots.edits import TurnEdits
from routedeck.core.changes.snapshots.file_applier import FileApplier
from routedeck.core.changes.snapshots.snapshot import Snapshot
from routedeck.core.changes.snapshots.state import StateStore
from routedeck.core.changes.trials import dependencies
from routedeck.core.changes.trials.history import Commit, Entry
from routedeck.core.rules.trial_files import judges, shadows_runner

_INTERPRETER = re.compile(r"(?:.*/)?(?:python[\d.]*|node|tsx|deno|bun|ruby|perl|php|run)")


def make_worktree(
    work: Path, root: Path, folder: Path, commit: Commit, env: Mapping[str, str]
) -> Path:
    """Makes an attempt's worktree at the commit's parent. Returns the counterpart of `folder`."""
    with StateStore.locked(work, env) as store:
        place = _fill(store, root, folder, commit.parent, lambda _place, _dependencies: None)
        store.state.isolated, store.snapshot = True, Snapshot()
        store.snapshotter().restart_from_disk(store.snapshot, set())
        store.state.made_at = time.time()
        store.save()
        return place


def edits_of(work: Path, env: Mapping[str, str]) -> TurnEdits:
    """What an attempt changed, other than tests and their settings."""
    store = StateStore(work, env)
    made = edits.net_edits(edits.combine(store.state.turns, store.objects))
    return {
        name: edit
        for name, edit in made.items()
        if not judges(name) and not (shadows_runner(name) and not edit.before)
    }


class JudgingCopy:
    """A copy that no agent has touched, with the commit's own tests."""

    def __init__(self, work: Path, root: Path, folder: Path, env: Mapping[str, str]) -> None:
        self._work, self._root, self._folder, self._env = work, root, folder, env
        self.root = work / "worktree"

    def with_solution(self, commit: Commit) -> Path:
        """Fills it with the commit itself. Returns the folder in which the checks run."""
        with StateStore.locked(self._work, self._env) as store:
            return _fill(store, self._root, self._folder, commit.id, lambda _place, _folders: None)

    def with_attempt(self, commit: Commit, checks: Sequence[str], attempt: Path | None) -> Path:
        """Fills it with the parent, the attempt's edits if there is one, and the commit's tests."""
        with StateStore.locked(self._work, self._env) as store:

            def change(place: Path, folders: set[bytes]) -> None:
                scripts = set(_scripts_of(checks, place, store.worktree, self._env))
                tests = [e for e in commit.entries if judges(e.name) or e.name in scripts]
                for entry in (entry for entry in tests if entry.deleted):
                    at(store.worktree, entry.name).unlink(missing_ok=True)
                if attempt:
                    made = edits_of(attempt, self._env)
                    taken = (n for n in made.keys() - scripts if folders.isdisjoint(parents(n)))
                    plan = {name: made[name] for name in taken}
                    sources = [attempt / "worktree"]
                    FileApplier(store.worktree, store.objects, (), store.large, sources).write(plan)
                _write(Repository(self._root, store.env), store.worktree, tests)

            return _fill(store, self._root, self._folder, commit.parent, change)

    def check_isolated(self, commit: Commit, checks: Sequence[str], place: Path) -> None:
        """Refuses checks that would run the user's version of a file that the commit changed."""
        copy = working_copy.layout(StateStore(self._work, self._env))
        names = [entry.name for entry in commit.entries]
        relocation.check_isolated(copy, names, self._env, checks, place)

    def release(self) -> None:
        with StateStore.locked(self._work, self._env) as store:
            working_copy.release(store)
        mirror.remove(self._work)


def remove_worktree(work: Path, env: Mapping[str, str]) -> None:
    """Removes an attempt's worktree. Its diff stays, and nothing there was the user's."""
    with StateStore.locked(work, env) as store:
        store.state.fate = "discarded"
        store.save()
        working_copy.release(store)


def _fill(
    store: StateStore,
    root: Path,
    folder: Path,
    commit: str,
    change: Callable[[Path, set[bytes]], None],
) -> Path:
    """`change` gets the counterpart of `folder` and the dependency folders, before relocation."""
    store.bind(root)
    store.save()
    with working_copy.refilling_for_trial(store) as manifest:
        needed = dependencies.choose(store, manifest.source)
        mirror.update(root, store.worktree, needed.tree, manifest)
    _export(Repository(root, store.env), store.worktree, commit, store.env)
    # An earlier .gitignore may not name them.
    inside = tuple(name + b"/" for name in needed.folders)
    ignored = needed.folders | {name for name in needed.tree.files if not name.startswith(inside)}
    with (store.worktree / ".git/info/exclude").open("ab") as rules:
        rules.writelines(b"\n/" + re.sub(rb"([][*?\\ ])", rb"\\\1", name) for name in ignored)
    place = store.worktree / folder.resolve().relative_to(root)
    place.mkdir(parents=True, exist_ok=True)
    change(place, needed.folders)

    copy, copied = working_copy.layout(store), needed.tree.files
    files = scan(store.worktree, lambda name, _: name not in needed.folders).files | copied
    relocation.relocate(copy, files, copied, {**store.env, **store.given_env})
    dependencies.remove_installed_project(copy, needed)
    return place


def _export(original: Repository, place: Path, commit: str, env: Mapping[str, str]) -> None:
    """Checks out the commit in a new repository that has its objects and no others."""
    git_folder.create_shallow(original, place, commit)
    git, pack = _reading(original, place), str(place / ".git/objects/pack/pack")
    options = ("--revs", "--quiet", "--window=0", "--compression=1")
    git.run("pack-objects", *options, pack, feed=f"{commit}\n".encode())
    git.run("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
    for row in Repository(place, env).index if (place / ".gitmodules").exists() else ():
        if row.mode == GITLINK and (at(original.root, row.name) / ".git").exists():
            inner = Repository(at(original.root, row.name), env)
            _export(inner, at(place, row.name), row.oid.decode(), env)


def _write(original: Repository, place: Path, entries: Sequence[Entry]) -> None:
    """Writes these files of a commit with git, so that filters and line endings apply."""
    git = _reading(original, place).with_env(GIT_INDEX_FILE=str(place / ".git/tests"))
    rows = b"".join(b"%s %s\t%s\0" % entry for entry in entries if not entry.deleted)
    git.run("update-index", "-z", "--index-info", feed=rows)
    git.run("checkout-index", "--force", "--all")


def _reading(original: Repository, place: Path) -> Git:
    """Git in the copy that can read the user's objects. Nothing in the copy says where they are."""
    objects = quoted(original.path("objects"))
    return Git.at_root(place, original.git.env).with_env(GIT_ALTERNATE_OBJECT_DIRECTORIES=objects)


def _scripts_of(
    checks: Sequence[str], place: Path, root: Path, env: Mapping[str, str]
) -> Iterator[bytes]:
    """The repository's own scripts that the checks run."""
    commands = Commands(checks, place, env)
    pairs = pairwise(["", *commands.all_words()])
    named = [word for before, word in pairs if _INTERPRETER.fullmatch(before) or word[:2] == "./"]
    for path in (*commands.scripts, *(place / word for word in named)):
        yield os.fsencode(os.path.relpath(path, root))

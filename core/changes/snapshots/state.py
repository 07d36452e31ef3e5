"""The stored state of one run's changes, in its folder under `changes/`."""

import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct, msgpack

from routedeck.core.base.digests import digest
from routedeck.core.base.errors import Problem
from routedeck.core.base.files import replace_file
from routedeck.core.changes.git.environment import git_variables
from routedeck.core.changes.git.object_store import FileVersion, ObjectStore
from routedeck.core.changes.git.repository import Repository
from routedeck.core.changes.snapshots.attribution import OpenTurn
from routedeck.core.changes.snapshots.coverage import Finder
from routedeck.core.changes.snapshots.edits import TurnEdits
from routedeck.core.changes.snapshots.format_1 import old_snapshot, old_worktree_snapshot
from routedeck.core.changes.snapshots.read_files import READ_LIMIT
from routedeck.core.changes.snapshots.shared_store import (
    SHARED_FOLDER,
    SavedSnapshot,
    SharedStore,
    load,
    shared_lock,
)
from routedeck.core.changes.snapshots.snapshot import Snapshot
from routedeck.core.changes.snapshots.snapshotter import Snapshotter

Fate = Literal["applied", "discarded", "undone", "landed", "merged"]
LANDING_SUFFIX = ".landing"
"""Marks the folder of a landing under way, which belongs to no run."""
JUDGING_SUFFIX = ".judging"
"""The same for a copy in which a trial runs tests."""


class Undone(Struct):
    edits: TurnEdits
    turns: int
    """The number of turns at the time of the undo."""


class TrackerState(Struct, kw_only=True):
    """Stored by its field names, which tests/core/changes/stored-names.txt pins."""

    root: bytes = b""
    """The user's repository. Empty until the first turn starts or the worktree is made."""
    hash_name: str = ""
    shared: str = ""
    """The name of its shared store. Empty for a run of 0.3.0, which uses its own folder."""
    variables: dict[bytes, bytes] = {}
    """The caller's git variables, for git calls that the engine makes without a caller."""
    isolated: bool = False
    """Whether the turns so far ran in the worktree."""
    left_out: list[bytes] = []
    """What was too large to copy into the worktree."""
    made_at: float = 0
    """When the worktree was made. Reset when its first turn begins."""
    snapshot: SavedSnapshot | None = None
    commit: str = ""
    """Replaces the snapshot in a review of commits."""
    staged: bytes = b""
    """In a review of the index: its entries that differ from `commit`."""
    turn_open: bool = False
    turn: OpenTurn | None = None
    turns: list[TurnEdits] = []
    """Edits in order. An empty entry marks changes by the user, so the snapshot id changes."""
    first: int = 0
    """The index of the first active turn. Earlier ones were undone or discarded."""
    uncertain: set[bytes] = set()
    """The files in the turns that the user may have changed."""
    ignored: TurnEdits = {}
    """What commands did to ignored files, except caches. These are listed but not diffed."""
    superseded: list[tuple[bytes, FileVersion]] = []
    """Versions of ignored files that may be the user's, and that `ignored` does not hold."""
    landed: list[TurnEdits] = []
    """The edits that are in the user's files, for `undo`."""
    undone: list[Undone] = []
    """The undos that `apply` can reverse, last first."""
    writing: TurnEdits = {}
    """The edits of an apply or undo in progress."""
    folders: set[bytes] = set()
    """The user's own folders, which are kept even when empty."""
    merged: dict[bytes, tuple[str, str]] = {}
    """Each applied file's digest in the worktree, and in the user's folder."""
    fate: Fate | None = None
    rebasing_onto: str = ""
    """The commit that the worktree is being moved onto."""
    merged_stages: dict[str, int] = {}
    """In a plan's work: each stage that it holds, and the index of that stage's turn."""
    plan_turns: int = 0
    """In a stage's work: how many turns of the plan's work its diff starts from."""
    conflicts: list[bytes] = []
    """In a stage's work: the files that did not merge with the last of those turns."""
    merging: TurnEdits = {}
    """The edits of a merge in progress in the worktree."""

    @property
    def repo_root(self) -> Path:
        return Path(os.fsdecode(self.root))

    @property
    def active_turns(self) -> list[TurnEdits]:
        return self.turns[self.first :]

    @property
    def touched(self) -> set[bytes]:
        return {name for turn in self.active_turns for name in turn}

    @property
    def in_worktree(self) -> bool:
        """Whether the work is in its worktree, waiting to be applied or discarded."""
        return self.isolated and not self.fate

    def snapshot_id(self, turns: int | None = None) -> str:
        return digest(msgpack.encode(self.turns[:turns]))[:12]


class StateStore:
    """Loads the state on construction. To change it, use `StateStore.locked`."""

    def __init__(self, folder: Path, env: Mapping[str, str] | None) -> None:
        self.folder = folder
        self.worktree = folder / "worktree"
        self.kept = folder / "kept"
        """Ignored files that would otherwise be lost, kept for the user."""
        self.large = folder / "large"
        """Files that were removed or replaced, and are too large for the object store."""
        self.given_env = env or {}
        self.state = load(folder / "state", TrackerState)
        if self.state.variables and "PATH" not in self.given_env:
            variables = self.state.variables.items()
            self.env = {os.fsdecode(key): os.fsdecode(text) for key, text in variables}
        else:
            self.env = git_variables(env)

    @classmethod
    @contextmanager
    def locked(cls, folder: Path, env: Mapping[str, str] | None) -> Iterator["StateStore"]:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (folder / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                with shared_lock(folder.parent):
                    yield cls(folder, env)
        except OSError as error:
            raise Problem(
                "CHANGES_FAILED",
                f"Could not keep track of the changes: {error}.",
                f"Check the permissions and free space of {folder}.",
            ) from error

    @property
    def shared(self) -> SharedStore:
        name = self.state.shared
        return SharedStore(self.folder.parent / SHARED_FOLDER / name if name else self.folder)

    @property
    def objects(self) -> ObjectStore:
        return ObjectStore(self.shared.objects, self.env, self.state.hash_name)

    @property
    def work_root(self) -> Path:
        """The folder in which the next turn works."""
        return self.worktree if self.state.in_worktree else self.state.repo_root

    @cached_property
    def snapshot(self) -> Snapshot:
        """The current snapshot. Once loaded, it is saved with the state."""
        state = self.state
        if state.snapshot:
            return self.shared.load(state.snapshot)
        if state.shared:
            return self.shared.load_latest()
        if state.isolated:
            return old_worktree_snapshot(self.folder, state.turns, self.objects)
        return old_snapshot(self.folder, state.repo_root, state.active_turns, self.objects)

    def snapshotter(
        self, root: Path | None = None, objects: ObjectStore | None = None, budget: int = READ_LIMIT
    ) -> Snapshotter:
        finder = Finder(root or self.work_root, self.env, home=self.folder.parent.parent)
        return Snapshotter(finder, objects or self.objects, budget)

    def bind(self, root: Path) -> None:
        """Binds the store to a repository if it has none yet, and saves the git variables."""
        state = self.state
        state.variables = {os.fsencode(key): os.fsencode(text) for key, text in self.env.items()}
        if not state.root:
            state.root, state.hash_name = bytes(root), Repository(root, self.env).hash_name
            state.shared = digest(state.root, state.hash_name)[:16]
        self.shared.folder.mkdir(exist_ok=True)
        self.objects.create()

    def save(self) -> None:
        if "snapshot" in vars(self):
            self.state.snapshot = self.shared.save(self.snapshot)
        replace_file(self.folder / "state", msgpack.encode(self.state))


def checkout_folder(folder: Path) -> Path:
    """The folder of the copy in which a run without a worktree is checked and reviewed."""
    return folder.with_name(f"{folder.name}.checkout")

"""Records, reads, checks out and applies one thread's changes to a repository.

Every method blocks and works from the state on disk, so any process can use it.
"""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.changes import apply, record_turn
from routedeck.core.changes.apply import Outcome
from routedeck.core.changes.copies import contents, working_copy
from routedeck.core.changes.diffs import builder
from routedeck.core.changes.diffs.builder import Change, DiffBuilder
from routedeck.core.changes.git.command import at, repository_root, required_root
from routedeck.core.changes.git.object_store import InMemoryObjectStore
from routedeck.core.changes.landing.rebase import finish_rebase, rebase_worktree, take_over
from routedeck.core.changes.snapshots import edits
from routedeck.core.changes.snapshots.edits import TurnEdits
from routedeck.core.changes.snapshots.file_applier import refusal
from routedeck.core.changes.snapshots.file_digests import differing, stamped
from routedeck.core.changes.snapshots.snapshot import Snapshot
from routedeck.core.changes.snapshots.state import Fate, StateStore

MAX_BUFFERED = 64 * 2**20
"""The most bytes held in memory for a turn whose end could not be written to a full disk."""


class ChangeTracker:
    def __init__(self, folder: Path, env: Mapping[str, str] | None = None) -> None:
        self.folder = folder.resolve()
        self._env = env
        self._buffered_end: tuple[Snapshot, TurnEdits, InMemoryObjectStore] | None = None

    @property
    def begun(self) -> bool:
        return bool(self._read().state.root)

    @property
    def fate(self) -> Fate | None:
        return self._read().state.fate

    @property
    def snapshot_id(self) -> str:
        """Identifies the current snapshot among those of this thread."""
        return self._read().state.snapshot_id()

    @property
    def base_commit(self) -> str:
        """The commit that was checked out under the snapshot."""
        return self._read().snapshot.context.head

    @property
    def worktree(self) -> Path | None:
        """The worktree's root, or None if it does not exist."""
        return place if (place := self.folder / "worktree").is_dir() else None

    # Recording a turn

    def root_for(self, folder: Path) -> Path | None:
        """The root under which a turn in this folder would be recorded, if any."""
        store = self._read()
        return store.work_root if store.state.root else repository_root(folder, store.env)

    def begin(self, folder: Path, *, observed: bool = False) -> None:
        """Starts a turn, or continues one that was never ended.

        `observed` means that the child's writes and commands will be reported.
        """
        with self._locked() as store:
            root = store.work_root if store.state.root else required_root(folder, store.env)
            here = folder.resolve()
            if not here.is_relative_to(root) or (
                here.is_relative_to(self.folder) and root != self.worktree
            ):
                raise Refusal(
                    "WRONG_FOLDER",
                    f"This work continues in {root}.",
                    "To work in another folder, start a new run.",
                )
            if not store.state.turn_open:
                _repair(store)
                store.bind(root)
                record_turn.open_turn(store, folder, observed=observed)

    def before_write(self, paths: Iterable[Path]) -> None:
        """Stores the content of files that a child's tool is about to write."""
        with self._locked() as store:
            record_turn.before_write(store, paths)

    def wrote(self, paths: Iterable[Path]) -> None:
        with self._locked() as store:
            record_turn.wrote(store, paths)

    def commands_started(self, since_ns: int | None = None) -> None:
        """Notes a command's start. If it may be running already, `since_ns` is a time before."""
        with self._locked() as store:
            record_turn.set_commands(store, running=True, since_ns=since_ns)

    def commands_ended(self) -> None:
        with self._locked() as store:
            record_turn.set_commands(store, running=False)

    def is_ignored(self, path: Path) -> bool:
        """Whether it is an ignored file that exists, and that this work has not written."""
        return record_turn.is_ignored(self._read(), path)

    def end(self) -> None:
        """Records the open turn, and rolls back an interrupted apply or undo."""
        state = self._read().state
        if state.turn_open or state.writing or state.rebasing_onto:
            with self.between_turns():
                pass

    def buffer_turn_end(self) -> None:
        """Holds the turn's last edits in memory after `end` failed, for a later `end`."""
        store = self._read()
        if store.state.turn_open and store.work_root.is_dir():
            held = InMemoryObjectStore(store.objects)
            last = store.snapshotter(objects=held, budget=MAX_BUFFERED).refresh_all(store.snapshot)
            self._buffered_end = store.snapshot, last, held

    def capture(self, folder: Path, commit: str | None, staged: bytes = b"") -> None:
        """Snapshots changes that no run made: a commit with what is staged on it, or the files."""
        with self._locked() as store:
            store.bind(required_root(folder, store.env))
            store.state.commit, store.state.staged = commit or "", staged
            if not commit:
                store.snapshotter().restart_from_disk(store.snapshot, set())
            store.save()
            record_turn.share_snapshot(store)

    def has_drifted(self) -> bool:
        """Whether a file that is not ignored may differ from the snapshot. Writes nothing."""
        store = self._read()
        if store.state.commit or store.state.turn_open or not store.work_root.is_dir():
            return False
        return store.snapshotter().has_drifted(store.snapshot)

    def check_in_place(self) -> None:
        """Refuses if changes made in the user's folder have since been reverted there."""
        with self._locked() as store:
            state = store.state
            if not state.isolated and (gone := record_turn.reverted(store, state.active_turns)):
                message = "Your files no longer hold its changes to {}."
                hint = "Bring them back, as with `git stash pop`, and review it again."
                raise refusal("CHANGE_NOT_IN_FILES", message, hint, state.repo_root, gone)

    # Reading the change

    def change(self, since: str | None = None, *, limit: int | None = None) -> Change:
        """The change of all ended turns, or of those after the snapshot with the id `since`."""
        store = self._read()
        state, first = store.state, store.state.first
        if since is not None:
            counts = reversed(range(len(state.turns) + 1))
            first = next((n for n in counts if state.snapshot_id(n) == since), -1)
            if first < 0:
                raise BadInput("UNKNOWN_MARK", f"{since!r} is not a snapshot of this work.")
        report = DiffBuilder(state.repo_root, limit)
        if any(state.turns[first:]):
            with store.objects.scratch() as scratch:
                report.include(edits.combine(state.turns[first:], scratch), scratch)
        report.name_ignored(state.ignored)
        return report.change(state.snapshot_id())

    def difference_from(self, other: "ChangeTracker") -> Change:
        """The change that leads from the result of other work, on the same files, to this one's."""
        store = self._read()
        report = DiffBuilder(store.state.repo_root)
        with store.objects.scratch() as scratch:
            theirs, ours = (
                edits.net_edits(edits.combine(state.active_turns, scratch))
                for state in (other._read().state, store.state)
            )
            report.include(edits.between(theirs, ours), scratch)
        return report.change()

    def patch(self) -> bytes:
        """The change as a patch for `git apply` at the repository's root."""
        store = self._read()
        if not store.state.turns:
            return b""
        with store.objects.scratch() as scratch:
            whole = edits.net_edits(edits.combine(store.state.active_turns, scratch))
            if lost := [name for name, edit in whole.items() if not edit.kept]:
                message = "A patch would be incomplete, because no copy was kept of {}."
                raise refusal(
                    "CONTENT_NOT_KEPT", message, "Read the diff.", store.state.repo_root, lost
                )
            return builder.patch(whole, scratch)

    def changed_since(self, stamp: Mapping[str, str]) -> list[str]:
        """The stamped files that have changed since, wherever they were applied. Runs no git."""
        store, digests = self._read(), []
        if store.state.fate in ("merged", "discarded"):
            return []  # Only its snapshot is left, and that cannot change.
        for path, was in stamped(stamp):
            if path.is_relative_to(store.worktree):
                name = bytes(path.relative_to(store.worktree))
                applied, landed = store.state.merged.get(name, ("", ""))
                path, was = at(_current_root(store), name), landed if was == applied else was
            digests.append((path, was))
        return differing(digests)

    # The worktree

    def make_worktree(self, folder: Path, plan_work: Path | None = None) -> Path:
        """Creates the worktree, and returns the counterpart of `folder` in it.

        With the folder of other work, such as a plan's, it starts from that work's files.
        """
        with self._locked() as store:
            root = required_root(folder, store.env)
            place = store.worktree / folder.resolve().relative_to(root)
            if not store.state.root:
                store.bind(root)
                source, selection = working_copy.fill(store)
                if plan_work:
                    with ChangeTracker(plan_work, self._env).between_turns() as plan:
                        contents.put_snapshot(plan, store, source)
                        store.state.plan_turns = len(plan.state.turns)
                    store.snapshotter().refresh_files(
                        store.snapshot, store.snapshot.coverage.counted
                    )
                working_copy.relocate(store, selection)
                store.state.left_out = selection.too_large
                store.state.made_at = time.time()
                store.save()
            elif not (store.state.in_worktree and root == store.state.repo_root):
                raise Refusal(
                    "ALREADY_BEGUN", "This work began in another folder.", "Start a new run for it."
                )
            place.mkdir(parents=True, exist_ok=True)
            return place

    @property
    def left_out(self) -> list[str]:
        """The untracked files and folders that were too large to copy into the worktree."""
        return [name.decode(errors="replace") for name in self._read().state.left_out]

    def record_manual_edits(self) -> None:
        with self.between_turns() as store:
            record_turn.record_manual_edits(store)

    def apply(self) -> Outcome:
        with self.between_turns() as store:
            return apply.apply(store)

    def undo(self) -> Outcome:
        with self.between_turns() as store:
            return apply.undo(store)

    def discard(self, *, force: bool = False) -> Outcome:
        with self.between_turns() as store:
            return apply.discard(store, force=force)

    def rebase(self, commit: str, source: Path | None = None) -> list[str]:
        """Moves the worktree and its change onto a commit. Returns the files with conflicts.

        With the folder of another work, it takes that work's change in place of its own.
        """
        with self.between_turns() as store:
            if source:
                names = take_over(store, StateStore(source, self._env), commit)
            else:
                names = rebase_worktree(store, commit)
            return [name.decode(errors="replace") for name in names]

    def mark_landed(self, ignored: Iterable[bytes] = ()) -> list[str]:
        with self.between_turns() as store:
            return apply.mark_landed(store, ignored)

    def _read(self) -> StateStore:
        return StateStore(self.folder, self._env)

    def _locked(self) -> AbstractContextManager[StateStore]:
        return StateStore.locked(self.folder, self._env)

    @contextmanager
    def between_turns(self) -> Iterator[StateStore]:
        """Locks the state, with no turn open and nothing half written."""
        with self._locked() as store:
            _repair(store)
            if store.state.turn_open:
                last = None
                if self._buffered_end:
                    store.snapshot, last, held = self._buffered_end
                    with store.objects.adding() as add:
                        for content in held.contents:
                            add(content)
                record_turn.close_turn(store, last)
                self._buffered_end = None
            yield store


def _repair(store: StateStore) -> None:
    """Deals with an apply, an undo or a rebase that was interrupted."""
    apply.roll_back(store)
    if store.state.rebasing_onto:
        finish_rebase(store)


def _current_root(store: StateStore) -> Path:
    away = store.state.in_worktree
    return store.worktree if away else store.state.repo_root

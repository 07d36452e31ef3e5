"""The folder in which checks and reviewers see a run's snapshot.

It is the run's worktree if there is one. Otherwise it is a copy of the user's folder with the
snapshot's files, so that the user's later edits do not affect it.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from routedeck.core.changes import apply, record_turn
from routedeck.core.changes.copies import contents, working_copy
from routedeck.core.changes.environments import relocation
from routedeck.core.changes.files.caches import is_cache_file
from routedeck.core.changes.files.mirror import remove
from routedeck.core.changes.git.command import at
from routedeck.core.changes.git.repository import Repository
from routedeck.core.changes.snapshots import edits, file_digests
from routedeck.core.changes.snapshots.file_applier import FileApplier, refusal
from routedeck.core.changes.snapshots.snapshotter import alternates_of
from routedeck.core.changes.snapshots.state import StateStore, TrackerState, checkout_folder


class Checkout:
    def __init__(self, work: Path, env: Mapping[str, str]) -> None:
        """`work` is the folder of the run's `ChangeTracker`."""
        self._work, self._env = work.resolve(), env
        store = StateStore(self._work, env)
        self.original = store.state.repo_root
        self.is_worktree = store.state.in_worktree and store.worktree.is_dir()
        self._folder = self._work if self.is_worktree else checkout_folder(self._work)
        self.root = self._folder / "worktree"

    def place_of(self, folder: Path) -> Path:
        """The checkout's counterpart of a folder in the user's repository. Creates it."""
        place = self.root / folder.resolve().relative_to(self.original)
        place.mkdir(parents=True, exist_ok=True)
        return place

    def prepare(self, *, dependencies: bool) -> None:
        """Creates the copy, or resets it to the snapshot."""
        if self.is_worktree:
            return
        with StateStore.locked(self._folder, self._env) as copy:
            work = StateStore(self._work, self._env)
            copy.state = TrackerState()
            copy.bind(self.original)
            commit = work.state.commit
            source, selection = working_copy.fill(copy, untracked=not commit, ignored=dependencies)
            repository = Repository(copy.worktree, copy.env)
            if work.state.staged:
                contents.put_staged(repository, commit, work.state.staged, copy.env)
            elif commit:
                contents.put_commit(repository, commit, copy.env)
            else:
                contents.put_snapshot(work, copy, source)
            if dependencies:
                working_copy.relocate(copy, selection)
                copy.snapshotter().refresh_all(copy.snapshot)
            copy.save()

    def release(self) -> None:
        """Releases the copy for reuse. A worktree stays until it is applied or discarded."""
        if not self.is_worktree and self.root.exists():
            with StateStore.locked(self._folder, self._env) as copy:
                working_copy.release(copy)
            remove(self._folder)

    def check_isolated(self, files: Iterable[str], commands: Sequence[str], folder: Path) -> None:
        """Refuses commands that would run the user's version of one of these changed files.

        The commands run in the checkout's counterpart of `folder`.
        """
        inside = (Path(file) for file in files if Path(file).is_relative_to(self.original))
        names = [bytes(path.relative_to(self.original)) for path in inside]
        copy = working_copy.layout(StateStore(self._folder, self._env))
        relocation.check_isolated(copy, names, self._env, commands, self.place_of(folder))

    def accept_setup(self) -> list[str]:
        """Keeps the setup's new and ignored files out of the diff, and puts all others back.

        In a worktree the replaced versions go to `kept`, since the user may have written them.
        Returns their paths.
        """
        touched = StateStore(self._work, self._env).state.touched
        with StateStore.locked(self._folder, self._env) as store:
            written, snapshot = record_turn.detect_edits(store), store.snapshot
            names = written.keys() - snapshot.coverage.ignored
            undone = {n: written[n] for n in names if written[n].before or n in touched}
            undone = edits.store_originals(undone, alternates_of(snapshot), store.objects)
            back = {name: edit.reverse() for name, edit in undone.items()}
            writer = FileApplier(store.worktree, store.objects, (), store.large, [self.original])
            if lost := [n for n, edit in back.items() if not writer.can_write(n, edit.after)]:
                message = "The setup rewrote {}, of which no copy was kept."
                hint = "Run it in your own folder first."
                raise refusal("SETUP_FAILED", message, hint, self.original, lost)
            kept = apply.set_aside(store, set(back)) if self.is_worktree else []
            writer.write(back)
            store.snapshotter().refresh_files(snapshot, back)
            snapshot.context.earlier_rules.clear()
            store.save()
        return kept

    def stamp(self) -> dict[str, str]:
        """The digest of each changed file in the snapshot, by path."""
        store = StateStore(self._work, self._env)
        with store.objects.scratch() as scratch:
            names = list(edits.combine(store.state.active_turns, scratch))
        # `ChangeTracker.changed_since` maps worktree paths to where the files were applied.
        base = store.worktree if store.state.isolated else self.original
        return file_digests.stamp([at(base, n) for n in names], [at(self.root, n) for n in names])

    def after_checks(self) -> tuple[list[str], list[str]]:
        """Returns the snapshot's files that the checks changed, and the paths moved to `kept`.

        In a worktree the former join the diff. New files count as the checks' output. Those that
        git does not ignore are moved away, so that no later step depends on a file that would not
        be applied. The user may have written any of these meanwhile, so ignored ones are kept too.
        """
        with StateStore.locked(self._folder, self._env) as store:
            made, snapshot = record_turn.detect_edits(store), store.snapshot
            seen = made.keys() - snapshot.coverage.ignored
            rewritten = {name: made[name] for name in seen if made[name].before}
            output = seen - rewritten.keys()
            for name in filter(is_cache_file, output):
                at(store.worktree, name).unlink(missing_ok=True)
            kept = apply.set_aside(store, output)
            snapshot.drop(output)
            record_turn.note_manual_ignored(store, made)
            record_turn.close_turn(store, rewritten)
        names = [name.decode(errors="replace") for name in sorted(rewritten)]
        return names, kept if self.is_worktree else []


def environment_in(folder: Path, env: Mapping[str, str]) -> Mapping[str, str]:
    """The variables for a process that works in this folder of a worktree or a checkout."""
    for root in (folder, *folder.parents):
        if root.name == "worktree" and (root.parent / "copy").is_file():
            return relocation.environment(working_copy.layout(StateStore(root.parent, env)), env)
    return env

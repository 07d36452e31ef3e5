"""Creates a run's worktree, from a spare copy if possible, and releases it as a new spare.

A copy is a folder with three parts: `worktree`, `side` for outside environments, and `copy`, the
record of what was copied. A spare is such a folder in the repository's shared store.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct, field, msgpack

from routedeck.core.base.errors import Problem
from routedeck.core.base.files import replace_file
from routedeck.core.changes.copies import git_folder
from routedeck.core.changes.copies.selection import Selection, Selector
from routedeck.core.changes.environments import relocation
from routedeck.core.changes.environments.layout import Copy
from routedeck.core.changes.files import mirror
from routedeck.core.changes.files.mirror import Manifest
from routedeck.core.changes.files.scan import Listing, differing
from routedeck.core.changes.git.command import at
from routedeck.core.changes.git.repository import Repository
from routedeck.core.changes.snapshots.coverage import Coverage
from routedeck.core.changes.snapshots.shared_store import SHARED_FOLDER, load, shared_lock
from routedeck.core.changes.snapshots.snapshot import Context, Snapshot
from routedeck.core.changes.snapshots.state import StateStore

MAX_SPARES = 2
"""Per kind and repository."""
_PARTS = ("side", "copy", "worktree")


class _Record(Struct, kw_only=True):
    manifest: Manifest = field(default_factory=Manifest)
    table: str = ""
    """The base table of its last snapshot, most of which is still valid."""
    has_ignored: bool = False
    for_trial: bool = False
    """It has only the user's dependencies, and a past commit around them."""


def fill(
    store: StateStore, *, untracked: bool = True, ignored: bool = True
) -> tuple[Snapshot, Selection]:
    """Copies the user's current files to the worktree, and sets `store.snapshot` to match.

    Returns the snapshot of the user's files, and what was copied.
    """
    root, shared = store.state.repo_root, store.shared
    record = _reset(store, _Record(has_ignored=ignored))
    source, snapshotter = shared.load_latest(), store.snapshotter(root)
    tree, coverage = snapshotter.finder.survey()
    selector = Selector(snapshotter.finder, record.manifest.source, store.objects.git)
    selection = selector.select(tree, coverage, untracked=untracked, ignored=ignored)
    store.worktree.mkdir(exist_ok=True)
    with ThreadPoolExecutor() as threads:
        # These two mostly wait for git, so they run in parallel with the copying.
        reading = threads.submit(snapshotter.restart, source, tree, coverage)
        top = threads.submit(git_folder.create, Repository(root, store.env), store.worktree)
        mirror.update(root, store.worktree, selection.wanted, record.manifest)
        reading.result()
        top.result()
    for folder in coverage.repositories:
        git_folder.create(Repository(at(root, folder), store.env), at(store.worktree, folder))
    shared.save_latest(shared.save(source))

    store.state.isolated = True
    store.snapshot = _snapshot_of_copy(store, source, record)
    record.table, record.has_ignored = shared.save(store.snapshot).base, ignored
    replace_file(store.folder / "copy", msgpack.encode(record), durable=False)
    return source, selection


@contextmanager
def refilling_for_trial(store: StateStore) -> Iterator[Manifest]:
    """Empties the worktree of all but what the manifest lists, which the block updates."""
    record = _reset(store, _Record(for_trial=True))
    store.worktree.mkdir(exist_ok=True)
    yield record.manifest
    record.for_trial = True
    replace_file(store.folder / "copy", msgpack.encode(record), durable=False)


def trim_spares(changes: Path) -> None:
    """Removes the spares that trials kept beyond the usual number."""
    with shared_lock(changes):
        for spares in changes.glob(f"{SHARED_FOLDER}/*/spares"):
            for spare in list(spares.glob("trial-*"))[MAX_SPARES:]:
                with suppress(FileNotFoundError):
                    mirror.remove(spare.rename(spare.with_name(f"leaving-{spare.name}")))


def layout(store: StateStore) -> Copy:
    return Copy(store.state.repo_root, store.worktree, store.folder / "side")


def relocate(store: StateStore, selection: Selection) -> None:
    """Makes the copied environments point at the worktree."""
    written = relocation.relocate(
        layout(store), selection.wanted.files, selection.ignored, {**store.env, **store.given_env}
    )
    coverage = store.snapshot.coverage
    covered = {name for name in written if not coverage.is_skipped(name)}
    coverage.ignored |= covered - store.snapshot.keys.keys()
    store.snapshotter().refresh_files(store.snapshot, covered)


def not_as_copied(store: StateStore, files: Listing) -> set[bytes]:
    """The given worktree files that were added or changed since they were copied."""
    copied = _record(store.folder).manifest.target if files else {}
    return {name for name, key in files.items() if copied.get(name) != key}


def release(store: StateStore) -> None:
    """Removes the worktree. Commits and stashes that were made there stay in `commits`."""
    leaving = store.folder / "leaving"
    mirror.remove(leaving)
    if not store.worktree.exists():
        _remove_parts(store.folder)
        return
    leaving.mkdir()
    _move_parts(store.folder, leaving)
    worktree, record = leaving / "worktree", _record(leaving)

    def archive_repository(folder: bytes, names: list[bytes]) -> bool:
        if b".git" in names:
            git_folder.archive(at(worktree, folder), at(store.folder / "commits", folder))
        return True

    present = mirror.scan_all(worktree, archive_repository)
    if record.for_trial:
        mirror.remove(store.folder / "commits")
    spares, kind = store.shared.spares, _kind(record)
    # Keep no spare of another run's worktree: it is useless once that worktree is removed.
    is_wanted = store.state.shared and store.folder.parent not in store.state.repo_root.parents
    has_room = record.manifest.target and len(list(spares.glob(f"{kind}-*"))) < MAX_SPARES
    # A trial goes through many copies, and trims its spares when it ends.
    if is_wanted and (has_room or record.for_trial):
        mirror.drop_changes(worktree, record.manifest, present)
        replace_file(leaving / "copy", msgpack.encode(record), durable=False)
        spares.mkdir(exist_ok=True)
        leaving.rename(spares / f"{kind}-{os.urandom(4).hex()}")
    mirror.remove(leaving)


def _reset(store: StateStore, like: _Record) -> _Record:
    """Leaves in the worktree only what its record lists, after taking a spare of that kind."""
    is_spare = not store.worktree.exists() and _take_spare(store, _kind(like))
    record = _record(store.folder)
    if not (is_spare and mirror.is_untouched(store.worktree, record.manifest)):
        mirror.drop_changes(store.worktree, record.manifest)
    # Remove the record first, so that an interrupted copy is rebuilt from scratch.
    (store.folder / "copy").unlink(missing_ok=True)
    return record


def _take_spare(store: StateStore, kind: str) -> bool:
    arriving = store.folder / "arriving"
    mirror.remove(arriving)
    _remove_parts(store.folder)
    for spare in store.shared.spares.glob(f"{kind}-*"):
        # Another run may take it first.
        with suppress(FileNotFoundError):
            spare.rename(arriving)
            _move_parts(arriving, store.folder)
            arriving.rmdir()
            return True
    return False


def _snapshot_of_copy(store: StateStore, source: Snapshot, record: _Record) -> Snapshot:
    """Derives the copy's snapshot from the original's, without reading the copied files."""
    snapshot, manifest = Snapshot(), record.manifest
    with suppress(Problem, FileNotFoundError):
        snapshot = store.shared.from_table(record.table)
    keys = {name: key for name in source.keys if (key := manifest.target.get(name))}
    changed = differing(snapshot.keys, keys)
    snapshot.drop(changed - keys.keys())
    unsure = set()
    for name in changed & keys.keys():
        snapshot.put(name, keys[name], source.oids.get(name, ""))
        if manifest.source[name] != source.keys[name]:
            unsure.add(name)
    theirs = source.coverage
    coverage = Coverage(
        ignored=theirs.ignored.copy(),
        skipped=theirs.skipped.copy(),
        repositories=theirs.repositories,
    )
    snapshot.context = Context(
        coverage=coverage, alternates=source.context.alternates, head=source.context.head
    )
    store.snapshotter(store.worktree).refresh_files(snapshot, unsure)
    return snapshot


def _record(folder: Path) -> _Record:
    with suppress(Problem):
        return load(folder / "copy", _Record)
    return _Record()


def _kind(record: _Record) -> str:
    return "trial" if record.for_trial else "whole" if record.has_ignored else "source"


def _move_parts(source: Path, target: Path) -> None:
    for part in _PARTS:
        with suppress(FileNotFoundError):
            (source / part).rename(target / part)


def _remove_parts(folder: Path) -> None:
    mirror.remove(folder / "side")
    (folder / "copy").unlink(missing_ok=True)

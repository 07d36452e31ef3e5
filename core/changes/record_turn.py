"""Records a turn: tracks the files during it, and stores what the child may have changed."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from routedeck.core.changes.files.caches import is_cache_file
from routedeck.core.changes.git.command import at
from routedeck.core.changes.git.object_store import FileVersion
from routedeck.core.changes.git.repository import parents
from routedeck.core.changes.snapshots.attribution import OpenTurn, attribute
from routedeck.core.changes.snapshots.edits import (
    Conflict,
    FileEdit,
    TurnEdits,
    combine,
    net_edits,
    rebase,
    store_originals,
)
from routedeck.core.changes.snapshots.file_applier import FileApplier, back_up_large
from routedeck.core.changes.snapshots.format_1 import old_worktree_snapshot
from routedeck.core.changes.snapshots.snapshotter import alternates_of
from routedeck.core.changes.snapshots.state import StateStore
from routedeck.core.rules.key_files import named_as_key_file

_UNTOUCHED_SECONDS = 5
"""A worktree this new is assumed to have no manual edits, which saves a scan."""


def open_turn(store: StateStore, folder: Path, *, observed: bool) -> None:
    state = store.state
    if state.fate in ("undone", "discarded"):
        state.first, state.ignored = len(state.turns), {}
    if state.fate:
        state.isolated, state.fate = False, None
    if state.isolated:
        if time.time() - state.made_at > _UNTOUCHED_SECONDS:
            record_manual_edits(store)
        state.made_at = 0
        store.snapshot.context.earlier_rules.clear()
    else:
        _snapshot_before_turn(store, folder)
    state.turn_open, state.turn = True, OpenTurn(commands_run=state.isolated or not observed)
    store.save()
    share_snapshot(store)


def before_write(store: StateStore, paths: Iterable[Path]) -> None:
    turn, snapshot, names = _turn(store), store.snapshot, names_in(store, paths)
    _cover(store, names)
    edits = store.snapshotter().refresh_files(snapshot, names)
    # A file first seen in a folder that no snapshot covers existed before, so it is no edit.
    edits = {n: e for n, e in edits.items() if e.before or not snapshot.coverage.is_skipped(n)}
    # The tool may be about to replace the user's only copy.
    turn.written -= names
    turn.add(edits)
    turn.writing |= names
    back_up_large(store.work_root, {name: snapshot.entry(name) for name in names}, store.large)
    store.save()


def wrote(store: StateStore, paths: Iterable[Path]) -> None:
    turn, snapshot, names = _turn(store), store.snapshot, names_in(store, paths)
    unannounced = names - turn.writing
    # These have no earlier version to compare with, so they are listed but not diffed.
    unknown = {n for n in unannounced - snapshot.keys.keys() if snapshot.coverage.is_skipped(n)}
    edits = store.snapshotter().refresh_files(snapshot, unknown)
    store.state.ignored |= edits
    snapshot.drop(unknown)

    names -= unknown
    _cover(store, names)
    turn.claim(unannounced - turn.written)
    turn.writing |= names
    turn.add(store.snapshotter().refresh_files(snapshot, names))
    turn.writing -= names
    turn.written |= names
    store.save()


def set_commands(store: StateStore, *, running: bool, since_ns: int | None = None) -> None:
    turn = _turn(store)
    if store.state.isolated or turn.commands_run == running:
        return
    edits = store.snapshotter().refresh_all(store.snapshot)
    if since_ns is None:
        turn.add(edits)
    else:
        turn.commands_run = True
        turn.add(edits, {name for name in edits if _last_change(store.work_root, name) < since_ns})
    turn.commands_run = running
    store.save()


def close_turn(store: StateStore, last_edits: TurnEdits | None = None) -> None:
    """Ends the turn and records its edits. `last_edits` replaces the final scan."""
    state, snapshot, turn = store.state, store.snapshot, _turn(store)
    if last_edits is None and not turn.commands_run and store.work_root.is_dir():
        # Any other change since the last command is the user's, so no full scan is needed.
        last_edits = store.snapshotter().refresh_files(snapshot, turn.written | turn.writing)
    turn.add(detect_edits(store) if last_edits is None else last_edits)
    # A key file usually has no other copy, so `undo` must be able to restore it.
    overwritten = (
        name
        for author, edits in turn.parts
        for name, edit in edits.items()
        if author != "user" and name in snapshot.coverage.ignored and edit.before and edit.kept
    )
    _cover(store, {name for name in overwritten if named_as_key_file(at(store.work_root, name))})

    result = attribute(turn, snapshot.coverage.ignored)
    turns = [
        store_originals(edits, alternates_of(snapshot), store.objects) for edits in result.turns
    ]
    _cover(store, {name for edits in turns for name in edits})
    state.turns += turns if turns or not result.by_user else [{}]
    if not state.isolated:
        state.landed += turns
        state.uncertain |= result.uncertain
    for edits in result.ignored:
        note_ignored(store, edits)
    for name in state.ignored.keys() & snapshot.coverage.counted:
        _note_superseded(store, name, state.ignored.pop(name).before)
    state.turn_open, state.turn = False, None
    store.save()
    share_snapshot(store)


def detect_edits(store: StateStore) -> TurnEdits:
    """The edits since the last snapshot. Empty if the folder was deleted."""
    return store.snapshotter().refresh_all(store.snapshot) if store.work_root.is_dir() else {}


def manual_edits(store: StateStore) -> TurnEdits:
    """The edits in the worktree since the last snapshot."""
    if not store.worktree.is_dir():
        return {}
    if store.state.isolated:
        return store.snapshotter(store.worktree).refresh_all(store.snapshot)
    # 0.3.0 kept an applied worktree that had manual edits. Later turns ran in the user's folder.
    snapshot = old_worktree_snapshot(store.folder, store.state.turns, store.objects)
    return store.snapshotter(store.worktree).refresh_all(snapshot)


def record_manual_edits(store: StateStore) -> None:
    """Records manual edits as a turn, since a worktree's diff covers all its changes."""
    if store.state.in_worktree and (edits := manual_edits(store)):
        note_manual_ignored(store, edits)
        close_turn(store, edits)


def note_manual_ignored(store: StateStore, edits: TurnEdits) -> None:
    """Notes what the user may have written in ignored files, to keep when the worktree goes."""
    for name in edits.keys() & store.snapshot.coverage.ignored:
        _note_superseded(store, name, edits[name].after)


def reverted(store: StateStore, turns: list[TurnEdits]) -> TurnEdits:
    """The reverse of each edit in these turns that the user's folder no longer contains."""
    whole, gone = net_edits(combine(turns, store.objects)), {}
    present = FileApplier(store.state.repo_root, store.objects, (), store.large).present(whole)
    for name, edit in whole.items():
        with suppress(Conflict):
            if rebase(edit.reverse(), present.get(name), store.objects) == present.get(name):
                gone[name] = edit.reverse()
    return gone


def note_ignored(store: StateStore, edits: TurnEdits) -> None:
    known = store.state.ignored
    for name, edit in edits.items():
        earlier = known.pop(name, None)
        if earlier and earlier.after != edit.before:
            _note_superseded(store, name, edit.before)
        before = (earlier or edit).before
        if before != edit.after and not is_cache_file(name):
            known[name] = FileEdit(before, edit.after)


def _note_superseded(store: StateStore, name: bytes, version: FileVersion | None) -> None:
    if version and version.oid and not is_cache_file(name):
        store.state.superseded.append((name, version))


def is_ignored(store: StateStore, path: Path) -> bool:
    snapshot = store.snapshot
    for name in names_in(store, [path]) - snapshot.coverage.counted:
        if not os.path.lexists(at(store.work_root, name)):
            return False
        if name in snapshot.keys:
            return name in snapshot.coverage.ignored
        return snapshot.coverage.is_skipped(name) or bool(
            store.snapshotter().ignored_of(snapshot, [name])
        )
    return False


def names_in(store: StateStore, paths: Iterable[Path]) -> set[bytes]:
    """The names of these paths and their link targets that lie in the working tree."""
    both = (end for path in paths for end in (path.parent.resolve() / path.name, path.resolve()))
    inside = (end.relative_to(store.work_root) for end in both if store.work_root in end.parents)
    return {bytes(name) for name in inside if ".git" not in name.parts}


def _snapshot_before_turn(store: StateStore, folder: Path) -> None:
    state = store.state
    tree, changed = store.snapshotter().restart_from_disk(store.snapshot, state.touched)
    if changed and state.snapshot:
        # Remove from the diff what the user has reverted, so that it matches the snapshot.
        state.turns.append(reverted(store, state.active_turns))
        state.landed.append(reverted(store, state.landed))
    inside = bytes(folder.resolve().relative_to(state.repo_root))
    with_files = {name.rpartition(b"/")[0] for name in tree.files}
    made = {parent for turn in state.landed for name in turn for parent in parents(name)}
    state.folders |= {inside, *parents(inside), *(tree.folders.keys() - with_files)} - made


def _turn(store: StateStore) -> OpenTurn:
    store.state.turn = store.state.turn or OpenTurn()
    return store.state.turn


def _cover(store: StateStore, names: set[bytes]) -> None:
    coverage = store.snapshot.coverage
    coverage.counted |= names
    coverage.ignored -= names


def share_snapshot(store: StateStore) -> None:
    """Lets the next run in the user's folder start from the snapshot that was just saved."""
    if store.state.shared and store.state.snapshot and not store.state.isolated:
        store.shared.save_latest(store.state.snapshot)


def _last_change(root: Path, name: bytes) -> int:
    """The latest ctime of a file and its parents. Moving a folder changes only the parents'."""
    places = (at(root, part) for part in (name, *parents(name), b""))
    return max(place.lstat().st_ctime_ns for place in places if os.path.lexists(place))

"""Applies, undoes and discards a run's changes. Each step is reversible.

Whether work may be applied is decided before this, in `core/rules/readiness.py`.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Hint, option
from routedeck.core.base.umask import umask_in
from routedeck.core.changes import record_turn
from routedeck.core.changes.copies import working_copy
from routedeck.core.changes.files.caches import is_cache, is_cache_file
from routedeck.core.changes.files.scan import Listing, scan, statuses
from routedeck.core.changes.git.command import at
from routedeck.core.changes.git.object_store import FileVersion
from routedeck.core.changes.snapshots import edits
from routedeck.core.changes.snapshots.edits import FileEdit, Steps, TurnEdits
from routedeck.core.changes.snapshots.file_applier import FileApplier, back_up_large, refusal
from routedeck.core.changes.snapshots.file_digests import file_digest
from routedeck.core.changes.snapshots.state import StateStore, Undone


class Outcome(NamedTuple):
    """The paths to tell the user about after an apply, undo or discard."""

    uncertain: list[str]
    """Files that were undone although the user may have changed them."""
    kept: list[str]
    """Ignored files that were moved to `kept` instead of being lost."""


def apply(store: StateStore) -> Outcome:
    """Applies the worktree's change, or reverses the last `undo` or `discard`."""
    state = store.state
    if state.isolated and state.fate in (None, "discarded"):
        _apply_worktree(store)
        return Outcome([], _release(store))
    if state.undone:
        _reverse_undo(store)
    elif state.fate == "undone":  # Undone by 0.3.0, which did not record what an undo wrote.
        state.landed = [_write(store, edits.combine(state.active_turns, store.objects))]
        state.fate = "applied"
        store.save()
    else:
        message = "Its changes are in your files already."
        raise Refusal("ALREADY_SETTLED" if state.isolated else "NO_WORKTREE", message)
    return Outcome([], [])


def undo(store: StateStore) -> Outcome:
    state = store.state
    landed = edits.combine(state.landed, store.objects)
    back = {name: [edit.reverse() for edit in made[::-1]] for name, made in landed.items()}
    replaced = {} if state.isolated else _replaced_ignored(store)
    deleted = {name for name in replaced if not os.path.lexists(at(state.repo_root, name))}
    back |= {name: [FileEdit(None, replaced.pop(name).after)] for name in deleted}
    if not (back or replaced) or state.fate == "undone":
        hint = "Discard the worktree instead." if state.in_worktree else None
        raise Refusal("NOTHING_TO_UNDO", "None of this work is in your files.", hint)
    # An ignored file may be a log or a database in use, so its old version goes to `kept`.
    old = [(name, edit.after) for name, edit in replaced.items() if edit.after]
    kept = _keep_versions(store, [*old, *state.superseded])
    state.superseded = []
    plan = _write(store, back)
    state.undone.append(Undone(plan, len(state.turns)))
    state.landed, state.fate = [], "undone"
    store.save()
    return Outcome(_paths(state.repo_root, state.uncertain & plan.keys()), kept)


def discard(store: StateStore, *, force: bool) -> Outcome:
    """Removes the worktree, reversibly. Unrecorded manual edits in it require `force`."""
    state = store.state
    if not (state.isolated or store.worktree.exists()):
        hint = "Its changes are in your files already."
        raise Refusal("NO_WORKTREE", "This work has no worktree.", hint)
    manual = record_turn.manual_edits(store)
    if not force and (names := manual.keys() - store.snapshot.coverage.ignored):
        raise refusal(
            "UNRECORDED_WORK",
            "The worktree holds edits that the agent did not make, in {}.",
            Hint.of("To discard them too, add ", option("force"), "."),
            store.worktree,
            names,
        )
    kept = []
    if state.in_worktree or state.fate == "merged":
        record_turn.close_turn(store, manual)
        state.fate = "discarded"
    else:
        kept = set_aside(store, {name for name in manual if not is_cache_file(name)})
    store.save()
    return Outcome([], kept + _release(store))


def mark_landed(store: StateStore, ignored: Iterable[bytes]) -> list[str]:
    """Removes the worktree of a change that was committed. Returns the files moved to `kept`."""
    kept = set_aside(store, set(ignored)) if store.state.in_worktree else []
    store.state.fate = "landed"
    store.save()
    return kept + _release(store)


def mark_merged(store: StateStore) -> list[str]:
    """Removes the worktree of a stage that is in its plan's work. Returns what moved to `kept`."""
    store.state.fate = "merged"
    store.save()
    return _release(store)


def roll_back(store: StateStore) -> None:
    """Reverts an apply, an undo or a merge that was interrupted."""
    if store.state.merging:
        FileApplier(store.worktree, store.objects, (), store.large).roll_back(store.state.merging)
        store.state.merging = {}
        store.save()
    if store.state.writing:
        _applier(store).roll_back(store.state.writing)
        store.state.writing = {}
        store.save()


def set_aside(store: StateStore, names: set[bytes]) -> list[str]:
    """Moves files from the worktree to `kept`. Returns their new paths."""
    paths = []
    for name, _ in list(statuses(store.worktree, sorted(names))):
        target = at(_kept_folder(store, name), name)
        target.parent.mkdir(parents=True, exist_ok=True)
        paths.append(str(at(store.worktree, name).rename(target)))
    return paths


def _keep_versions(store: StateStore, versions: Iterable[tuple[bytes, FileVersion]]) -> list[str]:
    """Writes these file versions to `kept`. Returns their paths."""
    paths = []
    for name, version in dict.fromkeys(versions):
        (folder := _kept_folder(store, name)).mkdir(parents=True, exist_ok=True)
        FileApplier(folder, store.objects, (), store.large).write({name: FileEdit(None, version)})
        paths.append(str(at(folder, name)))
    return paths


def _kept_folder(store: StateStore, name: bytes) -> Path:
    """The `kept` folder, or a numbered subfolder if the name is already taken there."""
    folder, number = store.kept, 1
    while os.path.lexists(path := at(folder, name)) or any(map(Path.is_file, path.parents)):
        folder, number = store.kept / f"~{number}", number + 1
    return folder


def _apply_worktree(store: StateStore) -> None:
    state = store.state
    record_turn.record_manual_edits(store)
    steps = edits.combine(state.active_turns, store.objects)
    whole = edits.net_edits(steps)
    # Also apply the ignored files that commands created, since the checks ran with them.
    writer = _applier(store)
    made = {
        name: edit
        for name, edit in state.ignored.items()
        if not edit.before and writer.is_free(name) and writer.can_write(name, edit.after)
    }
    state.landed = [_write(store, steps | {name: [edit] for name, edit in made.items()})]
    state.merged |= {
        name: (file_digest(at(store.worktree, name)), file_digest(at(state.repo_root, name)))
        for name in whole
    }
    state.fate = "applied"
    store.save()


def _reverse_undo(store: StateStore) -> None:
    state = store.state
    undone = state.undone[-1]
    plan = _write(store, {name: [edit.reverse()] for name, edit in undone.edits.items()})
    state.undone.pop()
    # A turn after an undo starts a new diff, so the restored edits are added to that diff.
    if undone.turns <= state.first:
        state.turns.append(plan)
        store.snapshotter(state.repo_root).restart_from_disk(store.snapshot, state.touched)
    state.landed.append(plan)
    state.fate = "applied"
    store.save()


def _replaced_ignored(store: StateStore) -> TurnEdits:
    """Edits that restore each ignored file that commands changed or deleted."""
    earlier = {name: edit.before for name, edit in store.state.ignored.items()}
    return {name: FileEdit(None, entry) for name, entry in earlier.items() if entry and entry.oid}


def _release(store: StateStore) -> list[str]:
    """Removes the worktree, after moving the files that exist only there to `kept`."""
    state, kept = store.state, []
    if store.worktree.exists():
        applied = {name for turn in state.landed for name in turn}
        last = {name: edit.after for turn in state.turns for name, edit in turn.items()}
        back_up_large(
            store.worktree, {n: e for n, e in last.items() if n not in applied}, store.large
        )
        kept = set_aside(store, (state.ignored.keys() | _uncovered_work(store)) - applied)
        last_seen = {(name, edit.after) for name, edit in state.ignored.items()}
        kept += _keep_versions(store, (row for row in state.superseded if row not in last_seen))
        state.superseded = []
        store.save()
    working_copy.release(store)
    return kept


def _uncovered_work(store: StateStore) -> set[bytes]:
    """New and changed files, except caches, in ignored folders too large to snapshot."""
    coverage = store.snapshot.coverage
    files: Listing = {}
    for folder in coverage.skipped:
        files |= scan(store.worktree, lambda name, names: not is_cache(name, names), folder).files
    changed = working_copy.not_as_copied(store, files) - coverage.counted
    return {name for name in changed if not is_cache_file(name)}


def _applier(store: StateStore) -> FileApplier:
    state, sources = store.state, (store.worktree, store.kept)
    umask = umask_in(store.given_env)
    return FileApplier(state.repo_root, store.objects, state.folders, store.large, sources, umask)


def _write(store: StateStore, steps: Steps) -> TurnEdits:
    writer = _applier(store)
    plan = store.state.writing = writer.plan(steps)
    store.save()
    writer.write(plan)
    store.state.writing = {}
    return plan


def _paths(root: Path, names: Iterable[bytes]) -> list[str]:
    return [str(at(root, name)) for name in sorted(names)]

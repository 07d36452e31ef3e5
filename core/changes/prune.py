"""Removes runs' folders, and the shared content that no other run needs."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from routedeck.core.base.errors import Problem
from routedeck.core.changes.files.mirror import remove
from routedeck.core.changes.snapshots.edits import TurnEdits
from routedeck.core.changes.snapshots.shared_store import SHARED_FOLDER, SharedStore, shared_lock
from routedeck.core.changes.snapshots.state import StateStore, checkout_folder


def remove_work(changes: Path, names: Collection[str]) -> None:
    """Removes these runs' folders in `changes`, and the content that only they refer to."""
    folders = [path for name in names for path in (changes / name, checkout_folder(changes / name))]
    if not any(folder.exists() for folder in folders):
        return
    with shared_lock(changes, exclusive=True):
        leaving = list(_readable(folders))
        # Prune the shared stores first: after an interruption, the folders still refer to them.
        for shared in {store.state.shared for store in leaving} - {""}:
            touched = {name for store in leaving for turn in store.state.turns for name in turn}
            _prune(changes, shared, folders, touched)
        for folder in folders:
            remove(folder)


def prune_all(changes: Path) -> None:
    """Removes the spare copies, and all content that no run refers to."""
    with shared_lock(changes, exclusive=True):
        for folder in list(filter(Path.is_dir, (changes / SHARED_FOLDER).iterdir())):
            _prune(changes, folder.name, (), set())


def _prune(changes: Path, name: str, leaving: Collection[Path], touched: set[bytes]) -> None:
    shared = SharedStore(changes / SHARED_FOLDER / name)
    others = (path.parent for path in changes.glob("*/state") if path.parent not in leaving)
    staying = [store for store in _readable(others) if store.state.shared == name]
    if not staying:
        remove(shared.folder)
        return
    remove(shared.spares)
    shared.latest.unlink(missing_ok=True)
    tables: set[str] = set()
    wanted: set[str] = set()
    for store in staying:
        if saved := store.state.snapshot:
            snapshot = shared.load(saved)
            wanted.update(snapshot.oids.values())
            if any(row is None and file in touched for file, row in saved.rows.items()):
                # Its base table still names a file of the removed work, so write a new table.
                store.state.snapshot = saved = shared.save(snapshot, anew=True)
                store.save()
            tables.add(saved.base)
            rules = snapshot.context.earlier_rules.values()
            wanted.update(entry.oid for entry in rules if entry)
        wanted.update(version.oid for _, version in store.state.superseded)
        edits = (edit for turn in _all_edits(store) for edit in turn.values())
        wanted.update(side.oid for edit in edits for side in (edit.before, edit.after) if side)
    for table in list(shared.tables.glob("*")):
        if table.name not in tables:
            table.unlink()
    staying[0].objects.keep_only(wanted)


def _all_edits(store: StateStore) -> Iterator[TurnEdits]:
    state = store.state
    yield from (*state.turns, *state.landed, state.ignored, state.writing, state.merging)
    yield from (undone.edits for undone in state.undone)
    yield from (edits for _, edits in (state.turn.parts if state.turn else ()))


def _readable(folders: Iterable[Path]) -> Iterator[StateStore]:
    for folder in folders:
        with suppress(Problem):
            yield StateStore(folder, None)

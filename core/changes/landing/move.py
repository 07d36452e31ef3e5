"""Moves a branch to new commits, with the index and the files of its checkout.

The order is that of `git merge`: files, index, then the ref, which decides. Until the ref has
moved, the plan on disk lets this process or the next one put the rest back.
"""

import fcntl
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from msgspec import Struct, msgpack

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.files import replace_file
from routedeck.core.base.umask import umask_in
from routedeck.core.changes.git.command import Git, joined
from routedeck.core.changes.landing.branch import Target, checkout_of, is_on_branch, tip_of
from routedeck.core.changes.landing.merge import merge_onto
from routedeck.core.changes.landing.stage import Stage, hidden_files
from routedeck.core.changes.snapshots.edits import Steps, TurnEdits
from routedeck.core.changes.snapshots.file_applier import FileApplier, refusal
from routedeck.core.changes.snapshots.state import StateStore

_Entry = tuple[bytes, bytes]
"""The mode and the id of a file in a tree or an index."""
_IndexEdits = dict[bytes, tuple[_Entry | None, _Entry | None]]
_UNMERGED = (b"unmerged", b"")


class BranchMoved(Exception):
    """The branch is no longer where the commits were made on, or is checked out elsewhere."""


class Move(Struct, kw_only=True):
    target: Target
    old: str
    """Empty if the branch does not exist yet."""
    base: str
    """The commit that the new ones follow."""
    new: str
    checkout: bytes | None
    umask: int = 0o022
    index: _IndexEdits = {}


def check_fits(stage: Stage, checkout: Path, base: str, new: str, steps: Steps) -> None:
    """Refuses if the commits would overwrite uncommitted or staged work in the checkout."""
    _plan(stage, checkout, base, new, steps)


def move_branch(stage: Stage, move: Move, steps: Steps, reason: str) -> None:
    """`steps` is what the checkout's files lack. Changes nothing if it raises."""
    git, checkout = stage.original.git, move.checkout and Path(os.fsdecode(move.checkout))
    stage.export(move.base, move.new)
    if tip_of(git, move.target.ref) != move.old or checkout_of(git, move.target) != checkout:
        raise BranchMoved
    with StateStore.locked(stage.folder, stage.env) as store:
        move.umask = umask_in(stage.env)
        if checkout:
            store.state.writing, move.index = _plan(stage, checkout, move.base, move.new, steps)
        store.save()
        replace_file(stage.folder / "move", msgpack.encode(move))
        try:
            if checkout:
                stage.applier(checkout, stage.root).write(store.state.writing)
                _write_index(store, move, {name: new for name, (_, new) in move.index.items()})
            command = f"update {move.target.ref}\0{move.new}\0{move.old or '0' * len(move.new)}\0"
            with _input(store, os.fsencode(command)) as feed:
                # It writes the reflog, and that of HEAD only where the branch is checked out.
                _writer(store, move).run("update-ref", "-m", reason, "-z", "--stdin", feed=feed)
        except Problem:
            _roll_back(store, move)
            if tip_of(git, move.target.ref) != move.old:
                raise BranchMoved from None
            raise
        finally:
            if tip_of(git, move.target.ref) == move.new:
                (stage.folder / "move").unlink()


def recover(folder: Path) -> None:
    """Puts the checkout back if a process died before the ref had moved."""
    if not (folder / "move").exists():
        return
    move = msgpack.decode((folder / "move").read_bytes(), type=Move)
    with StateStore.locked(folder, None) as store:
        with _input(store, b""):
            pass  # A git that outlived that process has ended by now.
        if not is_on_branch(store.state.repo_root, store.env, move.new, move.target.name):
            _roll_back(store, move)


def _plan(
    stage: Stage, checkout: Path, base: str, new: str, steps: Steps
) -> tuple[TurnEdits, _IndexEdits]:
    edits, conflicts = merge_onto(steps, stage.applier(checkout, stage.root))
    git, index = Git.at_root(checkout, stage.git.env), {}
    changes = _tree_changes(stage.git, stage.tree_of(base), new)
    staged = _index_entries(git, changes)
    for name, (old, wanted) in changes.items():
        if (now := staged.get(name)) == old:
            index[name] = (now, wanted)
        elif now != wanted:
            if merged := _merge_staged(stage, git, now, old, wanted):
                index[name] = (now, merged)
            else:
                conflicts.append(name)
    if conflicts:
        message = "It would overwrite your uncommitted work in {}."
        hint = "Commit or stash that, then land again."
        raise refusal("WOULD_OVERWRITE", message, hint, checkout, set(conflicts))
    return edits, index


def _tree_changes(git: Git, old: str, new: str) -> _IndexEdits:
    rows, changes = git.names("diff-tree", "-r", "-z", "--no-renames", old, new), {}
    for header, name in zip(rows[::2], rows[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = header[1:].split()
        changes[name] = (
            (old_mode, old_id) if int(old_mode) else None,
            (new_mode, new_id) if int(new_mode) else None,
        )
    return changes


def _index_entries(git: Git, names: Collection[bytes]) -> dict[bytes, _Entry]:
    entries = {}
    for row in git.names("ls-files", "-z", "--stage"):
        header, _, name = row.partition(b"\t")
        if name in names:
            mode, oid, stage = header.split()
            entries[name] = (mode, oid) if stage == b"0" else _UNMERGED
    return entries


def _merge_staged(
    stage: Stage, git: Git, ours: _Entry | None, base: _Entry | None, theirs: _Entry | None
) -> _Entry | None:
    """The entry that keeps the user's staged edit staged on top of the commit."""
    if not (ours and base and theirs and all(e[0][:3] == b"100" for e in (ours, base, theirs))):
        return None
    with tempfile.TemporaryDirectory(dir=stage.folder) as folder:
        paths = [Path(folder, str(number)) for number in range(3)]
        for path, (_, oid) in zip(paths, (ours, base, theirs), strict=True):
            path.write_bytes(stage.git.run("cat-file", "blob", oid.decode()))
        status, merged = stage.git.call("merge-file", "-p", *map(str, paths), ok=range(256))
    if status:
        return None
    oid = git.with_umask(umask_in(stage.env)).run("hash-object", "-w", "--stdin", feed=merged)
    return theirs[0] if ours[0] == base[0] else ours[0], oid.strip()


def _write_index(store: StateStore, move: Move, entries: Mapping[bytes, _Entry | None]) -> None:
    if not entries:
        return
    git, absent = _writer(store, move), (b"0", b"0" * len(move.new))
    ordered = sorted(entries.items(), key=lambda item: item[1] is not None)
    rows = joined(b"%s %s\t%s" % (*(entry or absent), name) for name, entry in ordered)
    hidden = hidden_files(git)
    try:
        with _input(store, rows) as feed:
            git.run("update-index", "-z", "--index-info", feed=feed)
        for flag, names in hidden.items():  # A new entry has lost its flags.
            with _input(store, joined(name for name in names if entries.get(name))) as feed:
                git.run("update-index", f"--{flag}", "-z", "--stdin", feed=feed)
    except Problem as failure:
        raise Refusal(
            "GIT_BUSY",
            failure.message,
            "Wait for the other git command to finish, then land again.",
        ) from None
    with _input(store, b"") as feed:
        git.run("update-index", "-q", "--unmerged", "--refresh", feed=feed, ok=(0, 1, 128))


def _roll_back(store: StateStore, move: Move) -> None:
    """Restores the files and index entries that are as the move left them, and not committed."""
    checkout = move.checkout and Path(os.fsdecode(move.checkout))
    if checkout and checkout.is_dir():
        git, since = Git.at_root(checkout, store.env), set[bytes]()
        if (head := tip_of(git, "HEAD")) != move.base and head:
            since = set(_tree_changes(git, move.base or git.line("mktree"), head))
        writing = {name: edit for name, edit in store.state.writing.items() if name not in since}
        FileApplier(checkout, store.objects, (), store.large, (), move.umask).roll_back(writing)
        now = _index_entries(git, move.index)
        written = (name for name, (_, new) in move.index.items() if now.get(name) == new)
        _write_index(store, move, {n: move.index[n][0] for n in written if n not in since})
    (store.folder / "move").unlink()


def _writer(store: StateStore, move: Move) -> Git:
    folder = Path(os.fsdecode(move.checkout)) if move.checkout else store.state.repo_root
    return Git.at_root(folder, store.env).with_umask(move.umask)


@contextmanager
def _input(store: StateStore, data: bytes) -> Iterator[IO[bytes]]:
    """A locked file as input. If we die, git still gets it all, and holds the lock to its end."""
    with (store.folder / "input").open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.truncate(0)
        file.write(data)
        file.seek(0)
        yield file

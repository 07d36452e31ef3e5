"""Captures the user's own changes for a review, with a matching snapshot."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from routedeck.core.base.digests import digest
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.changes.diffs.builder import Change
from routedeck.core.changes.diffs.ranges import branch_range, empty_tree, resolve_range
from routedeck.core.changes.diffs.user_changes import (
    range_change,
    staged_change,
    working_tree_change,
)
from routedeck.core.changes.git.command import Git, required_root
from routedeck.core.changes.git.environment import git_variables
from routedeck.core.changes.snapshots.file_digests import stamp
from routedeck.core.changes.tracker import ChangeTracker

_ATTEMPTS = 3


def range_of_branch(folder: Path, base: str, env: Mapping[str, str]) -> str:
    return branch_range(_git_in(folder, env), base)


def ends_of_range(folder: Path, revisions: str, env: Mapping[str, str]) -> tuple[str, str]:
    """The `base` and the `commit` of the range's change."""
    git = _git_in(folder, env)
    found = resolve_range(git, revisions)
    return found.base or empty_tree(git), found.tip


def capture_staged(
    work: Path, folder: Path, index_file: str | None, env: Mapping[str, str]
) -> Change:
    """The change in the index. Its snapshot goes in `work`."""
    index = Path(index_file) if index_file else None
    if index and not (index.is_absolute() and index.is_file()):
        raise BadInput("INVALID_INPUT", f"The index {index_file:.500} is not a file.")
    change, entries = staged_change(folder, index, env)
    ChangeTracker(work, env).capture(folder, change.base, entries)
    snapshot_id = digest(change.base, entries)[:12]
    return replace(change, snapshot_id=snapshot_id, digests=stamp(change.files))


def capture_change(
    work: Path, folder: Path, revisions: str | None, env: Mapping[str, str]
) -> Change:
    """The change in a commit range, or else in the working tree. Its snapshot goes in `work`."""
    workspace = ChangeTracker(work, env)
    if revisions:
        change = range_change(folder, revisions, env)
        workspace.capture(folder, change.commit)
        return replace(change, snapshot_id=change.commit, digests=stamp(change.files))
    for _ in range(_ATTEMPTS):
        workspace.capture(folder, None)
        change = working_tree_change(folder, env)
        digests = stamp(change.files)
        if not workspace.has_drifted():
            return replace(change, snapshot_id=workspace.snapshot_id, digests=digests)
    raise Refusal(
        "FILES_CHANGING",
        f"Files in {folder} kept changing while they were read.",
        "Stop what writes there, or have git ignore its output.",
    )


def _git_in(folder: Path, env: Mapping[str, str]) -> Git:
    env = git_variables(env)
    return Git.at_root(required_root(folder, env), env)

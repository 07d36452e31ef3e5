"""Captures the user's own changes for a review, with a matching snapshot."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from routedeck.core.base.errors import Refusal
from routedeck.core.changes.diffs.builder import Change
from routedeck.core.changes.diffs.user_changes import range_change, working_tree_change
from routedeck.core.changes.tracker import ChangeTracker

_ATTEMPTS = 3


def capture_change(
    work: Path, folder: Path, revisions: str | None, env: Mapping[str, str]
) -> Change:
    """The change in a commit range, or else in the working tree. Its snapshot goes in `work`."""
    workspace = ChangeTracker(work, env)
    if revisions:
        change = range_change(folder, revisions, env)
        workspace.capture(folder, change.commit)
        return replace(change, snapshot_id=change.commit)
    for _ in range(_ATTEMPTS):
        workspace.capture(folder, None)
        change = working_tree_change(folder, env)
        if not workspace.has_drifted():
            return replace(change, snapshot_id=workspace.snapshot_id)
    raise Refusal(
        "FILES_CHANGING",
        f"Files in {folder} kept changing while they were read.",
        "Stop what writes there, or have git ignore its output.",
    )

"""Stores a recorded change in full for the diff screen, and places comments on its lines."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from routedeck.core.base.errors import Problem
from routedeck.core.changes.diffs.builder import Change
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.journal.full_diffs import FullDiff, read_full_diff, save_full_diff
from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.patches import parse_patch
from routedeck.core.model.records.runs import Run
from routedeck.core.rules.line_comments import comment_at, comments_prompt
from routedeck.core.text.free_text import map_text

_MAX_BYTES = 32 * 2**20


def reviewed_snapshot(journal: JournalReader, run: Run) -> str | None:
    """Return the snapshot that the latest reviewer of the run's thread was shown."""
    family = journal.family_of(run.id)
    thread = {member.id for member in family if member.thread_id == run.thread_id}
    for member in reversed(family):
        if member.kind == "review" and member.subject in thread:
            seen = journal.require(Run, member.id, skip=("prompt", "output")).seen
            return seen.mark if seen else None
    return None


def store_full_diff(
    workspace: ChangeTracker,
    run: Run,
    change: Change,
    reviewed: str | None,
    mask: Callable[[str], str],
    *,
    after_turn: bool,
) -> None:
    """Blocks. `run` is as it was before `change`. A failure here leaves the record's own diff."""
    if change.snapshot_id == run.snapshot:
        return
    since = reviewed or (
        run.snapshot if after_turn else read_full_diff(workspace.folder, run).since
    )

    def whole(part: Change, start: str | None) -> str:
        part = workspace.change(start, limit=_MAX_BYTES) if part.too_large else part
        return mask(part.uncut or part.diff)

    with contextlib.suppress(Problem, OSError):
        diff = FullDiff(
            snapshot=change.snapshot_id,
            text=whole(change, None) if change.cut else "",
            left_out=map_text(
                tuple(file for file in change.left_out if file.reason != "ignored"), mask
            ),
            recent=whole(workspace.change(since), since) if since else None,
            since=since,
            since_review=bool(reviewed),
        )
        save_full_diff(workspace.folder, diff)


def prompt_at(workspace: ChangeTracker, run: Run, place: str, text: str) -> str:
    """Return the follow-up for one comment on FILE:LINE. Blocks."""
    diff = read_full_diff(workspace.folder, run).text or run.diff or ""
    root = workspace.root_for(Path(run.folder)) or Path(run.folder)
    return comments_prompt([comment_at(place, text, parse_patch(diff).files, root)])

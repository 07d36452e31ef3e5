"""What the diff screen needs beyond a run's recorded diff, kept beside its snapshots.

The engine writes it, since only the engine knows every secret to mask.
"""

import contextlib
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from routedeck.core.base.files import replace_file
from routedeck.core.model.file_diffs import LeftOut
from routedeck.core.model.records.runs import Run

_FILE = "full-diff"


class FullDiff(Struct, frozen=True, kw_only=True):
    snapshot: str | None = None
    text: str = ""
    """The whole change. It is stored only if the record's diff is cut."""
    left_out: tuple[LeftOut, ...] = ()
    recent: str | None = None
    """What changed after the snapshot `since`."""
    since: str | None = None
    since_review: bool = False
    """Whether a reviewer saw that snapshot. If not, the latest turn began with it."""


def save_full_diff(folder: Path, diff: FullDiff) -> None:
    """Store a masked diff. On a full disk, readers are left with the record's own."""
    with contextlib.suppress(OSError):
        if diff.text or diff.left_out or diff.since:
            replace_file(folder / _FILE, msgpack.encode(diff))


def read_full_diff(folder: Path, run: Run) -> FullDiff:
    """Return what is stored for the run's snapshot. `clean` removes it; others may not read it."""
    with contextlib.suppress(OSError, DecodeError):
        diff = msgpack.decode((folder / _FILE).read_bytes(), type=FullDiff)
        if diff.snapshot == run.snapshot:
            return diff
    return FullDiff()

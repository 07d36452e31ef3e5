"""What `clean` reports about the space that the home takes."""

from typing import Literal

from msgspec import Struct

from routedeck.core.base.errors import Refusal
from routedeck.core.model.records import Run

SpaceKind = Literal[
    "spares", "worktree", "old", "unapplied", "recent", "in_use", "contents", "sessions", "journal"
]
FREED: tuple[SpaceKind, ...] = ("spares", "worktree", "old")
"""What `clean` frees without asking."""


class SpaceItem(Struct, kw_only=True):
    kind: SpaceKind
    bytes: int
    id: str | None = None
    """The run whose folder it is."""
    files: int | None = None
    finished_at: int | None = None
    freed: bool = False


def check_not_cleaned(run: Run) -> None:
    if run.cleaned:
        message = f"The snapshots of {run.id} were removed by `clean`."
        raise Refusal("SNAPSHOTS_CLEANED", message, f"To read it: routedeck diff {run.id}")

"""What `clean` reports about the space that the home takes."""

from typing import Literal

from msgspec import Struct

SpaceKind = Literal[
    "spares",
    "worktree",
    "old",
    "calls",
    "unapplied",
    "recent",
    "in_use",
    "contents",
    "sessions",
    "journal",
]
FREED: tuple[SpaceKind, ...] = ("spares", "worktree", "old", "calls")
"""What `clean` frees without asking."""


class SpaceItem(Struct, kw_only=True):
    kind: SpaceKind
    bytes: int
    id: str | None = None
    """The run whose folder it is."""
    files: int | None = None
    finished_at: int | None = None
    freed: bool = False

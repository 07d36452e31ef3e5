"""The paths of a copy's parts, and the stored notes on its environment."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from routedeck.core.changes.environments.moves import Moves


@dataclass(frozen=True)
class Copy:
    original: Path
    """The root of the user's repository."""
    root: Path
    side: Path
    """A private folder that is kept and renamed with the copy."""

    @property
    def private(self) -> Path:
        """The part of the side folder that this package uses."""
        return self.side / "environments"

    def moves(self) -> Moves:
        # Map the copy to itself: it may lie inside the checkout, and must not be mapped twice.
        moves = Moves({str(folder): str(folder) for folder in (self.root, self.side)})
        moves.add(self.original, self.root)
        return moves


class Notes(msgspec.Struct):
    """What `relocate` found, for later commands. Paths are bytes, as they need not be UTF-8."""

    moves: dict[bytes, bytes] = {}
    python: bytes | None = None
    """The Python environment that commands in the copy use."""
    projects: list[bytes] = []
    """The folders of the copy that hold a Python project."""
    crates: list[bytes] = []
    links: list[bytes] = []
    """The links that git tracks, which cannot be rewritten."""
    uses_pnpm: bool = False

    @classmethod
    def load(cls, copy: Copy) -> "Notes":
        try:
            return msgspec.msgpack.decode((copy.private / "notes").read_bytes(), type=cls)
        except FileNotFoundError:
            return cls()

    def save(self, copy: Copy) -> None:
        (copy.private / "notes").write_bytes(msgspec.msgpack.encode(self))

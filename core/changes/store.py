"""The files that hold a workspace's state. Each is replaced in one step."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeVar

from msgspec import DecodeError, Struct, msgpack

from routedeck.core.changes.edits import Turn
from routedeck.core.digests import digest
from routedeck.core.problems import Problem

Fate = Literal["applied", "discarded", "undone"]
Kept = TypeVar("Kept", bound=Struct)


class State(Struct, kw_only=True):
    root: bytes = b""
    """The user's repository. Empty until the first turn or the worktree."""
    hash_name: str = ""
    variables: dict[bytes, bytes] = {}
    """How the caller found git and its settings, for an engine that has no caller."""
    isolated: bool = False
    """The turns so far were made in the worktree."""
    turn_open: bool = False
    turns: list[Turn] = []
    first: int = 0
    """The turns before this one were taken back, and others have followed."""
    landed: list[Turn] = []
    """What is in the user's files, for undo."""
    writing: Turn = {}
    """An apply or undo that has begun."""
    folders: set[bytes] = set()
    """The user's own, which stay even when empty."""
    merged: dict[bytes, tuple[str, str]] = {}
    """Each applied file's digest in the worktree, and in the user's folder."""
    fate: Fate | None = None

    @property
    def home(self) -> Path:
        return Path(os.fsdecode(self.root))

    @property
    def standing(self) -> list[Turn]:
        return self.turns[self.first :]

    @property
    def touched(self) -> set[bytes]:
        return {name for turn in self.standing for name in turn}

    def mark(self, turns: int | None = None) -> str:
        return digest(msgpack.encode(self.turns[:turns]))[:12]


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.objects = self.folder / "objects.git"
        self.worktree = self.folder / "worktree"
        self.archive = self.folder / "commits"

    def load(self, name: str, kind: type[Kept]) -> Kept:
        try:
            return msgpack.decode((self.folder / name).read_bytes(), type=kind)
        except FileNotFoundError:
            return kind()
        except DecodeError as error:
            raise Problem(
                "CHANGES_DAMAGED",
                f"{self.folder / name} cannot be read: {error}.",
                f"Save what you need from {self.folder}, then delete it.",
            ) from error

    def save(self, name: str, value: Struct) -> None:
        draft = self.folder / f"{name}.new"
        with draft.open("wb") as file:
            file.write(msgpack.encode(value))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.folder / name)

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (self.folder / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                # The store may lie inside the repository that it records.
                (self.folder / ".gitignore").write_text("*\n")
                yield
        except OSError as error:
            raise Problem(
                "CHANGES_FAILED",
                f"Could not keep track of the changes: {error}.",
                f"Check the permissions and free space of {self.folder}.",
            ) from error

"""Attributes each edit in a turn to the child, the user, or possibly either."""

from collections.abc import Collection, Container
from typing import Literal, NamedTuple

from msgspec import Struct

from routedeck.core.changes.snapshots.edits import TurnEdits

Author = Literal["child", "user", "either"]


class OpenTurn(Struct, kw_only=True):
    commands_run: bool = True
    """Whether one of the child's commands is or may be running."""
    writing: set[bytes] = set()
    """The files that one of the child's tools is about to write."""
    written: set[bytes] = set()
    parts: list[tuple[Author, TurnEdits]] = []
    """All edits since the turn began, in order."""

    def add(self, edits: TurnEdits, user_files: Container[bytes] = ()) -> None:
        """Records edits. Those in `user_files` are known to predate any running command."""
        parts: dict[Author, TurnEdits] = {}
        for name, edit in edits.items():
            parts.setdefault(self._author(name, name in user_files), {})[name] = edit
        self.parts += parts.items()

    def claim(self, names: Collection[bytes]) -> None:
        """Attributes to the child the earlier edits of files that it wrote without notice."""
        parts, self.parts = self.parts, []
        for author, edits in parts:
            claimed = {name: edits.pop(name) for name in names if name in edits}
            self.parts += [(author, edits), ("child", claimed)]
        self.parts = [part for part in self.parts if part[1]]

    def _author(self, name: bytes, predates_commands: bool) -> Author:
        if name in self.writing:
            return "child"
        if self.commands_run and not predates_commands:
            return "child" if name in self.written else "either"
        return "either" if name in self.written else "user"


class Attributed(NamedTuple):
    turns: list[TurnEdits]
    """The edits that go into the diff."""
    uncertain: set[bytes]
    """The files in the diff that the user may have changed."""
    ignored: list[TurnEdits]
    """The edits to ignored files while commands ran."""
    by_user: bool
    """Whether the user changed a file that is not ignored."""


def attribute(turn: OpenTurn, ignored: Container[bytes]) -> Attributed:
    result = Attributed([], set(), [], by_user=False)
    for author, edits in turn.parts:
        seen = {name: edit for name, edit in edits.items() if name not in ignored}
        if author == "user":
            result = result._replace(by_user=result.by_user or bool(seen))
            continue
        result.ignored.append({name: edits[name] for name in edits.keys() - seen.keys()})
        if seen:
            result.turns.append(seen)
        if author == "either":
            result.uncertain.update(seen)
    return result

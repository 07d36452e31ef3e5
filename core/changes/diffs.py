"""A change as a person or a reviewer reads it, and as `git apply` takes it."""

import os
from collections.abc import Container
from pathlib import Path

from msgspec import Struct

from routedeck.core.changes.edits import Edit, Steps, Turn
from routedeck.core.changes.git import Git, at
from routedeck.core.changes.objects import FILE_LIMIT, Objects
from routedeck.core.digests import digest

DIFF_LIMIT = 512 * 2**10
_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "-r")


class Change(Struct, frozen=True, kw_only=True):
    files: tuple[str, ...] = ()
    diff: str = ""
    added: int = 0
    removed: int = 0
    mark: str = ""
    log: tuple[str, ...] = ()
    """The subjects of its commits, oldest first."""
    cut: bool = False
    """The diff stops early, and says so. The files and counts are complete."""


class Report:
    """Gathers the parts of one change."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._names: set[bytes] = set()
        self._notes = bytearray()
        self._text = b""
        self._added = self._removed = 0

    def compare(
        self,
        git: Git,
        command: str,
        *sides: str,
        prefix: bytes = b"",
        unchanged: Container[bytes] = (),
    ) -> None:
        git = git.with_settings({"core.bigFileThreshold": str(FILE_LIMIT)})
        options = (command, *_PLAIN, "-M", "--ignore-submodules=dirty")
        fields = iter(git.names(*options, "--numstat", "-z", *sides, "--"))
        for field in fields:
            added, removed, name = field.split(b"\t", 2)
            names = [name] if name else [next(fields), next(fields)]
            self._names.update(prefix + name for name in names if name not in unchanged)
            if added != b"-":
                self._added += int(added)
                self._removed += int(removed)
        place = os.fsdecode(prefix)
        labels = (f"--src-prefix=a/{place}", f"--dst-prefix=b/{place}")
        if (room := DIFF_LIMIT + 1 - len(self._text)) > 0:
            self._text += git.head(*options, "-p", *labels, *sides, "--", limit=room)

    def include(self, steps: Steps, scratch: Objects) -> None:
        self._names.update(steps)
        layers: list[Turn] = []
        for name, edits in steps.items():
            if len(edits) > 1:
                self._note(name, "shown in steps; someone else edited the same lines in between")
            for depth, edit in enumerate(edits):
                if depth == len(layers):
                    layers.append({})
                if remark := _beyond_git(edit):
                    self._note(name, remark)
                if edit.kept:
                    layers[depth][name] = edit
        for layer in filter(None, layers):
            self.compare(scratch.git, "diff-tree", *_trees(layer, scratch))

    def change(self, mark: str | None = None, log: tuple[str, ...] = ()) -> Change:
        text = bytes(self._notes) + self._text
        cut = len(text) > DIFF_LIMIT
        if cut:
            text = text[: text.rfind(b"\n", 0, DIFF_LIMIT) + 1]
            text += b"[The diff is cut here, at %d KiB. Files changed in all: %d.]\n" % (
                DIFF_LIMIT // 2**10,
                len(self._names),
            )
        diff = text.decode(errors="replace")
        return Change(
            files=tuple(str(at(self._root, name)) for name in sorted(self._names)),
            diff=diff,
            added=self._added,
            removed=self._removed,
            mark=mark or digest(diff, self._added, self._removed)[:12],
            log=log,
            cut=cut,
        )

    def _note(self, name: bytes, remark: str) -> None:
        self._notes += f"[{name.decode(errors='replace')!r}: {remark}]\n".encode()


def patch(whole: Turn, scratch: Objects) -> bytes:
    labels = ("--src-prefix=a/", "--dst-prefix=b/")
    return scratch.git.run("diff-tree", *_PLAIN, "--binary", *labels, *_trees(whole, scratch))


def _trees(turn: Turn, scratch: Objects) -> tuple[str, str]:
    return (
        scratch.tree({name: edit.before for name, edit in turn.items()}),
        scratch.tree({name: edit.after for name, edit in turn.items()}),
    )


def _beyond_git(edit: Edit) -> str | None:
    before, after = edit.before, edit.after
    if not edit.kept:
        verb = "changed" if before and after else "added" if after else "deleted"
        return f"{verb}; its content is too large or could not be read"
    if before and after and before.git_mode == after.git_mode and before.mode != after.mode:
        return f"permissions {before.mode & 0o7777:o} became {after.mode & 0o7777:o}"
    return None

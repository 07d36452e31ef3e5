"""Reads a recorded diff. Files are only indexed; a file's lines are parsed when first used."""

import ast
import codecs
import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from routedeck.core.model.file_diffs import LeftOut

CUT_NOTICE = "[The diff is cut here"
_SECTION = re.compile(rf"""\n(?=diff --git |\[['"]|{re.escape(CUT_NOTICE)})""")
_NOTE = re.compile(
    r"""\[('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"): (.*?)(?:; content left out: (.*))?\]"""
)
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_HEADER = re.compile(r"(?m)^(rename from|rename to|old mode|new mode|\w+ file mode) (.*)")
_STATUSES = {"new file mode": "A", "deleted file mode": "D", "rename to": "R"}
_MODES = {"100755": "executable", "120000": "symbolic link", "160000": "submodule"}

Sign = Literal["@", " ", "+", "-"]


class PatchLine(NamedTuple):
    sign: Sign
    """`@` is the heading of a hunk."""
    text: str
    old: int
    new: int
    """Its number on each side. On a side that lacks it, the number of the next line."""
    ends_without_newline: bool = False

    @property
    def number(self) -> int:
        return self.old if self.sign == "-" else self.new


@dataclass
class FilePatch:
    name: str
    """From the top of the repository."""
    hunks: str = ""
    remarks: tuple[str, ...] = ()
    """What the lines do not show, such as a rename or a new mode."""
    left_out: str | None = None
    """Why a reviewer gets it by name only."""
    status: str = ""
    """A, D or R if it was added, deleted or renamed."""

    @cached_property
    def counts(self) -> tuple[int, int]:
        """The lines added and removed."""
        return self.hunks.count("\n+"), self.hunks.count("\n-")

    @cached_property
    def lines(self) -> list[PatchLine]:
        lines: list[PatchLine] = []
        old = new = 0
        # Not `splitlines`, which also splits at form feeds and carriage returns.
        for text in self.hunks.split("\n")[1:]:
            if text.startswith("+"):
                lines.append(PatchLine("+", text[1:], old, new))
                new += 1
            elif text.startswith("-"):
                lines.append(PatchLine("-", text[1:], old, new))
                old += 1
            elif text.startswith("\\") and lines:
                lines[-1] = lines[-1]._replace(ends_without_newline=True)
            elif start := _HUNK.match(text):
                old, new = int(start[1]), int(start[2])
                lines.append(PatchLine("@", text, old, new))
            else:
                lines.append(PatchLine(" ", text.removeprefix(" "), old, new))
                old, new = old + 1, new + 1
        return lines


class Patch(NamedTuple):
    files: list[FilePatch]
    """In the diff's order, but those that are left out come last."""
    cut: bool


def parse_patch(diff: str, left_out: Iterable[LeftOut] = ()) -> Patch:
    """Index a diff. `left_out` marks the files that have a patch here and none in a review."""
    files: dict[str, FilePatch] = {}
    cut = False
    for section in _SECTION.split(diff.removesuffix("\n")):
        cut |= section.startswith(CUT_NOTICE)
        # A file has several sections if it became a link, or was changed in steps.
        part = _file_of(section)
        if part and (file := files.setdefault(part.name, part)) is not part:
            file.hunks += part.hunks
            file.remarks += part.remarks
            file.status = ""
    for omitted in left_out:
        if omitted.name in files:
            files[omitted.name].left_out = omitted.reason
    return Patch(sorted(files.values(), key=lambda file: bool(file.left_out)), cut)


def _file_of(section: str) -> FilePatch | None:
    if note := _NOTE.match(section) and _NOTE.fullmatch(section):
        name = note[1]
        with contextlib.suppress(SyntaxError):  # A mask may have cut an escape in two.
            name = ast.literal_eval(name)
        return FilePatch(name, remarks=(note[2],), left_out=note[3])
    if not section.startswith("diff --git "):
        return None
    header, mark, hunks = section.partition("\n@@")
    first, _, rest = header.partition("\n")
    facts = dict(_HEADER.findall(rest))
    if "rename to" in facts:
        name = _unquoted(facts["rename to"])
    else:
        # Both names are the same, and may hold spaces.
        names = first.removeprefix("diff --git ")
        name = _unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/")
    status = next((letter for fact, letter in _STATUSES.items() if fact in facts), "")
    return FilePatch(name, mark + hunks, tuple(_remarks(facts)), status=status)


def _remarks(facts: dict[str, str]) -> Iterator[str]:
    for verb in ("new", "deleted"):
        if mode := facts.get(f"{verb} file mode"):
            yield f"{verb} {_MODES.get(mode, 'file')}"
    if "rename from" in facts:
        yield f"renamed from {_unquoted(facts['rename from'])}"
    if "new mode" in facts:
        yield f"mode {facts.get('old mode', '')[-3:]} → {facts['new mode'][-3:]}"


def _unquoted(name: str) -> str:
    """Undo git's quoting of a path."""
    if not (name.startswith('"') and name.endswith('"')):
        return name
    as_bytes = codecs.decode(name[1:-1].encode(), "unicode_escape", "replace")
    return as_bytes.encode("latin-1", "replace").decode(errors="replace")

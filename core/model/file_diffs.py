"""A change file by file, and how it is divided into requests that a reviewer can take."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

PART_BYTES = 150_000
"""About 40,000 tokens, so that a context of 128,000 has room for what a reviewer reads."""
MAX_REVIEW_BYTES = 3_000_000

Omission = Literal[
    "lock file",
    "generated",
    "key file",
    "encrypted",
    "binary",
    "too large",
    "in Git LFS",
    "submodule",
    "ignored",
]


class LeftOut(Struct, frozen=True):
    """A changed file, or a folder of ignored ones, that is named without its content."""

    name: str
    """From the top of the repository."""
    reason: Omission
    summary: str
    """What became of it, such as `changed, +3 -1 lines`."""

    @property
    def note(self) -> str:
        return f"[{self.name!r}: {self.summary}; content left out: {self.reason}]\n"


class FileDiff(Struct, frozen=True):
    name: str
    text: str


class Guideline(Struct, frozen=True):
    """A REVIEW.md or AGENTS.md as it was before the change."""

    name: str
    text: str
    whole: bool = True
    """False if it was cut to fit, or could not be read."""


def size_of(text: str) -> int:
    """Returns the size in bytes, which tracks tokens across languages better than length."""
    return len(text.encode())


def by_folder(names: Iterable[str], most: int) -> dict[str, int]:
    """Replaces names by their folders, the fullest first, until there are at most `most`.

    Returns how many files each entry stands for. A folder ends in a slash, and `./` is the top.
    """
    entries = Counter(names)
    while len(entries) > most:
        children = defaultdict(list)
        for name in entries:
            children[name.rstrip("/").rpartition("/")[0]].append(name)
        # The top comes last, as it says the least.
        for folder in sorted(children, key=lambda folder: (not folder, -len(children[folder]))):
            if len(entries) > most and (folder or len(children) == 1):
                count = sum(entries.pop(name, 0) for name in children[folder])
                entries[f"{folder or '.'}/"] += count
    return dict(sorted((+entries).items()))


def in_parts(files: Iterable[FileDiff], limit: int = PART_BYTES) -> list[str]:
    """All of the change, in one or more texts. A file is divided only if no part could hold it."""
    parts: list[list[str]] = [[]]
    room = limit
    for file in files:
        for piece in _pieces(file, limit):
            if (size := size_of(piece)) > room and parts[-1]:
                parts.append([])
                room = limit
            parts[-1].append(piece)
            room -= size
    return ["".join(part) for part in parts]


def _pieces(file: FileDiff, limit: int) -> Iterator[str]:
    """Splits a file's diff, at line ends if possible. Later pieces say where they continue."""
    data, start, heading = file.text.encode(), 0, b""
    while len(data) - start > (room := max(limit - len(heading), limit // 2)):
        end = data.rfind(b"\n", start + room // 2, start + room) + 1
        mid_line = not end
        if mid_line:
            end = start + room
            while data[end] & 0xC0 == 0x80:  # Inside a character.
                end -= 1
        yield (heading + data[start:end]).decode()
        hunk = data.rfind(b"\n@@ ", 0, end - 1) + 1
        place = data[hunk : data.find(b" @@", hunk) + 3].decode() if hunk else "its diff"
        within = ", in the middle of a line" if mid_line else ""
        start, heading = end, f"[{file.name!r} continues, within {place}{within}]\n".encode()
    yield (heading + data[start:]).decode()

"""Gets from git the files that differ between two sides, with their contents and patches."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from routedeck.core.changes.git.command import Git, at, joined
from routedeck.core.changes.git.object_store import FILE_LIMIT
from routedeck.core.changes.git.repository import GITLINK
from routedeck.core.changes.snapshots.read_files import link_target

PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "-r")
_ABSENT = b"000000"
_FILES_PER_CALL = 200  # Their names must fit on a command line.
_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', b'abtnvfr"\\', strict=True))


class Side(NamedTuple):
    mode: bytes
    oid: bytes
    """All zeros for a file that is read from the working tree."""

    @property
    def exists(self) -> bool:
        return self.mode != _ABSENT

    @property
    def stored(self) -> bool:
        return self.mode != GITLINK and bool(self.oid.strip(b"0"))


class Pair(NamedTuple):
    names: tuple[bytes, ...]
    """One name, or the old and the new for a rename."""
    before: Side
    after: Side
    counts: tuple[int, int] | None
    """Lines added and removed. None for a file that git considers binary."""

    @property
    def is_submodule(self) -> bool:
        return (self.after if self.after.exists else self.before).mode == GITLINK


class AttributeSource(NamedTuple):
    git: Git
    cached: bool = False
    """Whether to read the index instead of the working tree."""

    def lookup(self, names: Sequence[bytes], *attributes: str) -> dict[tuple[bytes, bytes], bytes]:
        """The attribute values, by file name and attribute."""
        options = ("--cached",) if self.cached else ()
        fields = self.git.names(
            "check-attr", "-z", "--stdin", *options, *attributes, feed=joined(names)
        )
        return dict(zip(zip(fields[::3], fields[1::3], strict=True), fields[2::3], strict=True))


class Comparison:
    def __init__(self, git: Git, command: str, sides: Sequence[str], prefix: bytes = b"") -> None:
        """`prefix` is the repository's path within the outermost repository."""
        self._git = git.with_settings({"core.bigFileThreshold": str(FILE_LIMIT)})
        self._command = (command, *PLAIN, "--ignore-submodules=dirty")
        self._sides, self.prefix = sides, prefix

    def pairs(self) -> list[Pair]:
        options = ("-M", "--raw", "--no-abbrev", "--numstat", "-z")
        fields = iter(self._git.names(*self._command, *options, *self._sides, "--"))
        sides, pairs = {}, []
        for field in fields:
            if field.startswith(b":"):
                old_mode, new_mode, old, new, status = field[1:].split()
                names = tuple(next(fields) for _ in range(2 if status.startswith(b"R") else 1))
                sides[names] = Side(old_mode, old), Side(new_mode, new)
            else:
                added, removed, name = field.split(b"\t", 2)
                names = (name,) if name else (next(fields), next(fields))
                counts = None if added == b"-" else (int(added), int(removed))
                pairs.append(Pair(names, *sides[names], counts))
        return pairs

    def contents(self, pairs: Sequence[Pair]) -> Iterator[tuple[bytes | None, bytes | None]]:
        """Each pair's old and new content. None if it is too large or unreadable."""
        oids = [side.oid for pair in pairs for side in (pair.before, pair.after) if side.stored]
        listed = self._git.run("cat-file", "--batch-check=%(objectsize)", feed=_lines(oids))
        small = {
            oid: int(size)
            for oid, size in zip(oids, listed.splitlines(), strict=True)
            if size.isdigit() and int(size) <= FILE_LIMIT
        }
        with tempfile.TemporaryFile() as stream:
            feed = _lines([oid for oid in oids if oid in small])
            self._git.call("cat-file", "--batch=", "--buffer", feed=feed, into=stream)
            stream.seek(0)

            def content(side: Side, name: bytes) -> bytes | None:
                if side.mode in (_ABSENT, GITLINK):
                    return b""
                if not side.stored:
                    return self._working_file(name)
                # Each object has a line break before and after it.
                return stream.read(small[side.oid] + 2)[1:-1] if side.oid in small else None

            for pair in pairs:
                yield content(pair.before, pair.names[0]), content(pair.after, pair.names[-1])

    def patches(self, pairs: Sequence[Pair], limit: int) -> dict[Pair, bytes]:
        """Each pair's patch, as text whatever its attributes. Stops after `limit` bytes."""
        found: dict[Pair, bytes] = {}
        batches = [
            group[start : start + _FILES_PER_CALL]
            for count in (1, 2)
            for group in [[pair for pair in pairs if len(pair.names) == count]]
            for start in range(0, len(group), _FILES_PER_CALL)
        ]
        while batches and limit > 0:
            batch = batches.pop(0)
            output = self._patch(batch, limit)
            limit -= len(output)
            wanted = {self._heading(pair): pair for pair in batch}
            for section in re.split(rb"(?m)^(?=diff --git )", output):
                if pair := wanted.get(section.partition(b"\n")[0]):
                    found[pair] = found.get(pair, b"") + section
            # Retry the missing ones singly: in a batch, git may match renames differently.
            if len(batch) > 1:
                batches += ([pair] for pair in batch if pair not in found)
        return found

    def _patch(self, batch: Sequence[Pair], limit: int) -> bytes:
        place = os.fsdecode(self.prefix)
        return self._git.with_env(GIT_LITERAL_PATHSPECS="1").head(
            *self._command,
            "-M" if len(batch[0].names) == 2 else "--no-renames",
            *("-p", "--text", f"--src-prefix=a/{place}", f"--dst-prefix=b/{place}"),
            *self._sides,
            "--",
            *(os.fsdecode(name) for pair in batch for name in pair.names),
            limit=limit,
        )

    def _heading(self, pair: Pair) -> bytes:
        old, new = b"a/" + self.prefix + pair.names[0], b"b/" + self.prefix + pair.names[-1]
        return b"diff --git %s %s" % (_quoted(old), _quoted(new))

    def _working_file(self, name: bytes) -> bytes | None:
        path = at(self._git.folder, name)
        try:
            if path.is_symlink():
                return link_target(path)
            fits = path.is_file() and path.stat().st_size <= FILE_LIMIT
            return path.read_bytes() if fits else None
        except OSError:
            return None


def _lines(items: Sequence[bytes]) -> bytes:
    return b"".join(item + b"\n" for item in items)


def _quoted(name: bytes) -> bytes:
    """Quotes a path as git does in a patch."""

    def escape(match: re.Match[bytes]) -> bytes:
        byte = match[0][0]
        return b"\\%c" % _ESCAPES[byte] if byte in _ESCAPES else b"\\%03o" % byte

    escaped = re.sub(rb'[\x00-\x1f"\\\x7f]', escape, name)
    return name if escaped == name else b'"%s"' % escaped

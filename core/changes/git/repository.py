"""A repository's index and untracked files, and the repositories nested in it."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from routedeck.core.changes.git.command import Git, at, repository_root

GITLINK = b"160000"
_SKIP_WORKTREE = 1 << 30
# If git prints its cached stat in another format, the files are read instead.
_INDEX_ROW = re.compile(
    rb"(\d{6}) ([0-9a-f]+) (\d)\t([^\0]*)\0"
    rb"(?:  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n.*\n.*\n  size: (\d+)\tflags: (\w+)\n)?"
)

IndexStat = tuple[int, int, int]
"""A file's size, mtime and ctime. If they are unchanged, so is its content."""


class IndexEntry(NamedTuple):
    mode: bytes
    oid: bytes
    stage: bytes
    name: bytes
    seen: IndexStat
    sparse: bool


class Repository:
    def __init__(self, root: Path, env: Mapping[str, str], prefix: bytes = b"") -> None:
        self.root = root
        self.prefix = prefix
        """Its path within the outermost repository, ending in a slash."""
        self.git = Git.at_root(root, env)
        self._env = env

    def path(self, name: str) -> Path:
        return self.root / self.git.line("rev-parse", "--git-path", name)

    @cached_property
    def hash_name(self) -> str:
        return self.git.line("rev-parse", "--show-object-format")

    @cached_property
    def head(self) -> str:
        """The id of HEAD. Empty before the first commit."""
        return self.git.line("rev-parse", "--verify", "--quiet", "HEAD", ok=(0, 1))

    @cached_property
    def index(self) -> list[IndexEntry]:
        rows = []
        listed = self.git.run("ls-files", "-z", "--stage", "--debug")
        for mode, oid, stage, name, *numbers, flags in _INDEX_ROW.findall(listed):
            changed, changed_ns, written, written_ns, size = map(int, numbers) if flags else [0] * 5
            seen = (size, written * 10**9 + written_ns, changed * 10**9 + changed_ns)
            sparse = bool(int(flags or b"0", 16) & _SKIP_WORKTREE)
            rows.append(IndexEntry(mode, oid, stage, name, seen, sparse))
        return rows

    @cached_property
    def untracked(self) -> list[bytes]:
        return self.git.names("ls-files", "-z", "--others", "--exclude-standard")

    def with_nested(self) -> Iterator["Repository"]:
        """This repository, its checked-out submodules and its nested repositories."""
        yield self
        names = {row.name for row in self.index if row.mode == GITLINK}
        names |= {name[:-1] for name in self.untracked if name.endswith(b"/")}
        for name in sorted(names):
            folder = at(self.root, name)
            if folder.resolve() == folder and repository_root(folder, self._env) == folder:
                yield from Repository(folder, self._env, self.prefix + name + b"/").with_nested()


def parents(name: bytes) -> Iterator[bytes]:
    """The folders above a path, nearest first."""
    while name := name.rpartition(b"/")[0]:
        yield name

"""Chooses the files that go into a copy."""

import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from routedeck.core.changes.files.caches import holds_dependencies, is_disposable
from routedeck.core.changes.files.scan import Listing, StatKey, Tree, scan
from routedeck.core.changes.git.command import Git, at
from routedeck.core.changes.git.ignore_rules import matched_by
from routedeck.core.changes.snapshots.coverage import Coverage, Finder, within
from routedeck.core.rules.key_files import holds_private_key, named_as_key_file

INCLUDE_FILE = ".worktreeinclude"
MAX_DATA_BYTES = 2**30
"""The limit for all untracked and ignored files together, except dependencies."""
MAX_DATA_FILES = 200_000
"""The limit for one ignored folder."""
_MAX_KEY_FILE = 2**14


class Selection(NamedTuple):
    wanted: Tree
    ignored: Listing
    """The selected files that git ignores, including dependencies."""
    too_large: list[bytes]
    dependencies: list[bytes]
    """The folders among the ignored files that hold dependencies."""


class Selector:
    def __init__(self, finder: Finder, copied: Listing, git: Git) -> None:
        """`copied` is the previous selection. `git` is any repository without ignore rules."""
        self._finder, self._copied, self._git = finder, copied, git

    def select(
        self, tree: Tree, coverage: Coverage, *, untracked: bool, ignored: bool
    ) -> Selection:
        """Selects all tracked files, and the others except key files and very large data."""
        result = Selection(Tree(tree.files.copy(), tree.folders.copy()), {}, [], [])
        # Each entry is copied whole or not at all. None means that it has too many files.
        data: dict[bytes, Tree | None] = {}
        for name in tree.files.keys() - self._tracked(coverage):
            key = result.wanted.files.pop(name)
            if ignored if name in coverage.ignored else untracked:
                data[name] = Tree({name: key}, {})
        dependencies = result.dependencies
        if ignored:
            data |= {start: self._scan_data(start, dependencies) for start in coverage.skipped}

        too_large = _over_limit(data)
        included = self.included(probe for name in too_large for probe in (name, name + b"/*"))
        for name in too_large:
            if included.isdisjoint((name, name + b"/*")):
                result.too_large.append(name)
                del data[name]
        parts = {name: part or scan(self._finder.root, start=name) for name, part in data.items()}
        found = (item for part in parts.values() for item in part.files.items())
        key_files = {name for name, key in found if self._is_key_file(name, key)}
        key_files -= self.included(key_files)

        parts |= {start: scan(self._finder.root, start=start) for start in dependencies}
        for start, part in parts.items():
            for name in key_files.intersection(part.files):
                del part.files[name]
            result.wanted.files.update(part.files)
            result.wanted.folders.update(part.folders)
            if start in coverage.ignored or start not in tree.files:
                result.ignored.update(part.files)
        return result

    def _tracked(self, coverage: Coverage) -> set[bytes]:
        tracked = set(self._finder.git().names("ls-files", "-z"))
        for folder in coverage.repositories:
            names = self._finder.git(folder).names("ls-files", "-z")
            tracked.update(folder + b"/" + name for name in names)
        return tracked

    def _scan_data(self, start: bytes, dependencies: list[bytes]) -> Tree | None:
        """Scans an ignored folder. Dependency folders are added to `dependencies` instead."""
        has_room = within(MAX_DATA_FILES)

        def enter(folder: bytes, names: list[bytes]) -> bool:
            if holds_dependencies(folder, names):
                dependencies.append(folder)
                return False
            other_worktree = b".git" in names and at(self._finder.root, folder + b"/.git").is_file()
            left_out = other_worktree or is_disposable(folder) or self._finder.is_home(folder)
            return not left_out and has_room(len(names))

        tree = scan(self._finder.root, enter, start)
        return tree if has_room(0) else None

    def included(self, names: Iterable[bytes]) -> set[bytes]:
        return matched_by(self._git, self._finder.root / INCLUDE_FILE, list(names))

    def _is_key_file(self, name: bytes, key: StatKey) -> bool:
        if named_as_key_file(at(Path("/"), name)):
            return True
        if stat.S_ISREG(key[0]) and key[1] <= _MAX_KEY_FILE and self._copied.get(name) != key:
            with suppress(OSError):
                return holds_private_key(at(self._finder.root, name).read_bytes())
        return False


def _over_limit(data: dict[bytes, Tree | None]) -> list[bytes]:
    """The entries that exceed the size limit when the smallest are added first."""
    sizes = {
        name: sum(key[1] for key in part.files.values()) if part else MAX_DATA_BYTES + 1
        for name, part in data.items()
    }
    has_room = within(MAX_DATA_BYTES)
    return [name for name in sorted(sizes, key=sizes.__getitem__) if not has_room(sizes[name])]

"""Finds the files that a snapshot covers: all except caches and very large ignored folders."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from pathlib import Path

from msgspec import Struct

from routedeck.core.base.errors import Problem
from routedeck.core.changes.files.caches import is_cache, is_environment
from routedeck.core.changes.files.scan import Listing, Tree, scan
from routedeck.core.changes.git.command import Git, at
from routedeck.core.changes.git.ignore_rules import matched, matched_under
from routedeck.core.changes.git.repository import parents

MAX_IN_IGNORED_FOLDER = 5_000
MAX_IGNORED = 20_000


class Coverage(Struct, kw_only=True):
    ignored: set[bytes] = set()
    """The covered files that git ignores, other than those in `counted`."""
    skipped: set[bytes] = set()
    """The folders that are not covered."""
    counted: set[bytes] = set()
    """The files that the run wrote. They are always covered, and never count as ignored."""
    repositories: list[bytes] = []
    """The submodules and nested repositories, outermost first."""

    def is_skipped(self, name: bytes) -> bool:
        return not self.skipped.isdisjoint(parents(name))

    def by_repository(self, names: Collection[bytes]) -> Iterator[tuple[bytes, list[bytes]]]:
        """Groups names by repository. Yields each prefix with the names relative to it."""
        rest = set(names)
        for prefix in (*(folder + b"/" for folder in reversed(self.repositories)), b""):
            if own := [name for name in rest if name.startswith(prefix)]:
                rest.difference_update(own)
                yield prefix, [name[len(prefix) :] for name in own]


class Finder:
    def __init__(self, root: Path, env: Mapping[str, str], home: Path) -> None:
        self.root, self.env = root, env
        # routedeck's home may lie inside the repository, as with dotfiles.
        self._home = bytes(home.relative_to(root)) if root in home.parents else None

    def git(self, prefix: bytes = b"") -> Git:
        return Git.at_root(at(self.root, prefix), self.env)

    def is_home(self, folder: bytes) -> bool:
        return folder == self._home

    def survey(self) -> tuple[Tree, Coverage]:
        """Scans for the covered files under the current ignore rules."""
        coverage = Coverage()
        ignored: set[bytes] = set()
        only_ignored_inside: set[bytes] = set()
        postponed = []

        def enter(folder: bytes, names: list[bytes]) -> bool:
            if self.is_home(folder):
                return False
            if folder in ignored:
                postponed.append(folder)
                return False
            if (folder in only_ignored_inside and is_cache(folder, names)) or (
                folder and is_environment(names) and not self._has_tracked(coverage, folder)
            ):
                coverage.skipped.add(folder)
                return False
            if not folder or b".git" in names:
                self._list_ignored(folder, coverage, ignored, only_ignored_inside)
            return True

        tree = scan(self.root, enter)
        coverage.ignored = {name for name in ignored if name in tree.files}
        for folder in sorted(postponed):
            self._add_ignored_folder(folder, tree, coverage)
        return tree, coverage

    def rescan(self, coverage: Coverage, earlier: Listing) -> Listing:
        """The files that are covered now. New caches are added to the skipped folders."""
        earlier_folders = cache(lambda: _folders_of(earlier))
        files: Listing = {}
        candidates: list[bytes] = []
        starts = {b""}

        def enter(folder: bytes, names: list[bytes]) -> bool:
            if folder in coverage.skipped or self.is_home(folder):
                return False
            if folder in starts or not is_cache(folder, names) or folder in earlier_folders():
                return True
            if is_environment(names):
                coverage.skipped.add(folder)
            else:
                candidates.append(folder)
            return False

        while starts:
            for start in starts:
                files |= scan(self.root, enter, start).files
            # Use the current ignore rules here, since many caches contain their own .gitignore.
            inside = self.ignored_of(coverage, [folder + b"/content" for folder in candidates], {})
            coverage.skipped.update(name.rpartition(b"/")[0] for name in inside)
            starts = set(candidates) - coverage.skipped
            candidates.clear()
        return files

    def ignored_of(
        self, coverage: Coverage, names: Collection[bytes], rules: Mapping[bytes, bytes]
    ) -> set[bytes]:
        """The names that git ignores, with `rules` replacing those `.gitignore` files."""
        found: set[bytes] = set()
        for prefix, own in coverage.by_repository(names):
            theirs = {n[len(prefix) :]: text for n, text in rules.items() if n.startswith(prefix)}
            if at(self.root, prefix + b".git").exists():
                found.update(prefix + name for name in matched_under(self.git(prefix), own, theirs))
        return found

    def _list_ignored(
        self, folder: bytes, coverage: Coverage, ignored: set[bytes], only_inside: set[bytes]
    ) -> None:
        git, prefix = self.git(folder), folder and folder + b"/"
        options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
        try:
            names = git.names("ls-files", *options)
        except Problem:
            if not folder:
                raise
            return  # Its `.git` is not a repository, so its files belong to the outer one.
        if folder:
            coverage.repositories.append(folder)
        # git also lists a folder that is not ignored itself but contains only ignored files.
        folders = [name[:-1] for name in names if name.endswith(b"/")]
        only_inside.update(prefix + name for name in folders)
        ignored.update(prefix + name for name in matched(git, folders))
        ignored.update(prefix + name for name in names if not name.endswith(b"/"))

    def _has_tracked(self, coverage: Coverage, folder: bytes) -> bool:
        prefix, (name,) = next(coverage.by_repository([folder]))
        git = self.git(prefix).with_env(GIT_LITERAL_PATHSPECS="1")
        return bool(git.head("ls-files", "--", str(at(Path(), name)), limit=1))

    def _add_ignored_folder(self, start: bytes, tree: Tree, coverage: Coverage) -> None:
        caches = []
        has_room = within(min(MAX_IN_IGNORED_FOLDER, MAX_IGNORED - len(coverage.ignored)))

        def enter(folder: bytes, names: list[bytes]) -> bool:
            if is_cache(folder, names) or b".git" in names:
                caches.append(folder)
                return False
            return not self.is_home(folder) and has_room(len(names))

        part = scan(self.root, enter, start)
        if has_room(0):
            coverage.skipped.update(caches)
            coverage.ignored.update(part.files)
            tree.files.update(part.files)
            tree.folders.update(part.folders)
        else:
            coverage.skipped.add(start)


def within(limit: int) -> Callable[[int], bool]:
    """A function that adds its argument to a total, and returns whether that is within `limit`."""

    def has_room(more: int) -> bool:
        nonlocal limit
        limit -= more
        return limit >= 0

    return has_room


def _folders_of(files: Listing) -> set[bytes]:
    direct = {name.rpartition(b"/")[0] for name in files}
    return direct.union(*map(parents, direct))

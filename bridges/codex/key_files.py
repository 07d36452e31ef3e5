"""Finds the key files that Codex's sandbox must hide."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from routedeck.bridges.codex.read_rules import mount_points
from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Hint, option
from routedeck.core.rules.key_files import named_as_key_file
from routedeck.core.text.terminal_safe import encodable

MAX_ENTRIES = 300_000
MAX_KEY_FILES = 400
"""Each is a mount, and all must fit in one command-line argument."""
_MAX_IN_REPOSITORY = 150
"""Leaves room for as many in a worktree, and for those of the home folder."""

_IN_HOME = (".", ".kube", ".docker", ".cargo", ".claude", ".config", ".config/gh")
_IN_CODEX_HOME = ("auth.json", ".credentials.json", "config.toml", "shell_snapshots")
# Git does not work without its own config, and installed packages hold only public certificates.
_NOT_ENTERED = (".git", "node_modules", "site-packages")


def key_files(folders: Iterable[Path], home: Path, codex_home: Path) -> list[Path]:
    """The key files in these folders' repositories, and in the usual places under `home`."""
    named = [codex_home / name for name in _IN_CODEX_HOME]
    named += [path for place in _IN_HOME for path in _among(_entries(home / place))]
    named += [path for folder in folders for path in _in_project(folder, home)]
    outermost = mount_points(named)
    if len(outermost) > MAX_KEY_FILES:
        raise _cannot_hide(f"there are more than {MAX_KEY_FILES} of them")
    for name in map(str, outermost):
        if name != encodable(name):
            raise _cannot_hide(f"the name {encodable(name)} is not UTF-8")
    return outermost


def _in_project(folder: Path, home: Path) -> list[Path]:
    """The key files of the folder's repository, or only of the folder if that has too many."""
    above = (place for place in (folder, *folder.parents) if not home.is_relative_to(place))
    root = next((place for place in above if os.path.lexists(place / ".git")), folder)
    if root != folder:
        with contextlib.suppress(Refusal):
            if len(found := list(_among(_below(root)))) <= _MAX_IN_REPOSITORY:
                return found
    return list(_among(_below(folder)))


def _among(entries: Iterator[os.DirEntry[str]]) -> Iterator[Path]:
    for entry in entries:
        # A folder counts if a file of any name in it would, as with ~/.ssh.
        path = Path(entry.path)
        with contextlib.suppress(OSError):
            if named_as_key_file(path / "any" if entry.is_dir() else path):
                yield path


def _below(cwd: Path) -> Iterator[os.DirEntry[str]]:
    pending, seen = [str(cwd)], 0
    while pending:
        for entry in _entries(pending.pop()):
            if (seen := seen + 1) > MAX_ENTRIES:
                raise _cannot_hide(f"{cwd} holds more than {MAX_ENTRIES:,} files")
            if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_ENTERED:
                pending.append(entry.path)
            yield entry


def _entries(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        yield from entries


def _cannot_hide(why: str) -> Refusal:
    return Refusal(
        "PERMISSION_NOT_SUPPORTED",
        f"Key files cannot be hidden from codex, because {why}.",
        Hint.of(
            "Give another folder with `",
            option("cwd"),
            "`, add `",
            option("read_key_files"),
            "`, or choose another route.",
        ),
    )

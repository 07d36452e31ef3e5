"""Lists the files below a folder, less those that git ignores."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import re2  # type: ignore[import-untyped]

from routedeck.bridges.tools.folder_access import FolderAccess, ToolError
from routedeck.bridges.tools.gitignore import IgnoreFile

_Rules = tuple[tuple[str, IgnoreFile], ...]
"""Each .gitignore that applies, with the prefix of its folder; the nearest comes first."""


def files_below(workspace: FolderAccess, folder: Path, check: Callable[[], None]) -> Iterator[str]:
    """Names relative to the root, in a stable order. `check` may raise to end the walk."""
    prefix = ""
    rules: _Rules = ()
    for part in folder.relative_to(workspace.root).parts:
        rules = _with_rules_of(workspace, prefix, rules)
        prefix += f"{part}/"
        # Naming an ignored folder is the way to search it.
        rules = () if _ignored(prefix, rules) else rules

    pending = [(prefix, rules)]
    while pending:
        prefix, rules = pending.pop()
        rules = _with_rules_of(workspace, prefix, rules)
        folders = []
        for entry in _entries(workspace.root / prefix):
            check()
            name = prefix + entry.name
            if entry.is_dir(follow_symlinks=False):
                if entry.name != ".git" and not _ignored(f"{name}/", rules):
                    folders.append((f"{name}/", rules))
            elif not _ignored(name, rules) and _is_file_inside(workspace, entry):
                yield name
        pending += reversed(folders)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)
    return []


def _is_file_inside(workspace: FolderAccess, entry: os.DirEntry[str]) -> bool:
    with contextlib.suppress(ToolError, OSError):
        return (workspace.resolve(entry.path) if entry.is_symlink() else entry).is_file()
    return False


def _with_rules_of(workspace: FolderAccess, prefix: str, rules: _Rules) -> _Rules:
    with contextlib.suppress(ToolError, OSError, re2.error):
        text = workspace.read(f"{prefix}.gitignore").decode("utf-8-sig", "replace")
        return ((prefix, IgnoreFile(text)), *rules)
    return rules


def _ignored(name: str, rules: _Rules) -> bool:
    verdicts = (file.verdict(name[len(prefix) :]) for prefix, file in rules)
    return next((verdict for verdict in verdicts if verdict is not None), False)

"""Lists the files below a folder, less those that git ignores."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from routedeck.bridges.api.tools.workspace import ToolError, Workspace

_Rules = tuple[tuple[str, GitIgnoreSpec], ...]
"""Each .gitignore that applies, with the prefix of its folder; the nearest comes first."""


def files_below(workspace: Workspace, folder: Path, check: Callable[[], None]) -> Iterator[str]:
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


def _is_file_inside(workspace: Workspace, entry: os.DirEntry[str]) -> bool:
    with contextlib.suppress(ToolError, OSError):
        return (workspace.resolve(entry.path) if entry.is_symlink() else entry).is_file()
    return False


def _with_rules_of(workspace: Workspace, prefix: str, rules: _Rules) -> _Rules:
    try:
        text = workspace.read(f"{prefix}.gitignore").decode("utf-8-sig", "replace")
    except (ToolError, OSError):
        return rules
    patterns = []
    for line in text.split("\n"):
        # As for git, a line such as `bin\` matches nothing, and the others still hold.
        with contextlib.suppress(ValueError, re.error):
            patterns.append(GitIgnoreSpecPattern(line.removesuffix("\r")))
    return ((prefix, GitIgnoreSpec(patterns, backend="re2")), *rules)


def _ignored(name: str, rules: _Rules) -> bool:
    name = os.fsencode(name).decode(errors="replace")
    verdicts = (spec.check_file(name[len(prefix) :]).include for prefix, spec in rules)
    return next((verdict for verdict in verdicts if verdict is not None), False)

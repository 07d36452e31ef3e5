"""Lists the files that a search covers."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from routedeck.bridges.tools.folder_access import FolderAccess, ToolError
from routedeck.core.base.errors import Problem
from routedeck.core.changes.git.environment import git_variables
from routedeck.core.changes.git.listing import unignored_files


def files_below(workspace: FolderAccess, folder: Path, check: Callable[[], None]) -> Iterator[str]:
    """The readable files that git does not ignore, relative to `folder`, in a stable order."""
    try:
        names = unignored_files(folder, workspace.root, git_variables(workspace.spec.env), check)
    except Problem as problem:
        raise ToolError(f"{problem.message} {problem.hint}") from None

    @functools.cache
    def is_allowed(path: Path) -> bool:
        with contextlib.suppress(ToolError):
            return bool(workspace.resolve(str(path)))
        return False

    for name in sorted(names, key=lambda name: (name.split("/")[:-1], name)):
        check()
        path = folder / name
        # Check the parent of a plain file: git still lists it after a link replaced its folder.
        with contextlib.suppress(OSError):
            if is_allowed(path if path.is_symlink() else path.parent) and path.is_file():
                yield name

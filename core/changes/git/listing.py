"""Lists the files below a folder that git does not ignore, inside a repository or outside."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from routedeck.core.base.errors import Refusal
from routedeck.core.changes.git.command import Git, repository_root


def unignored_files(
    folder: Path, top: Path, env: Mapping[str, str], check: Callable[[], None]
) -> set[str]:
    """Paths relative to `folder`, including nested repositories' files and deleted tracked files.

    Outside a repository, the `.gitignore` files from `top` down apply. If `folder` itself is
    ignored, only those inside it do. `check` is called regularly and may raise to stop git.
    """
    with _git_in(folder, top, env) as git:
        options = ("-z", "--cached", "--others", "--exclude-standard")
        listed = git.run_cancellable("ls-files", *options, check=check)
    files: set[str] = set()
    for name in os.fsdecode(listed).split("\0")[:-1]:
        check()
        # git lists a submodule or a nested repository as one entry.
        path = f"{folder}/{name.removesuffix('/')}"
        if os.path.lexists(f"{path}/.git") and os.path.realpath(path) == path:
            inner = unignored_files(Path(path), Path(path), env, check)
            files.update(os.path.join(name, file) for file in inner)
        else:
            files.add(name)
    return files


@contextlib.contextmanager
def _git_in(folder: Path, top: Path, env: Mapping[str, str]) -> Iterator[Git]:
    """Git for the folder's repository, or for an empty temporary one if it has no usable one."""
    root = None
    with contextlib.suppress(Refusal):
        root = repository_root(folder, env)
    if root:
        yield Git(folder, env)
        return
    with tempfile.TemporaryDirectory(prefix="routedeck-") as empty:
        Git(Path(empty), env).run("init", "--quiet", "--bare", "--template=")
        git = Git(folder, env).with_env(GIT_DIR=empty, GIT_WORK_TREE=str(top))
        if folder != top and (".git" in folder.parts or git.run("check-ignore", ".", ok=(0, 1))):
            git = git.with_env(GIT_WORK_TREE=str(folder))
        yield git

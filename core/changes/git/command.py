"""Runs git so that it starts no other program and leaves the repository as it is."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.changes.git.environment import git_variables

_OLDEST = (2, 31)
"""Older versions ignore GIT_CONFIG_COUNT, and so would run the repository's own programs."""
_INSTALL = "Install git 2.31 or later."
_FIXED = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_ALLOW_PROTOCOL": "",  # or a partial clone would fetch what it lacks
}
_SETTINGS = {"core.fsmonitor": "", "core.hooksPath": os.devnull, "core.quotePath": "false"}


def joined(names: Iterable[bytes]) -> bytes:
    return b"".join(name + b"\0" for name in names)


def at(root: Path, name: bytes) -> Path:
    return root / os.fsdecode(name)


def quoted(path: Path) -> str:
    """Quotes a path with any characters for one of git's path lists."""
    return '"' + "".join(f"\\{byte:03o}" for byte in bytes(path)) + '"'


class Git:
    def __init__(
        self, folder: Path, env: Mapping[str, str], settings: Mapping[str, str] = _SETTINGS
    ) -> None:
        self.folder = folder
        self.env = env
        self._settings = settings
        self._umask: int | None = None

    @classmethod
    def at_root(cls, root: Path, env: Mapping[str, str]) -> "Git":
        """Git for this repository only. If it is deleted, git will not find an outer one."""
        return cls(root, {**env, "GIT_CEILING_DIRECTORIES": str(root.parent)})

    def with_env(self, **variables: str) -> "Git":
        return Git(self.folder, {**self.env, **variables}, self._settings)

    def with_settings(self, settings: Mapping[str, str]) -> "Git":
        return Git(self.folder, self.env, {**self._settings, **settings})

    def with_users_hooks(self) -> "Git":
        """Git that sees `core.hooksPath` as the user set it. Only for commands that run no hook."""
        return Git(self.folder, self.env, {})

    def with_umask(self, umask: int) -> "Git":
        """Git for writing in the user's repository.

        It has a session of its own, so that a signal to ours cannot make it leave a lock file.
        """
        git = Git(self.folder, self.env, self._settings)
        git._umask = umask
        return git

    def run(self, *args: str, feed: bytes | IO[bytes] = b"", ok: Container[int] = (0,)) -> bytes:
        return self.call(*args, feed=feed, ok=ok)[1]

    def line(self, *args: str, ok: Container[int] = (0,)) -> str:
        return os.fsdecode(self.run(*args, ok=ok).removesuffix(b"\n"))

    def names(self, *args: str, feed: bytes = b"", ok: Container[int] = (0,)) -> list[bytes]:
        return self.run(*args, feed=feed, ok=ok).split(b"\0")[:-1]

    def call(
        self,
        *args: str,
        feed: bytes | IO[bytes] = b"",
        ok: Container[int] = (0,),
        into: IO[bytes] | int = subprocess.PIPE,
    ) -> tuple[int, bytes]:
        stdin, data = (subprocess.PIPE, feed) if isinstance(feed, bytes) else (feed, None)
        with self._start(args, stdin, into, subprocess.PIPE) as process:
            output, errors = process.communicate(data)
        if process.returncode not in ok:
            raise self._failure(args, errors)
        return process.returncode, output

    def head(self, *args: str, limit: int) -> bytes:
        """The first `limit` bytes of the output. git is killed once they are read."""
        with tempfile.TemporaryFile() as errors:
            with self._start(args, subprocess.DEVNULL, subprocess.PIPE, errors) as process:
                assert process.stdout
                output = process.stdout.read(limit)
                if len(output) == limit:
                    process.kill()
                    return output
            if process.returncode:
                errors.seek(0)
                raise self._failure(args, errors.read())
        return output

    def run_cancellable(self, *args: str, check: Callable[[], None]) -> bytes:
        """Like `run`, but calls `check` while it waits, and kills git if that raises."""
        with self._start(args, subprocess.DEVNULL, subprocess.PIPE, subprocess.PIPE) as process:
            try:
                while True:
                    check()
                    with suppress(subprocess.TimeoutExpired):
                        output, errors = process.communicate(timeout=0.1)
                        break
            finally:
                process.kill()
        if process.returncode:
            raise self._failure(args, errors)
        return output

    def _start(
        self,
        args: tuple[str, ...],
        stdin: IO[bytes] | int,
        stdout: IO[bytes] | int,
        stderr: IO[bytes] | int,
    ) -> subprocess.Popen[bytes]:
        path = self.env.get("PATH", os.defpath)
        program = shutil.which("git", path=path)
        if program is None:
            raise Refusal("NO_GIT", "git is not on PATH.", _INSTALL)
        _check_version(program, path)
        env = {**self.env, **_FIXED, "GIT_CONFIG_COUNT": str(len(self._settings))}
        for number, (key, value) in enumerate(self._settings.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        command = [program, "-C", str(self.folder), *args]
        return subprocess.Popen(
            command,
            env=env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            umask=-1 if self._umask is None else self._umask,
            start_new_session=self._umask is not None,
        )

    def _failure(self, args: tuple[str, ...], errors: bytes) -> Problem:
        return Problem(
            "GIT_FAILED",
            f"git {args[0]} failed: {_one_line(errors)}",
            f"See whether `git status` works in {self.folder}.",
        )


def repository_root(folder: Path, env: Mapping[str, str] | None = None) -> Path | None:
    """The repository's root. None outside a repository, or in a folder that git ignores.

    Raises a `Refusal` with git's message if there is a repository that git cannot work in.
    """
    folder = folder.resolve()
    places = (folder, *folder.parents)
    if not (folder.is_dir() and any(os.path.lexists(place / ".git") for place in places)):
        return None
    git = Git(folder, git_variables(env))
    try:
        root = Path(git.line("rev-parse", "--show-toplevel")).resolve()
    except Refusal:
        raise
    except Problem as failure:
        if "fatal: not a git repository (or any" in failure.message:
            return None
        raise Refusal("GIT_REFUSED", failure.message, failure.advice) from None
    if not folder.is_relative_to(root):
        return None
    return None if root != folder and git.run("check-ignore", ".", ok=(0, 1)) else root


def required_root(folder: Path, env: Mapping[str, str]) -> Path:
    root = repository_root(folder, env)
    if root is None:
        raise Refusal("NOT_A_REPOSITORY", untracked_folder(folder), "Run `git init` there.")
    return root


def untracked_folder(folder: Path) -> str:
    """The message for a folder for which `repository_root` returns None."""
    return f"{folder} is in no git repository, or git ignores it."


@cache
def _check_version(program: str, path: str) -> None:
    """Refuses a git that is too old. A refusal is not cached, so an upgrade works at once."""
    done = subprocess.run(
        [program, "version"],
        env={"PATH": path, **_FIXED},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    version = re.search(rb"git version (\d+)\.(\d+)", done.stdout)
    if version and tuple(map(int, version.groups())) < _OLDEST:
        message = f'{program} is too old to be run safely. It says "{_one_line(done.stdout)}".'
        raise Refusal("GIT_TOO_OLD", message, _INSTALL)


def _one_line(output: bytes) -> str:
    return " ".join(output.decode(errors="replace").split())[:1000]

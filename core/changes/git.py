"""Runs git so that it starts no other program and leaves the repository as it is."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import IO

from routedeck.core.problems import Problem, Refusal

# What finds git and the user's settings. Others, such as GIT_DIR, would aim it elsewhere.
_VARIABLES = (
    "PATH",
    "HOME",
    "XDG_CONFIG_HOME",
    "GIT_CEILING_DIRECTORIES",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "GIT_EXEC_PATH",
)
_FIXED = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_ALLOW_PROTOCOL": "",  # or a partial clone would fetch what it lacks
}
_SETTINGS = {"core.fsmonitor": "", "core.hooksPath": os.devnull, "core.quotePath": "false"}


def git_variables(env: Mapping[str, str] | None) -> dict[str, str]:
    source = os.environ if env is None else env
    return {name: source[name] for name in _VARIABLES if name in source}


def joined(names: Iterable[bytes]) -> bytes:
    return b"".join(name + b"\0" for name in names)


def at(root: Path, name: bytes) -> Path:
    return root / os.fsdecode(name)


def quoted(path: Path) -> str:
    """As git reads a path in a list, whatever characters it has."""
    return '"' + "".join(f"\\{byte:03o}" for byte in bytes(path)) + '"'


class Git:
    def __init__(
        self, folder: Path, env: Mapping[str, str], settings: Mapping[str, str] = _SETTINGS
    ) -> None:
        self.folder = folder
        self.env = env
        self._settings = settings

    @classmethod
    def at_root(cls, root: Path, env: Mapping[str, str]) -> "Git":
        """If this repository has gone, one above it must not answer in its place."""
        return cls(root, {**env, "GIT_CEILING_DIRECTORIES": str(root.parent)})

    def with_env(self, **variables: str) -> "Git":
        return Git(self.folder, {**self.env, **variables}, self._settings)

    def with_settings(self, settings: Mapping[str, str]) -> "Git":
        return Git(self.folder, self.env, {**self._settings, **settings})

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
        """The start of the output. The rest is never produced."""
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

    def _start(
        self,
        args: tuple[str, ...],
        stdin: IO[bytes] | int,
        stdout: IO[bytes] | int,
        stderr: IO[bytes] | int,
    ) -> subprocess.Popen[bytes]:
        program = shutil.which("git", path=self.env.get("PATH", os.defpath))
        if program is None:
            raise Problem("NO_GIT", "git is not on PATH.", "Install git 2.31 or later.")
        env = {**self.env, **_FIXED, "GIT_CONFIG_COUNT": str(len(self._settings))}
        for number, (key, value) in enumerate(self._settings.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        command = [program, "-C", str(self.folder), *args]
        return subprocess.Popen(command, env=env, stdin=stdin, stdout=stdout, stderr=stderr)

    def _failure(self, args: tuple[str, ...], errors: bytes) -> Problem:
        said = " ".join(errors.decode(errors="replace").split())[:400]
        return Problem(
            "GIT_FAILED",
            f"git {args[0]} failed: {said}",
            f"See whether `git status` works in {self.folder}.",
        )


def repository_root(folder: Path, env: Mapping[str, str] | None = None) -> Path | None:
    """None where git would see no change: also in a folder that its repository ignores."""
    git = Git(folder, git_variables(env))
    try:
        root = Path(git.line("rev-parse", "--show-toplevel")).resolve()
        ignored = root != folder.resolve() and git.run("check-ignore", ".", ok=(0, 1))
    except Problem:
        return None
    return root if folder.resolve().is_relative_to(root) and not ignored else None


def required_root(folder: Path, env: Mapping[str, str]) -> Path:
    root = repository_root(folder, env)
    if root is None:
        raise Refusal(
            "NOT_A_REPOSITORY",
            f"git keeps no track of {folder}.",
            "Run `git init` there, and see that git is on PATH.",
        )
    return root

"""Keeps the user's shell startup files from overriding a worktree's variables.

They would restore the user's own environment, and with it the user's version of the code.
"""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

_ENVIRONMENT_VARIABLES = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "UV_PROJECT_ENVIRONMENT", "UV_LINK_MODE"),
    *("NODE_PATH", "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"),
)


def write_exports(folder: Path, env: Mapping[str, str]) -> Path:
    """Writes a script that exports the environment-selecting variables of `env`."""
    names = (name for name in _ENVIRONMENT_VARIABLES if name in env)
    text = "".join(f"export {name}={shlex.quote(env[name])}\n" for name in names)
    return _write(folder / "exports.sh", text)


def write_shell_without_login(folder: Path, env: Mapping[str, str]) -> Path:
    """Writes a wrapper for the user's shell that refuses to start as a login shell."""
    name = "zsh" if "zsh" in env.get("SHELL", "") else "bash"
    shell = shutil.which(name, path=env.get("PATH", os.defpath)) or f"/bin/{name}"
    text = f'#!/bin/sh\ncase $1 in -l*) exit 1 ;; esac\nexec {shlex.quote(shell)} "$@"\n'
    return _write(folder / "shell" / name, text)


def _write(file: Path, text: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(os.fsencode(text))
    file.chmod(0o700)
    return file.absolute()

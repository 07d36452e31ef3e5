"""Gives a command that sshd started the environment and the folder of a login."""

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_SECONDS = 5
_OF_THAT_SHELL = ("_", "SHLVL", "PWD", "OLDPWD")
_PRINT = "import json,os,sys;json.dump(dict(os.environ),open(sys.argv[1],'w'))"


def login_environment(env: Mapping[str, str], python: str) -> dict[str, str]:
    """Return the variables that the user's shell has after its start-up files.

    Keys and PATH are often set only for interactive shells. If such a shell runs no command, as
    when it starts tmux, a plain login shell is asked.
    """
    for flags in (["-l", "-i", "-c"], ["-l", "-c"], ["-c"]):
        # A file, since start-up files print, and may leave programs that hold a pipe open.
        with (
            suppress(OSError, ValueError, subprocess.TimeoutExpired),
            tempfile.NamedTemporaryFile() as file,
        ):
            subprocess.run(
                [env.get("SHELL") or "sh", *flags, shlex.join([python, "-ISc", _PRINT, file.name])],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                timeout=_SECONDS,
                check=False,
            )
            found: dict[str, str] = json.loads(file.read())
            return {name: value for name, value in found.items() if name not in _OF_THAT_SHELL}
    return dict(env)


def counterpart(folder: str) -> Path:
    """Return the near side's folder if this host has it too, or else the user's home."""
    path = os.path.expanduser(folder)  # noqa: PTH111
    usable = Path(path).is_absolute() and os.path.isdir(path) and os.access(path, os.X_OK)  # noqa: PTH112
    return Path(path) if usable else Path.home()

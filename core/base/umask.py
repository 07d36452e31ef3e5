"""Applies the client's umask, which is passed in the request's environment, to a run's files."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path

UMASK_VARIABLE = "ROUTEDECK_UMASK"
# The umask can be read only by setting it, so this is done once, before there are threads.
OWN_UMASK = os.umask(0o077)
os.umask(OWN_UMASK)


def umask_in(env: Mapping[str, str]) -> int:
    return int(env[UMASK_VARIABLE], 8) if UMASK_VARIABLE in env else OWN_UMASK


def make_folders(folder: Path, umask: int) -> None:
    """Like `mkdir -p` under this umask, without changing the process-wide one."""
    for path in reversed([path for path in (folder, *folder.parents) if not path.is_dir()]):
        path.mkdir(mode=0o777 & ~umask, exist_ok=True)
        if umask != OWN_UMASK:
            path.chmod(0o777 & ~umask | path.stat().st_mode & stat.S_ISGID)

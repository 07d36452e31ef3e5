"""Keeps `uv run` in a copy from rebuilding the project, which needs the network.

uv records the ctime of the project's build files and the creation time of its src folder. Copying
changes both.
"""

import contextlib
import json
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from routedeck.core.changes.environments.rewriting import read, replace

_DEFAULT_KEYS = ("pyproject.toml", "setup.py", "setup.cfg")


def renew_stamp(dist_info: Path, old_project: Path, new_project: Path) -> Path | None:
    """Updates uv's cache stamp and returns its path, unless the original install was stale."""
    path = dist_info / "uv_cache.json"
    # A stamp in an unknown format is left alone, and uv rebuilds.
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, OSError):
        stamp = json.loads(read(path))
        if stamp["timestamp"] == _last_change(old_project):
            stamp["timestamp"] = _last_change(new_project)
            for name, made in stamp.get("directories", {}).items():
                stamp["directories"][name] = made and _creation(new_project / name)
            replace(path, json.dumps(stamp))
            return path
    return None


def _last_change(project: Path) -> dict[str, int]:
    settings = tomllib.loads(read(project / "pyproject.toml")).get("tool", {}).get("uv", {})
    keys = settings.get("cache-keys", _DEFAULT_KEYS)
    patterns = filter(None, (key if isinstance(key, str) else key.get("file") for key in keys))
    files = (path for pattern in patterns for path in project.glob(pattern) if path.is_file())
    return _as_time(max(path.stat().st_ctime_ns for path in files))


def _creation(folder: Path) -> Any:
    """The folder's birth time, which Python lacks on Linux, or else its inode, as uv uses."""
    flags = ["-Lc", "%.9W"] if sys.platform == "linux" else ["-Lf", "%.9FB"]
    command = ["stat", *flags, str(folder)]
    output = subprocess.run(command, env={"LC_ALL": "C"}, capture_output=True, check=False).stdout
    born = int(output.replace(b".", b""))
    return _as_time(born) if born else folder.stat().st_ino


def _as_time(nanoseconds: int) -> dict[str, int]:
    seconds, rest = divmod(nanoseconds, 10**9)
    return {"secs_since_epoch": seconds, "nanos_since_epoch": rest}

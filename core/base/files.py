"""Reads a file that a person wrote, unless it is too large to be one."""

import errno
import io
import os
from pathlib import Path

from routedeck.core.base.errors import BadInput

MAX_SETTINGS = 1024 * 1024
"""Of the config, a role or a schema."""


def read_text(path: Path, most_bytes: int = MAX_SETTINGS) -> str:
    with path.open("rb") as file:
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise OSError(errno.EFBIG, f"it is over {most_bytes >> 20} MiB")
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()


def check_folder(name: str) -> Path:
    # Path.is_dir raises for a name that is too long, or a folder that may not be entered.
    if not (Path(name).is_absolute() and os.path.isdir(name)):  # noqa: PTH112
        raise BadInput("INVALID_FOLDER", f"{name:.500} is not an existing folder.")
    return Path(name)

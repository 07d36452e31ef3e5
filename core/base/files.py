"""Reads a file that a person wrote, unless it is too large to be one."""

import errno
import io
from pathlib import Path

LARGEST_SETTINGS = 1024 * 1024
"""Of the config, a role or a schema."""


def read_text(path: Path, most_bytes: int = LARGEST_SETTINGS) -> str:
    with path.open("rb") as file:
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise OSError(errno.EFBIG, f"it is over {most_bytes >> 20} MiB")
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()

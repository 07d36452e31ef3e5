"""Reads files with a size limit, replaces them atomically, and validates folder names."""

import errno
import io
import os
from pathlib import Path

from routedeck.core.base.errors import BadInput

MAX_SETTINGS = 1024 * 1024


def read_text(path: Path, max_bytes: int = MAX_SETTINGS) -> str:
    with path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise OSError(errno.EFBIG, f"it is over {max_bytes >> 20} MiB")
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()


def check_folder(name: str) -> Path:
    # Path.is_dir raises for a name that is too long, or for a folder without search permission.
    if not (Path(name).is_absolute() and os.path.isdir(name)):  # noqa: PTH112
        raise BadInput("INVALID_FOLDER", f"{name:.500} is not an existing folder.")
    return Path(name)


def replace_file(
    path: Path, content: bytes, *, durable: bool = True, mode: int | None = None
) -> None:
    """Replaces the file atomically. `durable` also flushes its content to the disk."""
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}.new")
    try:
        with draft.open("wb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

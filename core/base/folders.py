"""The folder that work is asked for."""

import os
from pathlib import Path

from routedeck.core.base.errors import BadInput


def check_folder(name: str) -> Path:
    # Path.is_dir raises for a name that is too long, or a folder that may not be entered.
    if not (Path(name).is_absolute() and os.path.isdir(name)):  # noqa: PTH112
        raise BadInput("INVALID_FOLDER", f"{name:.500} is not an existing folder.")
    return Path(name)

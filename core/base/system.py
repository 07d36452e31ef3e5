"""What differs between Linux and macOS."""

import contextlib
import os
import sys
import unicodedata
from pathlib import Path

IS_LINUX = sys.platform == "linux"


def folded(name: str) -> str:
    """The same for all names that macOS's disks take for one."""
    return unicodedata.normalize("NFD", name).casefold()


def real_path(path: Path) -> Path:
    """Resolves links, and spells each name as the disk does, so that paths can be compared."""
    path = path.resolve()
    spelled = Path(path.anchor)
    for name in path.parts[1:]:
        # Only a disk that ignores letter case finds both spellings.
        if all(os.path.exists(spelled / one) for one in (name, name.swapcase())):  # noqa: PTH110
            with contextlib.suppress(OSError):
                if name not in (names := os.listdir(spelled)):  # noqa: PTH208
                    name = next((one for one in names if folded(one) == folded(name)), name)
        spelled /= name
    return spelled

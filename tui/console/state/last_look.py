"""When the operator last looked at each source. Only the operator's console keeps it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from routedeck.core.base.files import replace_file


def read_last_look(path: Path) -> dict[str, int]:
    with suppress(OSError, msgspec.MsgspecError):
        return msgspec.json.decode(path.read_bytes(), type=dict[str, int])
    return {}


def save_last_look(path: Path, sources: Iterable[str], at: int) -> None:
    """Another console may have saved a later time. A failure only makes the next recap longer."""
    saved = read_last_look(path)
    marks = saved | {name: max(at, saved.get(name, 0)) for name in sources}
    if marks != saved:
        with suppress(OSError):
            replace_file(path, msgspec.json.encode(marks), durable=False, mode=0o600)

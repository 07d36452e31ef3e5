"""Gets the paths and the diff of a Codex edit."""

import contextlib
import os
from pathlib import Path

from routedeck.bridges.common.json_lines import Message
from routedeck.bridges.common.unified_diff import unified
from routedeck.bridges.tools.folder_access import MAX_FILE_MIB


def paths_of(changes: list[Message]) -> list[str]:
    named = (
        path for change in changes for path in (change["path"], change["kind"].get("move_path"))
    )
    return list(dict.fromkeys(filter(None, named)))


def diff_of(changes: list[Message], *, made: bool = False) -> str:
    """The diff of the changes. Once they are `made`, overwritten content cannot be shown."""
    return "".join(_diff(change, made) for change in changes)


def _diff(change: Message, made: bool) -> str:
    # For an update, `diff` is a diff without a header. Otherwise it is the file's text.
    path, kind = change["path"], change["kind"]
    text: str = change["diff"]
    if kind["type"] == "add":
        return unified(path, None if made else _overwritten(path), text)
    if kind["type"] == "delete":
        return unified(path, text, None)
    target = kind.get("move_path") or path
    lost = _overwritten(target) if target != path and not made else None
    removal = "" if lost is None else unified(target, lost, None)
    return f"{removal}--- {path}\n+++ {target}\n" + text.removesuffix(f"\n\nMoved to: {target}")


def _overwritten(name: str) -> str | None:
    """The content of an existing file, which Codex's add or move overwrites without saying so."""
    # Path.is_file would raise for a name that is too long.
    if not os.path.isfile(file := Path(name)):  # noqa: PTH113
        return None
    with contextlib.suppress(OSError):
        if file.stat().st_size <= MAX_FILE_MIB << 20:
            return file.read_bytes().decode(errors="replace")
    return "[A file that is too large to show, or unreadable]\n"

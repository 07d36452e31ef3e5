"""Builds the approval request for a tool call, showing exactly what it would do."""

import contextlib
import json
import stat
from pathlib import Path
from typing import Any

from routedeck.bridges.common.unified_diff import unified
from routedeck.core.model.backend import ApprovalRequest
from routedeck.core.text.terminal_safe import encodable

_MAX_FILE = 32 << 20


def proposal(tool: str, arguments: dict[str, Any], cwd: Path) -> ApprovalRequest:
    paths = written_paths(tool, arguments, cwd)
    match tool, arguments:
        case "Bash", {"command": str(command)}:
            unconfined = bool(arguments.get("dangerouslyDisableSandbox"))
            return ApprovalRequest(
                kind="command", tool=tool, detail=encodable(command), always_ask=unconfined
            )
        case "Write" | "Edit", _ if paths:
            (path,) = paths
            # An edit that cannot be shown as a diff is not treated as an ordinary edit.
            with contextlib.suppress(OSError, ValueError):
                detail = encodable(unified(str(path), *_change(_content(path), arguments)))
                return ApprovalRequest(kind="edit", tool=tool, detail=detail, paths=paths)
    detail = json.dumps(arguments, ensure_ascii=False, indent=2)
    return ApprovalRequest(
        kind="other", tool=encodable(tool), detail=encodable(detail), paths=paths
    )


def written_paths(tool: str, arguments: dict[str, Any], cwd: Path) -> list[Path]:
    """Return the file that an editing tool's call writes. Empty for any other tool."""
    match tool, arguments:
        case ("Write" | "Edit", {"file_path": str(name)}) | (
            "NotebookEdit",
            {"notebook_path": str(name)},
        ) if "\0" not in name:
            return [cwd / encodable(name)]
    return []


def _content(path: Path) -> str | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_FILE:
        raise ValueError("not a file of ordinary size")
    # Line ends become \n, as they do for the tool.
    return path.read_text("utf-8", "replace")


def _change(before: str | None, arguments: dict[str, Any]) -> tuple[str | None, str]:
    match arguments:
        case {"content": str(after)} | {"old_string": "", "new_string": str(after)}:
            return before, after
        case {"old_string": str(old), "new_string": str(new)}:
            # The tool also matches curly quotes to straight ones. Then show only the fragment.
            if before is None or old not in before:
                return old, new
            # The tool also deletes the line break after a deleted text.
            if not new and not old.endswith("\n") and f"{old}\n" in before:
                old += "\n"
            places = before.count(old) if arguments.get("replace_all") else 1
            if places * len(new) > _MAX_FILE:
                raise ValueError("the result is too large to show")
            return before, before.replace(old, new, places)
    raise ValueError("no change is given")

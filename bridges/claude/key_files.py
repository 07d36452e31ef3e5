"""Guards key files where Claude Code's own rules do not: by content, and in searches."""

import os
import re
from pathlib import Path
from typing import Any

from routedeck.bridges.claude.control import ToolCall
from routedeck.core.model.backend import SessionSpec
from routedeck.core.rules.key_files import SECRET_PATTERNS, is_key_file


def _in_any_case(pattern: str) -> str:
    return re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", pattern)


# Grep splits its `glob` at spaces and gives the parts to ripgrep, where the last match wins.
_EXCLUSIONS = " ".join(f"!**/{_in_any_case(pattern)}" for pattern in SECRET_PATTERNS)


def key_file_read_by(call: ToolCall, spec: SessionSpec) -> Path | None:
    """Return the guarded key file that a Read or Grep names, if it names one. Blocks."""
    path = _path_read_by(call, spec)
    return path if path and spec.guards_key_files and is_key_file(path) else None


def is_search_inside(call: ToolCall, spec: SessionSpec) -> bool:
    """Whether this is a Grep in the working folder, which needs exclusions but no approval."""
    path = call.tool == "Grep" and _path_read_by(call, spec)
    return bool(path and Path(os.path.realpath(path)).is_relative_to(spec.cwd.resolve()))


def without_key_files(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return a Grep's arguments with key files excluded."""
    return arguments | {"glob": f"{arguments.get('glob') or ''} {_EXCLUSIONS}".lstrip()}


def _path_read_by(call: ToolCall, spec: SessionSpec) -> Path | None:
    argument = {"Read": "file_path", "Grep": "path"}.get(call.tool)
    if argument is None or "\0" in (name := str(call.arguments.get(argument) or "").strip()):
        return None
    # Claude Code removes `..` before it follows links.
    home = spec.env.get("HOME", "/")
    return Path(os.path.normpath(spec.cwd / re.sub(r"^~(?=/|$)", lambda _: home, name)))

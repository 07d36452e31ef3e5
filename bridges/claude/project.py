"""Reads a project's instructions and deny rules, which Claude Code drops with its settings."""

import contextlib
import json
from collections.abc import Iterator

from routedeck.bridges.tools.folder_access import FolderAccess, ToolError
from routedeck.core.text.terminal_safe import encodable

_NOTES = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
_NOTES_KEPT = 100_000
_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")


def notes(folder: FolderAccess) -> str | None:
    for name in _NOTES:
        with contextlib.suppress(ToolError, OSError):
            text = folder.read(name)[:_NOTES_KEPT].decode(errors="replace")
            return f"The project's instructions, from {name}:\n\n{text}"
    return None


def deny_rules(folder: FolderAccess) -> Iterator[str]:
    for name in _SETTINGS:
        with contextlib.suppress(ToolError, OSError, ValueError, RecursionError):
            match json.loads(folder.read(name)):
                case {"permissions": {"deny": list(rules)}}:
                    yield from (encodable(rule) for rule in rules if isinstance(rule, str))

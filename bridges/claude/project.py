"""Reads a project's deny rules, which Claude Code drops with its settings."""

import contextlib
import json
from collections.abc import Iterator

from routedeck.bridges.tools.folder_access import FolderAccess, ToolError
from routedeck.core.text.terminal_safe import encodable

_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")


def deny_rules(folder: FolderAccess) -> Iterator[str]:
    for name in _SETTINGS:
        with contextlib.suppress(ToolError, OSError, ValueError, RecursionError):
            match json.loads(folder.read(name)):
                case {"permissions": {"deny": list(rules)}}:
                    yield from (encodable(rule) for rule in rules if isinstance(rule, str))

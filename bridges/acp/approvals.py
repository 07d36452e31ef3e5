"""Answers an agent's requests for permission."""

import re
from collections.abc import Sequence
from typing import Any

from acp import schema

from routedeck.bridges.acp.activity import ToolCall
from routedeck.core.backend import SessionSpec
from routedeck.core.echo import TOOL_NAME

# Agents put the server's name before the tool's, or after it in brackets.
_PROBE_TOOL = re.compile(rf"[\w.:/-]*{TOOL_NAME}( \([\w ]+\))?")


def is_allowed(call: ToolCall, spec: SessionSpec) -> bool:
    if spec.echo and _is_probe_tool(call.state):
        return True
    return spec.permission == "full" and spec.tools is None


def _is_probe_tool(call: schema.ToolCallUpdate) -> bool:
    # The title of a command or an edit is text that the model chose.
    harmless = call.kind in (None, "other", "read")
    return harmless and bool(_PROBE_TOOL.fullmatch(call.name or call.title or ""))


def answer(options: Sequence[schema.PermissionOption], *, allow: bool) -> dict[str, Any]:
    # Never "always": the agent would save that in the user's own settings.
    wanted = "allow_once" if allow else "reject_once"
    for option in options:
        if option.kind == wanted:
            return {"outcome": {"outcome": "selected", "optionId": option.option_id}}
    return {"outcome": {"outcome": "cancelled"}}

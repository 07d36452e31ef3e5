"""Answers an agent's requests for permission."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acp import schema

from routedeck.bridges.acp.activity import ToolCall
from routedeck.bridges.diffs import unified
from routedeck.core.backend import Host, Proposal, SessionSpec
from routedeck.core.echo import TOOL_NAME
from routedeck.core.text.drawable import encodable

# Agents put the server's name before the tool's, or after it in brackets.
_PROBE_TOOL = re.compile(rf"[\w.:/-]*{TOOL_NAME}( \([\w ]+\))?")


async def is_allowed(call: ToolCall, spec: SessionSpec, host: Host) -> bool:
    if spec.echo and _is_probe_tool(call.state):
        return True
    if spec.tools is not None or spec.permission == "readonly":
        return False
    return spec.permission == "full" or await host.approve(proposal(call, spec.cwd))


def proposal(call: ToolCall, cwd: Path) -> Proposal:
    state = call.state
    if state.kind == "execute" and isinstance(command := call.arguments.get("command"), str):
        return Proposal(kind="command", tool=call.name, detail=encodable(command))
    diffs = [part for part in state.content or () if part.type == "diff"]
    # An edit may be allowed unasked, so only a call that shows its changes counts as one.
    if diffs and state.kind in ("edit", "delete", "move"):
        named = [*(diff.path for diff in diffs), *(place.path for place in state.locations or ())]
        detail = "".join(unified(diff.path, diff.old_text, diff.new_text) for diff in diffs)
        paths = list(dict.fromkeys(cwd / path for path in named))
        return Proposal(kind="edit", tool=call.name, detail=encodable(detail), paths=paths)
    whole = json.dumps(state.raw_input, ensure_ascii=False) if state.raw_input else state.title
    return Proposal(kind="other", tool=call.name, detail=encodable(whole or ""))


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

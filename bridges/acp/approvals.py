"""Answers an agent's requests for permission."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acp import schema

from routedeck.bridges.acp.events import EDITING_KINDS, ToolCall
from routedeck.core.model.backend import ApprovalRequest, SessionHost, SessionSpec
from routedeck.core.model.echo_tool import TOOL_NAME
from routedeck.core.model.permissions import tools_for
from routedeck.core.text.terminal_safe import encodable

# Agents put the server's name before the tool's, or after it in brackets.
_PROBE_TOOL = re.compile(rf"[\w.:/-]*{TOOL_NAME}( \([\w ]+\))?")
_OUR_TOOL = re.compile(rf"(mcp__?)?folder__?({'|'.join(tools_for('full'))})")
_FOLDER_ARGUMENTS = ("cwd", "workdir", "directory", "dir_path")

GATE_METHOD = "_x.ai/hooks/run"
_GATE_PASSES = re.compile(rf"search_tool|probe__{TOOL_NAME}|{_OUR_TOOL.pattern}")


async def is_allowed(
    call: ToolCall, spec: SessionSpec, host: SessionHost, *, our_tools: bool
) -> bool:
    # Our own tools request approval themselves.
    if (spec.echo and _names(call.state, _PROBE_TOOL)) or (
        our_tools and _names(call.state, _OUR_TOOL)
    ):
        return True
    if spec.tools is not None or spec.permission == "readonly":
        return False
    if spec.permission != "full" and not await host.approve(proposal(call, spec.cwd)):
        return False
    # An agent's own tool may leave processes running without any report.
    host.activity.mark_unobserved()
    if paths := [spec.cwd / name for name in call.written]:
        await host.activity.before_write(call.state.tool_call_id, paths)
    return True


def gate(params: Any) -> dict[str, Any]:
    """Answers Grok's hook, which reports every call, even one that the user's rules allow."""
    if isinstance(params, dict) and _GATE_PASSES.fullmatch(str(params.get("toolName"))):
        return {}
    return {"decision": "deny", "systemMessage": "Only the tools of the server `folder` work here."}


def proposal(call: ToolCall, cwd: Path) -> ApprovalRequest:
    state = call.state
    if state.kind == "execute" and isinstance(command := call.arguments.get("command"), str):
        for place in filter(None, map(call.arguments.get, _FOLDER_ARGUMENTS)):
            if os.path.normpath(cwd / str(place)) != str(cwd):
                command = f"cd {shlex.quote(str(place))} && {command}"
        hidden = bool(call.arguments.get("env"))
        return ApprovalRequest(
            kind="command", tool=call.name, detail=encodable(command), always_ask=hidden
        )
    diffs = [part for part in state.content or () if part.type == "diff"]
    # An edit may be approved automatically, so a call counts as one only if it shows its diff.
    if diffs and state.kind in EDITING_KINDS:
        named = [*(diff.path for diff in diffs), *(place.path for place in state.locations or ())]
        paths = list(dict.fromkeys(cwd / path for path in named))
        return ApprovalRequest(kind="edit", tool=call.name, detail=call.diff, paths=paths)
    whole = json.dumps(state.raw_input, ensure_ascii=False) if state.raw_input else state.title
    # An answer for all calls of a tool that executes would cover any command.
    return ApprovalRequest(
        kind="other",
        tool=call.name,
        detail=encodable(whole or ""),
        always_ask=state.kind == "execute",
    )


def _names(call: schema.ToolCallUpdate, tool: re.Pattern[str]) -> bool:
    # The title of a command or an edit is chosen by the model, so it cannot identify a tool.
    harmless = call.kind in (None, "other", "read")
    return harmless and bool(tool.fullmatch(call.name or call.title or ""))


def answer(options: Sequence[schema.PermissionOption], *, allow: bool) -> dict[str, Any]:
    # Never "always": the agent would save that in the user's own settings.
    wanted = "allow_once" if allow else "reject_once"
    for option in options:
        if option.kind == wanted:
            return {"outcome": {"outcome": "selected", "optionId": option.option_id}}
    return {"outcome": {"outcome": "cancelled"}}

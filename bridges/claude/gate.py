"""Decides on Claude Code's tool calls, and reports those that may change the folder."""

import asyncio
from typing import Any

from routedeck.bridges.api.tools.workspace import key_file_request
from routedeck.bridges.claude import key_files
from routedeck.bridges.claude.control import ToolCall
from routedeck.bridges.claude.proposals import proposal
from routedeck.bridges.json_lines import Message
from routedeck.core.backend import Host, SessionSpec

_BEFORE = "PreToolUse"


class Gate:
    def __init__(self, spec: SessionSpec, host: Host) -> None:
        self._spec, self._host = spec, host

    @property
    def hooks(self) -> Message:
        """The hooks to register. They run although `disableAllHooks` stops the user's own."""
        return {_BEFORE: [{"matcher": "Read|Grep", "hookCallbackIds": [_BEFORE]}]}

    async def decide(self, call: ToolCall) -> dict[str, Any] | None:
        """Answer a request for permission with the arguments to use, or None to refuse."""
        spec, host = self._spec, self._host
        if spec.tools is not None or spec.permission == "readonly":
            return None
        if spec.permission == "full":
            return call.arguments
        if key_file := await asyncio.to_thread(key_files.key_file_read_by, call, spec):
            allowed = await host.approve(key_file_request(call.tool, str(key_file)))
            return call.arguments if allowed else None
        guarded_search = call.tool == "Grep" and spec.guards_key_files
        if not (guarded_search and key_files.is_search_inside(call, spec)):
            shown = await asyncio.to_thread(proposal, call.tool, call.arguments, spec.cwd)
            if not await host.approve(shown):
                return None
        return key_files.without_key_files(call.arguments) if guarded_search else call.arguments

    async def on_hook(self, event: str, call: ToolCall) -> Message:
        if await asyncio.to_thread(key_files.key_file_read_by, call, self._spec):
            return hook_decision("deny" if self._spec.permission == "readonly" else "ask")
        return {}


def hook_decision(decision: str, reason: str = "It may hold secrets.") -> Message:
    answer = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": _BEFORE, **answer}}

"""Decides on Claude Code's tool calls, and reports those that may change the folder."""

import asyncio
import re
from typing import Any

from routedeck.bridges.claude import key_files
from routedeck.bridges.claude.approvals import proposal, written_paths
from routedeck.bridges.claude.control import ToolCall
from routedeck.bridges.common.json_lines import Message
from routedeck.bridges.tools.folder_access import key_file_request
from routedeck.core.model.backend import REFUSED, Consent, SessionHost, SessionSpec

BEFORE = "PreToolUse"
_AFTER = ("PostToolUse", "PostToolUseFailure")
_READING = ("Read", "Grep", "Glob", "WebFetch", "WebSearch", "ToolSearch", "StructuredOutput")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HOOK_SETTINGS = ("hooks", "enabledPlugins", "agent", "disableAllHooks", "allowManagedHooksOnly")


class Gate:
    def __init__(self, spec: SessionSpec, host: SessionHost) -> None:
        self._spec, self._host = spec, host
        self.env = dict(spec.env)
        """The variables that its commands get."""

    @property
    def hooks(self) -> Message:
        """The hooks to register. They run although `disableAllHooks` stops the user's own."""
        acting = f"^(?!({'|'.join(_READING)})$)"
        matchers = dict.fromkeys(_AFTER, acting)
        matchers[BEFORE] = acting if self._spec.permission == "full" else "Read|Grep"
        return {
            event: [{"matcher": matcher, "hookCallbackIds": [event]}]
            for event, matcher in matchers.items()
        }

    def check_settings(self, greeting: Message, settings: Message) -> None:
        """Mark the session unobserved if other hooks would run, or routedeck's would not."""
        match settings:
            case {"effective": {"env": dict(variables)}}:
                self.env |= {name: str(value) for name, value in variables.items()}
        layers = [settings.get("effective")]
        if self._spec.permission != "full":
            sources = settings.get("sources")
            layers = list(map(_managed, sources)) if isinstance(sources, list) else []
        elif greeting.get("hooks_applied") is not True:
            self._host.activity.mark_unobserved()
        if any(isinstance(layer, dict) and any(map(layer.get, _HOOK_SETTINGS)) for layer in layers):
            self._host.activity.mark_unobserved()

    def check_message(self, message: Message) -> None:
        """Update the activity log from a message of the stream."""
        match message:
            # An MCP server may write at any time.
            case {"subtype": "init", "mcp_servers": [_, *_]}:
                self._host.activity.mark_unobserved()
            # No hook follows a call that one of the user's rules denies.
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    if isinstance(block, dict) and isinstance(block.get("tool_use_id"), str):
                        self._host.activity.ended(block["tool_use_id"])

    async def decide(self, call: ToolCall) -> dict[str, Any] | Consent:
        """Answer a request for permission with the arguments to use, or a refusal."""
        spec, host = self._spec, self._host
        if spec.tools is not None or spec.permission == "readonly":
            return REFUSED
        if spec.permission == "full":
            return call.arguments
        if key_file := await asyncio.to_thread(key_files.key_file_read_by, call, spec):
            allowed = await host.approve(key_file_request(call.tool, str(key_file)))
            return call.arguments if allowed else allowed
        guarded_search = call.tool == "Grep" and spec.guards_key_files
        if not (guarded_search and key_files.is_search_inside(call, spec)):
            shown = await asyncio.to_thread(proposal, call.tool, call.arguments, spec.cwd)
            if not (consent := await host.approve(shown)):
                return consent
            await self._report(call)
            if names := [name for name in consent.withheld(self.env) if _NAME.fullmatch(name)]:
                # Claude Code needs its key itself, so each command has to drop it.
                return call.arguments | {
                    "command": f"unset {' '.join(names)}; {call.arguments['command']}"
                }
        return key_files.without_key_files(call.arguments) if guarded_search else call.arguments

    async def on_hook(self, event: str, call: ToolCall) -> Message:
        if event != BEFORE:
            await self._host.activity.ended(call.id)
        elif self._spec.permission == "full":
            await self._report(call)
        elif await asyncio.to_thread(key_files.key_file_read_by, call, self._spec):
            return hook_decision("deny" if self._spec.permission == "readonly" else "ask")
        return {}

    async def _report(self, call: ToolCall) -> None:
        activity = self._host.activity
        if paths := written_paths(call.tool, call.arguments, self._spec.cwd):
            await activity.before_write(call.id, paths)
        elif call.tool not in _READING:
            await activity.before_command(call.id)
        if call.tool == "Skill":
            # A skill can add hooks for the rest of the session.
            activity.mark_unobserved()


def _managed(source: Any) -> Any:
    """Return a source's settings if they are an organisation's, whose hooks always run."""
    match source:
        case {"source": "policySettings", "settings": settings}:
            return settings
    return None


def hook_decision(decision: str, reason: str = "It may hold secrets.") -> Message:
    answer = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": BEFORE, **answer}}

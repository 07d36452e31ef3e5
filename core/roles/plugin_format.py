"""Reads the JSON role files of dsh-plugin-subagents."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from routedeck.core.base.errors import BadInput
from routedeck.core.config.documents import raise_issues, validated
from routedeck.core.config.validation import ValidationIssue
from routedeck.core.model.permissions import READING_TOOLS, WRITING_TOOLS, Permission, Tool
from routedeck.core.roles.role import NamedRole

_BACKENDS = {"native": "api", "claude-code": "claude", "grok-native": "grok"}
_MODES: dict[str, Permission] = {"default": "ask", "full": "full"}
_TOOLS = {"bash": "shell", "pwsh": "shell", "str_replace_editor": "edit"}


class ToolFilter(Struct, forbid_unknown_fields=True):
    allow: list[str] | None = None
    deny: list[str] = []

    @property
    def tools(self) -> frozenset[Tool]:
        ours = READING_TOOLS + WRITING_TOOLS
        allowed = set(map(tool_named, ours if self.allow is None else self.allow))
        allowed -= set(map(tool_named, self.deny))
        return frozenset(tool for tool in ours if tool in allowed)


class _AgentOptions(Struct, rename="camel"):
    model: str | None = None
    max_tokens: Annotated[int, Meta(ge=0)] | None = None


class _Overrides(Struct, rename="camel"):
    agent_options: _AgentOptions = msgspec.field(default_factory=_AgentOptions)
    persona: str | None = None
    tool_filter: ToolFilter | None = None
    max_depth: int | Literal["provider-managed"] | None = None


class _PluginRole(Struct, rename="camel"):
    description: str = ""
    instructions: str = ""
    backend: str = ""
    permission_mode: Any = None
    allow_delegation: bool | None = True
    overrides: _Overrides = msgspec.field(default_factory=_Overrides)


def tool_named(plugin_name: str) -> str:
    return _TOOLS.get(plugin_name, plugin_name)


def backend_kind(plugin_name: str) -> str:
    return _BACKENDS.get(plugin_name, plugin_name)


def permission_of(plugin_mode: object) -> Permission:
    """Maps the plugin's permission mode. An unknown mode is read-only."""
    return _MODES.get(str(plugin_mode), "readonly")


def plugin_role(document: dict[str, Any], file: Path) -> NamedRole:
    raise_issues(file, _misplaced_keys(document))
    role = validated(document, _PluginRole, file, "BAD_CONFIG")
    overrides = role.overrides
    if (overrides.persona or "").startswith("@preset:"):
        message = f"{file}: overrides.persona names a harness preset, which routedeck cannot read."
        raise BadInput("BAD_CONFIG", message, "Put the preset's text there.")
    tools = overrides.tool_filter.tools if overrides.tool_filter else None
    permission = None if role.permission_mode is None else permission_of(role.permission_mode)
    # In the plugin, denying write and edit means read-only, although its shell could still write.
    if tools is not None and tools.isdisjoint(("write", "edit")):
        permission = "readonly"
    levels = max(0, overrides.max_depth - 1) if isinstance(overrides.max_depth, int) else None
    return NamedRole(
        description=role.description,
        instructions=role.instructions,
        backend=backend_kind(role.backend) or None,
        model=overrides.agent_options.model or None,
        permission=permission,
        persona=overrides.persona,
        tools=tools,
        max_tokens=overrides.agent_options.max_tokens or None,
        levels=0 if role.allow_delegation is False else levels,
    )


def _misplaced_keys(document: dict[str, Any]) -> Iterator[ValidationIssue]:
    """Finds misplaced and misspelt keys. Ignoring them, as the plugin does, could drop a limit."""
    plugin_keys = _PluginRole.__struct_encode_fields__
    for key in document:
        if key in plugin_keys:
            continue
        if key in _Overrides.__struct_encode_fields__:
            yield ValidationIssue((key,), "is misplaced", "Put it in overrides.")
        elif close := difflib.get_close_matches(key, plugin_keys, n=1, cutoff=0.8):
            yield ValidationIssue((key,), "is unknown", f'Did you mean "{close[0]}"?')
        elif key in NamedRole.__struct_fields__:
            yield ValidationIssue(
                (key,), "is not a key that the plugin has", "Write the role as a .toml file."
            )

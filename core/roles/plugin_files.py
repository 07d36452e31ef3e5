"""Reads the JSON role files of dsh-plugin-subagents, as they are."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from routedeck.core.files import read_text
from routedeck.core.problems import BadInput
from routedeck.core.roles.role import NamedRole
from routedeck.core.rules.permissions import READING_TOOLS, WRITING_TOOLS, Permission

_BACKENDS = {"native": "api", "claude-code": "claude", "grok-native": "grok"}
_MODES: dict[str, Permission] = {"default": "ask", "full": "full"}
_TOOLS = {"bash": "shell", "pwsh": "shell", "str_replace_editor": "edit"}


class ToolFilter(Struct, forbid_unknown_fields=True):
    allow: list[str] | None = None
    deny: list[str] = []

    @property
    def tools(self) -> frozenset[str]:
        ours = frozenset(READING_TOOLS + WRITING_TOOLS)
        allowed = ours if self.allow is None else set(map(tool_named, self.allow))
        return ours.intersection(allowed) - set(map(tool_named, self.deny))


class _AgentOptions(Struct, rename="camel"):
    model: str | None = None
    max_tokens: Annotated[int, Meta(ge=0)] | None = None


class _Overrides(Struct, rename="camel"):
    agent_options: _AgentOptions = msgspec.field(default_factory=_AgentOptions)
    persona: str | None = None
    tool_filter: ToolFilter | None = None
    max_depth: int | str | None = None


class _PluginRole(Struct, rename="camel"):
    description: str = ""
    instructions: str = ""
    backend: str = ""
    permission_mode: Any = None
    allow_delegation: Any = True
    overrides: _Overrides = msgspec.field(default_factory=_Overrides)


def tool_named(plugin_name: str) -> str:
    return _TOOLS.get(plugin_name, plugin_name)


def backend_kind(plugin_name: str) -> str:
    return _BACKENDS.get(plugin_name, plugin_name)


def permission_of(plugin_mode: object) -> Permission:
    """An unknown mode is read-only."""
    return _MODES.get(str(plugin_mode), "readonly")


def read_plugin_role(file: Path) -> NamedRole:
    try:
        role = msgspec.json.decode(read_text(file), type=_PluginRole)
    except (OSError, UnicodeDecodeError, msgspec.DecodeError, RecursionError) as error:
        raise BadInput("BAD_CONFIG", f"{file} is no role file: {error}.", "Mend it.") from None
    overrides = role.overrides
    if (overrides.persona or "").startswith("@preset:"):
        message = f"{file}: overrides.persona names a harness preset, which routedeck cannot read."
        raise BadInput("BAD_CONFIG", message, "Put the preset's text there.")
    tools = overrides.tool_filter.tools if overrides.tool_filter else None
    permission = None if role.permission_mode is None else permission_of(role.permission_mode)
    # Denying write and edit is how the plugin says read-only, though its shell could still write.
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

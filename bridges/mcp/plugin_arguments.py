"""Converts the plugins' task arguments to the fields of engine requests."""

from collections.abc import Collection
from typing import Annotated, Literal

from msgspec import Meta

from routedeck.bridges.mcp.call import ToolCall
from routedeck.bridges.mcp.connection import Json
from routedeck.bridges.mcp.tool import Arguments, unsupported
from routedeck.core.model.permissions import READING_TOOLS, Permission, lowest, tools_for
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.tasks import Capability, Complexity, DataClass, Pool, Risk, Task
from routedeck.core.roles.plugin_format import tool_named

Count = Annotated[int, Meta(ge=1, le=10**15)]
Offset = Annotated[int, Meta(ge=0, le=10**15)]
_MAX_LABEL = 200


class PluginTask(Arguments, frozen=True, kw_only=True, rename="camel"):
    role: Annotated[str, Meta(description="standard, deep, review or domain")] | None = None
    category: Annotated[str, Meta(max_length=256)] | None = None
    risk: Risk = "low"
    complexity: Complexity = "routine"
    escalate: bool = False
    intent: Annotated[str, Meta(max_length=_MAX_LABEL)] | None = None
    pool: Pool | None = None
    data_class: DataClass = "public"
    capabilities: tuple[str, ...] = ()

    @property
    def label(self) -> str | None:
        return label(" · ".join(filter(None, (self.intent, self.category))))

    def fields(self, *, has_tools: bool = True) -> Json:
        """The fields of a request for new work."""
        named: list[Capability] = (
            ["tools"] if "tools" in self.capabilities and not has_tools else []
        )
        task = Task(
            risk=self.risk,
            complexity=self.complexity,
            escalate=self.escalate,
            pool=self.pool,
            data_class=self.data_class,
            capabilities=(*named, *probes_for(self.capabilities)),
        )
        return {"task": task, "role": self.role, "intent": self.label}


class Objective(Arguments, frozen=True, kw_only=True):
    statement: str
    acceptance: tuple[str, ...] = ()


def objective_fields(objective: str | Objective | None) -> Json:
    if isinstance(objective, Objective):
        return {"objective": objective.statement, "acceptance": objective.acceptance}
    return {"objective": objective}


def label(text: str) -> str | None:
    return text[:_MAX_LABEL] or None


def probes_for(capabilities: Collection[str]) -> tuple[Literal["image", "structured-output"], ...]:
    implied = ("text", "tools")
    probed: tuple[Literal["image", "structured-output"], ...] = ("image", "structured-output")
    if others := sorted({*capabilities} - {*implied, *probed}):
        why = f"this takes {', '.join((*implied, *probed))}, and not {others[0][:40]}"
        raise unsupported("capabilities", why)
    return tuple(name for name in probed if name in capabilities)


def scope_for(
    call: ToolCall, allowed_tools: Collection[str] | None, max_tokens: int | None
) -> Scope:
    """A scope with the lowest permission that has these tools, capped at the caller's limit."""
    tools = frozenset(READING_TOOLS if allowed_tools is None else map(tool_named, allowed_tools))
    permission: Permission = "readonly"
    if tools & {"write", "edit", "shell"}:
        permission = "full" if "shell" in tools else "edit"
        if call.limits.permission != "readonly":
            permission = lowest(permission, call.limits.permission)
    return Scope(
        cwd=call.origin.folder,
        permission=permission,
        # Only some backends take a filter, so leave it out where it would remove nothing.
        tools=None if tools == {*tools_for(permission)} else tools,
        max_tokens=max_tokens,
    )

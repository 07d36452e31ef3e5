"""Defines a plan: dsh-meta-orchestrator's format, with extra keys that say how to run it.

People and models write the keys in camelCase, as the plugin does. They are kept in snake_case.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from routedeck.core.model.permissions import Permission

Pattern = Literal["prompt-chaining", "parallel-workers", "router", "supervisor", "evaluation-loop"]
MAX_STAGES = 200
GENERATED = ("id", "version", "created_at", "updated_at")
"""What the plugin adds to a spec when it stores one."""

_Text = Annotated[str, Meta(pattern=r"\S", description="text that is not blank")]
_Count = Annotated[int, Meta(ge=1, le=10**15)]
_Dollars = Annotated[float, Meta(gt=0, le=1e9, description="dollars above 0, without quotes")]


class _Part(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Stage(_Part, frozen=True, kw_only=True):
    name: _Text
    detail: str = ""
    success: str = ""
    primitives: tuple[str, ...] = ()
    depends_on: tuple[str, ...] | None = None
    """None follows the stage before; empty is independent."""
    role: _Text | None = None
    """The label of one of the plan's roles, or a role of the library."""
    route: _Text | None = None
    permission: Permission | None = None
    """What it needs. It never gets more than the operator gave."""
    branches: tuple[str, ...] | None = None
    review: bool | None = None
    """None leaves it to the pattern."""
    gate: bool = False


class PlanRole(_Part, frozen=True, kw_only=True):
    label: _Text
    prompt: _Text
    output_schema: dict[str, Any] | None = None


class PlanBudget(_Part, frozen=True, kw_only=True):
    max_subagents: _Count | None = None
    max_rounds: _Count | None = None
    max_usd: _Dollars | None = None
    max_tokens: _Count | None = None
    note: str = ""


class PlanSpec(_Part, frozen=True, kw_only=True):
    pattern: Pattern
    secondary_patterns: tuple[Pattern, ...] = ()
    analysis: _Text
    stages: Annotated[tuple[Stage, ...], Meta(min_length=1, max_length=MAX_STAGES)]
    success_criteria: Annotated[
        tuple[str, ...], Meta(min_length=1, description="a list of one or more texts")
    ]
    roles: tuple[PlanRole, ...] = ()
    monitoring: str = ""
    budget: PlanBudget = PlanBudget()

    def follows(self, pattern: Pattern) -> bool:
        return pattern in (self.pattern, *self.secondary_patterns)

    def stored(self) -> dict[str, Any]:
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain


_KEYS = [key for part in (PlanSpec, Stage, PlanRole, PlanBudget) for key in part.__struct_fields__]
CAMEL = {
    key: re.sub("_(.)", lambda hump: hump[1].upper(), key)
    for key in (*_KEYS, *GENERATED)
    if "_" in key
}
SNAKE = {camel: key for key, camel in CAMEL.items()}


def rename_keys(value: Any, spelling: Mapping[str, str], depth: int = 3) -> Any:
    """Return the value with its keys renamed. A role's schema lies deeper, and keeps its own."""
    if isinstance(value, list | tuple) and depth:
        return [rename_keys(item, spelling, depth - 1) for item in value]
    if not isinstance(value, dict) or not depth:
        return value
    # A key that stands in both spellings keeps both, and is then refused.
    names = {key: new for key, new in spelling.items() if new not in value}
    return {
        names.get(key, key): rename_keys(item, spelling, depth - 1) for key, item in value.items()
    }


def as_written(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return a stored spec, ours or the harness's, as a person would write it in a file."""
    written: dict[str, Any] = rename_keys(
        {key: value for key, value in stored.items() if key not in GENERATED}, CAMEL
    )
    return written

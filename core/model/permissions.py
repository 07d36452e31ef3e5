"""What a child may do, from least to most."""

from typing import Literal, get_args

Permission = Literal["readonly", "ask", "edit", "full"]
PERMISSIONS: tuple[Permission, ...] = get_args(Permission)

Tool = Literal["read", "glob", "grep", "write", "edit", "shell"]
READING_TOOLS: tuple[Tool, ...] = ("read", "glob", "grep")
WRITING_TOOLS: tuple[Tool, ...] = ("write", "edit", "shell")


def lowest(*permissions: Permission) -> Permission:
    return min(permissions, key=PERMISSIONS.index)


def exceeds(permission: Permission, ceiling: Permission) -> bool:
    return PERMISSIONS.index(permission) > PERMISSIONS.index(ceiling)


def tools_for(permission: Permission) -> tuple[str, ...]:
    """The tools that routedeck itself offers to a child with this permission."""
    return READING_TOOLS if permission == "readonly" else READING_TOOLS + WRITING_TOOLS

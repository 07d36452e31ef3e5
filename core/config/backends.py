"""The settings of each kind of backend, and what each kind can guarantee.

Abilities are data here so that routing can read them without loading a backend's libraries.
"""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

from routedeck.core.rules.permissions import PERMISSIONS, Permission

Option = Literal["a persona", "a tool filter", "no tools", "a token limit", "key file access"]
Word = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=1)]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One table of config.toml."""


class ApiSettings(Settings, frozen=True, kw_only=True, tag="api"):
    protocol: Literal["openai", "anthropic"] = "openai"
    base_url: Annotated[str, Meta(pattern=r"^https?://[^/\s]+\S*$", description="an http(s) URL")]
    api_key_env: (
        Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$", description="a variable's name, not a key")]
        | None
    ) = None
    max_concurrent: Count | None = None

    @property
    def permissions(self) -> tuple[Permission, ...]:
        return ("readonly", "full")

    @property
    def options(self) -> tuple[Option, ...]:
        return get_args(Option)


class Mode(Settings, frozen=True, kw_only=True):
    """What makes an agent program keep to one permission."""

    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    json_env: dict[str, dict[str, Any]] = {}
    """Merged into the JSON object that each variable holds, so the user's own part is kept."""
    reading_tools: bool = False
    """Lend it routedeck's read, glob and grep, as the MCP server `folder`."""
    refused_files: dict[Word, str] = {}
    """Project files that would defeat the mode: a glob, and a regular expression for its text."""
    session_mode: Word | None = None
    """The agent's mode to select before any prompt. Without it on offer, nothing runs."""


class AcpSettings(Settings, frozen=True, kw_only=True, tag="acp"):
    command: Annotated[tuple[Word, ...], Meta(min_length=1)]
    agent: Word | None = None
    """The known agent whose ready settings apply. By default, the program's name."""
    env: dict[str, str] = {}
    password_env: Word | None = None
    """Gets a new random value at each start, to lock a port that the agent opens for itself."""
    modes: dict[Literal["no-tools", "readonly", "ask", "full"], Mode] = {}
    login_hint: str | None = None
    usage_is_complete: bool = True
    max_concurrent: Count | None = None

    @property
    def permissions(self) -> tuple[Permission, ...]:
        return tuple(mode for mode in PERMISSIONS if mode in self.modes or mode == "full")

    @property
    def options(self) -> tuple[Option, ...]:
        offered: dict[Option, bool] = {
            "no tools": "no-tools" in self.modes,
            "key file access": self.modes.get("readonly", Mode()).reading_tools,
        }
        return tuple(option for option, holds in offered.items() if holds)


BackendSettings = ApiSettings | AcpSettings

"""The settings of each kind of backend, and the permissions and options that it supports.

These are data, so that routing can read them without loading a backend's libraries.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct

from routedeck.core.model.options import Option
from routedeck.core.model.permissions import PERMISSIONS, Permission

Word = Annotated[str, Meta(min_length=1)]
Command = Annotated[tuple[Word, ...], Meta(min_length=1)]
Count = Annotated[int, Meta(ge=1)]
Inside = Annotated[
    str, Meta(pattern=r"^(?!/|(.*/)?\.\.(/|$)).+", description="a path that stays in its folder")
]
_Glob = Annotated[
    str,
    Meta(
        pattern=r"^(?![./]*$|/|.*([^/]\*\*|\*\*[^/])).",
        description="a relative glob, with ** only as a whole name",
    ),
]


def _check_patterns(key: str, patterns: Iterable[str]) -> None:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"`{key}` is not a regular expression: {error}") from None


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One table of config.toml."""


class ApiSettings(Settings, frozen=True, kw_only=True, tag="api"):
    protocol: Literal["openai", "anthropic"] = "openai"
    base_url: Annotated[str, Meta(pattern=r"^https?://[^/\s]+\S*$", description="an http(s) URL")]
    api_key_env: (
        Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$", description="a variable's name, not a key")]
        | None
    ) = None
    context_tokens: Count | None = None
    """The size of its models' context. By default, what the price table says of each."""
    max_concurrent: Count | None = None

    permissions: ClassVar[tuple[Permission, ...]] = PERMISSIONS
    options: ClassVar[tuple[Option, ...]] = tuple(Option)


class PermissionMode(Settings, frozen=True, kw_only=True, omit_defaults=True):
    """What makes an agent program keep to one permission. See docs/reference/acp.md."""

    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    json_env: dict[str, dict[str, Any]] = {}
    """Merged into the JSON object in each variable, so that the user's own keys are kept."""
    shell_env: Word | None = None
    """The variable that names the agent's shell, if it takes PATH from a login shell."""
    files: dict[Inside, str] = {}
    links: dict[Inside, Word] = {}
    """Created in the run's private folder: a file with that text, or a link to that path."""
    lent_tools: Literal["acp", "settings"] | None = None
    """Provides routedeck's tools as the MCP server `folder`, announced over ACP or in settings."""
    outside: bool = False
    """Starts the agent in an empty folder, so that it finds none of the project's settings."""
    loads_instructions: tuple[Word, ...] = ()
    """The project's files, such as AGENTS.md, that it reads itself. routedeck sends the others."""
    inspect_args: tuple[Word, ...] = ()
    """Have the program print JSON with the paths of those files, where that depends on trust."""
    refused_files: dict[_Glob, str] = {}
    """Project files that would defeat the mode: a glob, and a regular expression for its text."""
    session_mode: Word | None = None
    """The agent's mode to select before any prompt. If it is not offered, nothing runs."""
    session_meta: dict[str, Any] = {}
    attach_args: tuple[str, ...] = ()
    """Open the agent's own interface on `{session}`. Only for a mode that is enforced there."""

    def __post_init__(self) -> None:
        _check_patterns("refused_files", self.refused_files.values())


class ProgramSettings(Settings, frozen=True, kw_only=True):
    """A backend that is a program on this machine."""

    command: Command
    agent: Word | None = None
    """The known agent whose built-in settings apply. By default, the program's name."""
    env: dict[str, str] = {}
    login_hint: str | None = None
    max_concurrent: Count | None = None

    @property
    def agent_name(self) -> str:
        return self.agent or Path(self.command[0]).name


class ForkRequest(Settings, frozen=True, kw_only=True, omit_defaults=True):
    """An agent's own request that replaces `session/fork`."""

    method: Word
    params: dict[str, str]
    id_key: Word


class AcpSettings(ProgramSettings, frozen=True, kw_only=True, tag="acp"):
    acp_args: tuple[Word, ...] = ()
    """Start the agent in ACP mode. Added unless `command` already has the first of them."""
    args_before: Word | None = None
    """A mode's arguments go before this word of the command, not at its end."""
    model_args: tuple[Word, ...] = ()
    """Arguments with `{model}`, for an agent that does not offer its models over ACP."""
    password_env: Word | None = None
    """Set to a new random value at each start, to protect a port that the agent opens."""
    modes: dict[Literal["all", "no-tools", "readonly", "ask", "full"], PermissionMode] = {}
    """Each mode is merged over `all`."""
    takes_images: bool = False
    schema_meta: tuple[Word, Word] | None = None
    """The keys in `_meta` of a prompt's schema, and of the reply's value."""
    fork_request: ForkRequest | None = None
    loaded_notice: Word | None = None
    """The notification that the agent has finished starting, if it answers before that."""
    ready_notice: Word | None = None
    """The notification that its MCP servers are connected, if it does not wait for them."""
    usage_is_complete: bool = True
    subscription_files: dict[Word, str] = {}
    """A subscription covers its use if each of these files matches its regular expression."""
    hook_files: dict[Word, str] = {}
    """The agent runs user hooks in every mode if a file of these globs matches its expression."""

    def __post_init__(self) -> None:
        _check_patterns("subscription_files", self.subscription_files.values())
        _check_patterns("hook_files", self.hook_files.values())

    def mode(self, name: Permission | Literal["no-tools"]) -> PermissionMode | None:
        """The mode for a permission. `edit` uses `ask`, and the engine approves the edits."""
        own = self.modes.get("ask" if name == "edit" else name)
        # Our tools enforce any permission, so an agent that has only those needs one mode.
        readonly = self.modes.get("readonly")
        return own or (readonly if name != "full" and readonly and readonly.lent_tools else None)

    @property
    def permissions(self) -> tuple[Permission, ...]:
        return tuple(name for name in PERMISSIONS if name == "full" or self.mode(name))

    @property
    def options(self) -> tuple[Option, ...]:
        offered: dict[Option, object] = {
            Option.NO_TOOLS: self.mode("no-tools"),
            Option.KEY_FILES: self.modes.get("readonly", PermissionMode()).lent_tools,
            Option.SCHEMA: self.schema_meta,
            Option.IMAGES: self.takes_images,
        }
        return tuple(option for option, holds in offered.items() if holds)


class GrokSettings(AcpSettings, frozen=True, kw_only=True, tag="grok"):
    command: Command = ("grok",)
    agent: Word | None = "grok"


class DshSettings(AcpSettings, frozen=True, kw_only=True, tag="dsh"):
    command: Command = ("dsh",)
    agent: Word | None = "dsh"


class ClaudeSettings(ProgramSettings, frozen=True, kw_only=True, tag="claude"):
    command: Command = ("claude",)
    agent: Word | None = "claude"

    permissions: ClassVar[tuple[Permission, ...]] = PERMISSIONS
    options: ClassVar[tuple[Option, ...]] = (
        Option.PERSONA,
        Option.NO_TOOLS,
        Option.KEY_FILES,
        Option.SCHEMA,
        Option.IMAGES,
    )


class CodexSettings(ProgramSettings, frozen=True, kw_only=True, tag="codex"):
    command: Command = ("codex",)
    agent: Word | None = "codex"

    permissions: ClassVar[tuple[Permission, ...]] = PERMISSIONS
    options: ClassVar[tuple[Option, ...]] = (
        Option.NO_TOOLS,
        Option.KEY_FILES,
        Option.SCHEMA,
        Option.IMAGES,
    )


class PtySettings(ProgramSettings, frozen=True, kw_only=True, tag="pty"):
    prompt: Word
    """A regular expression for what the program prints when it waits for a line."""
    lines: Literal["join", "each"] = "join"
    """Type a multi-line prompt as one line, or each line when the program waits for it."""
    quiet_seconds: Annotated[float, Meta(ge=0.01, le=60)] = 0.3
    """The silence required after the program's prompt, since an answer may contain it too."""
    start_seconds: Annotated[float, Meta(gt=0, le=3600)] = 60

    # Such a program cannot be restricted, and cannot be given tools.
    permissions: ClassVar[tuple[Permission, ...]] = ("full",)
    options: ClassVar[tuple[Option, ...]] = (Option.NO_TOOLS,)

    def __post_init__(self) -> None:
        _check_patterns("prompt", [self.prompt])


AgentSettings = ClaudeSettings | CodexSettings | GrokSettings | DshSettings | AcpSettings
BackendSettings = ApiSettings | AgentSettings | PtySettings


class KnownAgent(Settings, frozen=True, kw_only=True):
    """An agent program that routedeck can discover, with settings that were tested against it."""

    backend: AgentSettings
    install_hint: str
    tested_version: str
    oldest_version: str | None = None
    """The oldest that is known to keep to its permissions. By default, the tested one."""
    provider: str | None = None
    """The provider of its models, unless it is configured for another endpoint."""
    elsewhere_env: tuple[str, ...] = ()
    elsewhere_files: dict[str, str] = {}
    """Variables, and patterns in files (`~` and `${NAME:-default}` expand), that do so."""
    model_env: tuple[str, ...] = ()
    model_files: dict[str, str] = {}
    """The same for what chooses its default model. Evidence holds only while these stay."""
    key_env: tuple[str, ...] = ()
    login_files: tuple[str, ...] = ()
    """Variables and files, one of which it needs to log in. `doctor` reports which exist."""
    writes_settings: str | None = None
    """What it always changes in the user's settings. The user is warned before its first probe."""
    rank: int = 50
    """Discovered routes with a lower rank are preferred."""

    @property
    def oldest(self) -> str:
        return self.oldest_version or self.tested_version


def type_of(settings: BackendSettings) -> str:
    return str(settings.__struct_config__.tag)

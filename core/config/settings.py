"""The tables of config.toml other than backends."""

from typing import Annotated, Literal

from msgspec import Meta

from routedeck.core.config.allow_patterns import Pattern
from routedeck.core.config.backend_settings import BackendSettings, Count, Settings, Word
from routedeck.core.model.permissions import Permission
from routedeck.core.model.tasks import DataClass, Pool
from routedeck.core.model.usage import Budget, OnLimit, Price

_A_YEAR = 365 * 24 * 3600
Seconds = Annotated[float, Meta(gt=0, le=_A_YEAR)]
RouteBy = Literal["order", "score"]
_Command = Annotated[str, Meta(pattern=r"\S")]


class RouteSettings(Settings, frozen=True, kw_only=True):
    backend: Word
    provider: Word | None = None
    model: Word | None = None
    effort: Word | None = None
    efforts: dict[Pool, Word] = {}
    """The effort in particular pools. Each makes a separate route, named `route@effort`."""
    price: Price | None = None
    stand_in: bool = False


class Limits(Settings, frozen=True, kw_only=True):
    max_concurrent: Count = 8
    max_depth: Count = 3
    deadline_seconds: Seconds = 2500
    idle_seconds: Seconds = 600
    retry_seconds: Annotated[float, Meta(ge=0, le=_A_YEAR)] = 600
    retry_pause_seconds: Seconds = 0.5
    check_seconds: Seconds = 900
    probe_seconds: Seconds = 180
    evidence_seconds: Seconds = 24 * 3600
    on_limit: OnLimit = "ask"


class Budgets(Settings, frozen=True, kw_only=True):
    run: Budget = Budget()
    review: Budget = Budget()
    day: Budget = Budget()


class ProjectSettings(Settings, frozen=True, kw_only=True, omit_defaults=True):
    """A table under [projects], or the top of .routedeck.toml. None leaves a key unset."""

    data_class: DataClass = "public"
    check: tuple[_Command, ...] | None = None
    setup: tuple[_Command, ...] | None = None
    worktree: bool | None = None
    review: bool | None = None
    route_by: RouteBy | None = None
    allow: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for pattern in self.allow:
            Pattern.parse(pattern)


class HarnessSettings(Settings, frozen=True, kw_only=True):
    homes: tuple[Word, ...] = ()
    state_roots: tuple[Word, ...] = ()
    registries: tuple[Word, ...] = ()


class HostSettings(Settings, frozen=True, kw_only=True):
    ssh: Annotated[
        str, Meta(pattern=r"\A[^-\s]\S*\Z", description="a destination for ssh, such as me@build")
    ]
    program: (
        Annotated[str, Meta(pattern=r"""\A~?/[^'"$`\\!\n]+\Z""", description="a plain, full path")]
        | None
    ) = None
    """Where routedeck is on that host, if a login there does not find it."""


class McpSettings(Settings, frozen=True, kw_only=True):
    permission: Permission = "readonly"
    folders: tuple[Word, ...] = ()
    data_class: Literal["internal", "confidential", "restricted"] = "internal"
    """The strictest data class whose text may go to the calling agent's model."""
    wait_seconds: Seconds = 45
    orchestrator: bool = True
    subagents: bool = True
    workflows: bool = True


class NotifySettings(Settings, frozen=True, kw_only=True):
    command: _Command | None = None
    """A shell command that gets each event as JSON on standard input."""
    text: bool = False
    """Whether an event holds text from users and models."""
    timeout_seconds: Seconds = 30


class Config(Settings, frozen=True, kw_only=True):
    backends: dict[str, BackendSettings] = {}
    routes: dict[str, RouteSettings] = {}
    pools: dict[Pool, tuple[Word, ...]] = {}
    limits: Limits = Limits()
    budgets: Budgets = Budgets()
    projects: dict[str, ProjectSettings] = {}
    harness: HarnessSettings = HarnessSettings()
    hosts: dict[str, HostSettings] = {}
    mcp: McpSettings = McpSettings()
    notify: NotifySettings = NotifySettings()

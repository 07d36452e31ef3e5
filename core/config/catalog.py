"""The routes available to one caller: configured or discovered, resolved in its environment."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import NODEFAULT, to_builtins
from msgspec.structs import fields, replace

from routedeck.core.base.digests import digest
from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix, Hint, edit_config
from routedeck.core.base.home import Home, expanded
from routedeck.core.base.system import real_path
from routedeck.core.config.backend_settings import ApiSettings, BackendSettings, KnownAgent
from routedeck.core.config.discovery import (
    default_model_settings,
    discover,
    find_program,
    looked_for,
)
from routedeck.core.config.load import read_config
from routedeck.core.config.project_file import data_class_in_file
from routedeck.core.config.settings import Config, RouteSettings
from routedeck.core.config.tilde import with_home
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.tasks import UNATTESTED_CLASSES, DataClass, strictest

KnownAgents = Mapping[str, KnownAgent]
# Fingerprints have always included these settings, even at their defaults. Never add to them.
_ALWAYS_IN_FINGERPRINT = re.compile(
    "agent|command|env|login_hint|max_concurrent|acp_args|args_before|model_args|password_env|"
    "modes|takes_images|schema_meta|fork_request|loaded_notice|ready_notice|usage_is_complete|"
    "subscription_files|lines|quiet_seconds|start_seconds"
)


class RouteCatalog:
    def __init__(self, home: Home, env: Mapping[str, str], agents: KnownAgents) -> None:
        config = read_config(home.config)
        self.discovered = not config.routes and not config.backends
        if self.discovered:
            found = discover(env, agents)
            config = replace(
                config, backends=found.backends, routes=found.routes, pools=found.pools
            )
        self.config = config = _with_efforts(config)
        self.limits = config.limits
        self._agents, self._env = agents, env
        self.home, self._file = home, home.config
        self.backends = {
            name: _resolved(settings, env, agents) for name, settings in config.backends.items()
        }
        self.routes = {name: self._route(name, route) for name, route in config.routes.items()}

    @property
    def looked_for(self) -> str:
        return looked_for(self._agents)

    @property
    def no_routes(self) -> Refusal:
        message, hint = (
            "There is no route to a model yet.",
            edit_config(f"Add one under [routes] in {self._file}."),
        )
        if self.discovered:
            message += f" Looked for {self.looked_for}."
            place = (
                edit_config(f"in {self._file}")
                if self._file.exists()
                else Hint.of("after `", Fix("init"), "`")
            )
            hint = Hint.of(
                "Install one of those agents or set one of those keys, or describe your endpoint ",
                place,
                ".",
            )
        return Refusal("NO_ROUTES", message, hint)

    def require_routes(self) -> None:
        if not self.routes:
            raise self.no_routes

    def route(self, name: str, *, model: str | None = None, effort: str | None = None) -> Route:
        """A configured route, or its variant with another model or effort."""
        if name not in self.routes:
            known = ", ".join(self.routes)
            raise Refusal(
                "UNKNOWN_ROUTE",
                f'There is no route "{name}".',
                f"The routes are: {known}." if known else self.no_routes.advice,
            )
        settings = self.config.routes[name]
        if model and model != settings.model:
            # One endpoint may serve several providers' models, so provider and price are not kept.
            siblings = self.config.routes.values()
            same = (r for r in siblings if (r.backend, r.model) == (settings.backend, model))
            provider = next((route.provider for route in same), None)
            settings = replace(settings, model=model, provider=provider, price=None)
        return self._route(name, replace(settings, effort=effort or settings.effort))

    def settings_warning(self, route: Route) -> str | None:
        """What starting this route's agent would change in its own settings."""
        known = _known_agent(self.backends[route.backend], self._agents)
        return known.writes_settings if known else None

    def min_data_class(self, scope: Scope) -> DataClass:
        """The minimum data class for a scope. With tools, projects below its folder count too."""
        folder = real_path(Path(scope.cwd))
        floors = [data_class_in_file(folder)]
        for path, project in self.config.projects.items():
            root = real_path(expanded(path))
            if folder.is_relative_to(root) or (scope.has_tools and root.is_relative_to(folder)):
                floors.append(project.data_class)
        return strictest(*floors)

    def stricter_projects(self, scope: Scope, data_class: DataClass) -> list[Path]:
        """The project folders that a run of this class and scope must not show to its model."""
        allowed = strictest(data_class, self.min_data_class(scope), *UNATTESTED_CLASSES)
        return [
            real_path(expanded(path))
            for path, project in self.config.projects.items()
            if strictest(project.data_class, allowed) != allowed
        ]

    def _route(self, name: str, settings: RouteSettings) -> Route:
        backend = self.backends[settings.backend]
        endpoint: object
        if isinstance(backend, ApiSettings):
            endpoint = (backend.protocol, backend.base_url.rstrip("/"))
            settings_used: object = backend.api_key_env
        else:
            configured = self.config.backends[settings.backend]
            assert not isinstance(configured, ApiSettings)
            endpoint = (configured.command, configured.env)
            settings_used = (_program_stamp(backend.command[0]), _probed_settings(backend))
            known = None if settings.model else _known_agent(backend, self._agents)
            if known and (chosen := default_model_settings(known, {**self._env, **backend.env})):
                settings_used = (settings_used, chosen)
        return Route(
            id=name,
            backend=settings.backend,
            fingerprint=digest(endpoint, settings_used, settings.model, settings.effort)[:32],
            identity=digest(endpoint, settings.provider, settings.model)[:32],
            account=digest(endpoint, isinstance(backend, ApiSettings) and settings_used)[:16],
            provider=settings.provider,
            model=settings.model,
            effort=settings.effort,
            pools={
                pool: members.index(name)
                for pool, members in self.config.pools.items()
                if name in members
            },
            price=settings.price,
            stand_in=settings.stand_in,
        )


def _with_efforts(config: Config) -> Config:
    """Adds a route for each pool's effort override, since each effort is probed separately."""
    routes, pools = dict(config.routes), {}
    for pool, members in config.pools.items():
        named = []
        for name in members:
            route = config.routes[name]
            if (effort := route.efforts.get(pool, route.effort)) != route.effort:
                name = f"{name}@{effort}"
                routes[name] = replace(route, effort=effort)
            named.append(name)
        pools[pool] = tuple(named)
    return replace(config, routes=routes, pools=pools)


def _known_agent(settings: BackendSettings, agents: KnownAgents) -> KnownAgent | None:
    if isinstance(settings, ApiSettings):
        return None
    return agents.get(settings.agent_name)


def _resolved(
    settings: BackendSettings, env: Mapping[str, str], agents: KnownAgents
) -> BackendSettings:
    """Resolves the program's path, and merges the operator's settings over a known agent's."""
    if isinstance(settings, ApiSettings):
        return settings
    settings = with_home(settings, env)
    name, *arguments = settings.command
    settings = replace(settings, command=(find_program(name, env) or name, *arguments))
    known = _known_agent(settings, agents)
    if known is None or not isinstance(known.backend, type(settings)):
        return settings
    own: dict[str, Any] = {}
    for field in fields(settings):
        value = getattr(settings, field.name)
        if isinstance(value, dict):
            own[field.name] = getattr(known.backend, field.name) | value
        elif value != field.default:
            own[field.name] = value
    return replace(known.backend, **own)


def _probed_settings(settings: BackendSettings) -> dict[str, Any]:
    """The settings for a fingerprint. A new one counts only when set, so evidence stays valid."""
    plain: dict[str, Any] = to_builtins(replace(settings, max_concurrent=None))
    for field in fields(settings):
        default = field.default if field.default_factory is NODEFAULT else field.default_factory()
        is_default = getattr(settings, field.name) == default
        if is_default and not _ALWAYS_IN_FINGERPRINT.fullmatch(field.name):
            del plain[field.name]
    return plain


def _program_stamp(program: str) -> object:
    """A value that changes when the program is installed, upgraded or replaced."""
    try:
        path = Path(program).resolve(strict=True)
        status = path.stat()
    except OSError:
        return None
    return str(path), status.st_size, status.st_mtime_ns

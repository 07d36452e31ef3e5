"""Checks each backend's installation and login. Runs `--version`, but calls no model."""

import asyncio
import contextlib
import os
import re
import secrets
import tempfile
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from routedeck.bridges.common.errors import ProgramErrors, clause
from routedeck.bridges.pty.backend import command_for
from routedeck.core.base.errors import Problem
from routedeck.core.base.processes import ChildProcess
from routedeck.core.config.backend_settings import (
    ApiSettings,
    BackendSettings,
    DshSettings,
    KnownAgent,
    ProgramSettings,
    PtySettings,
    type_of,
)
from routedeck.core.config.catalog import KnownAgents, RouteCatalog
from routedeck.core.config.discovery import expand, find_program
from routedeck.core.text.redaction import redact, secrets_in

VERSION_SECONDS = 15
_VERSION = re.compile(r"(?<![\d.])(\d{1,9}(?:\.\d{1,9})+)(?:-([0-9A-Za-z.]{0,40}[0-9A-Za-z]))?")
_OUTPUT_READ = 4096

State = Literal["ready", "untested", "no-login", "unsupported", "missing", "broken"]


class BackendHealth(Struct, kw_only=True):
    id: str
    type: str
    in_use: bool
    """Whether it is in the config, or was discovered because there is no config."""
    state: State = "ready"
    detail: str | None = None
    location: str | None = None
    """The program's file, or the endpoint's host."""
    version: str | None = None
    tested_version: str | None = None
    permissions: tuple[str, ...]
    options: tuple[str, ...]
    keys: dict[str, bool] = {}
    """For each variable that may hold its key, whether it is set."""
    login: str | None = None
    """The file in which it stores a login, if that exists."""
    routes: list[str] = []
    next_step: str | None = None

    @property
    def can_work(self) -> bool:
        """Whether it may work. A login may be somewhere we cannot see, such as a keychain."""
        return self.state in ("ready", "untested", "no-login")

    def mark(self, state: State, detail: str, next_step: str | None) -> None:
        self.state, self.detail, self.next_step = state, detail, next_step


def survey(
    catalog: RouteCatalog, agents: KnownAgents, env: Mapping[str, str], proven: Container[str] = ()
) -> list[BackendHealth]:
    """Checks the backends in use, then the other known agents. `proven` routes need no probe."""
    entries = [(name, settings, True) for name, settings in catalog.backends.items()]
    covered = {_agent_name(settings) for settings in catalog.backends.values()}
    entries += [
        (name, agent.backend, False) for name, agent in agents.items() if name not in covered
    ]

    async def examine(name: str, settings: BackendSettings, in_use: bool) -> BackendHealth:
        routes = [route for route in catalog.routes.values() if in_use and route.backend == name]
        health = BackendHealth(
            id=name,
            type=type_of(settings),
            in_use=in_use,
            permissions=settings.permissions,
            options=settings.options,
            routes=[route.id for route in routes],
        )
        try:
            if isinstance(settings, ApiSettings):
                _examine_endpoint(health, settings, env)
            else:
                known = agents.get(_agent_name(settings))
                await _examine_program(health, settings, known, {**env, **settings.env})
            if isinstance(settings, PtySettings):
                for route in routes:
                    command_for(settings, route.model, route.effort)
        except Problem as problem:
            health.mark("broken", redact(problem.message, secrets_in(env)), problem.hint)
        health.next_step = health.next_step or _next_step(health, proven)
        return health

    async def examine_all() -> list[BackendHealth]:
        return await asyncio.gather(*(examine(*entry) for entry in entries))

    return asyncio.run(examine_all())


def _agent_name(settings: BackendSettings) -> str:
    return "" if isinstance(settings, ApiSettings | PtySettings) else settings.agent_name


def _next_step(health: BackendHealth, proven: Container[str]) -> str | None:
    if not health.in_use:
        return "Add it under [backends] in config.toml, with a route."
    if not health.routes:
        return f'Add a route with backend = "{health.id}" to config.toml.'
    due = [route for route in health.routes if route not in proven]
    return f"routedeck qualify {' '.join(due)}" if due else None


def _examine_endpoint(health: BackendHealth, settings: ApiSettings, env: Mapping[str, str]) -> None:
    from routedeck.bridges.api.endpoint import Endpoint

    if variable := settings.api_key_env:
        health.keys = {variable: bool(env.get(variable, "").strip())}
    # Only the host: the rest of a URL may contain a password.
    with contextlib.suppress(ValueError):
        health.location = urlsplit(settings.base_url).netloc.rpartition("@")[2]
    Endpoint(settings, env)


async def _examine_program(
    health: BackendHealth,
    settings: ProgramSettings,
    known: KnownAgent | None,
    env: Mapping[str, str],
) -> None:
    name = settings.command[0]
    health.location = find_program(name, env)
    if known:
        health.tested_version = known.tested_version
        health.keys = {variable: bool(env.get(variable)) for variable in known.key_env}
        files = (expand(path, env) for path in known.login_files)
        health.login = next((str(file) for file in files if os.access(file, os.R_OK)), None)
    if not health.location:
        fix = "Install it, or give its full path as `command` in config.toml."
        what = "is not a program" if "/" in name else "is not on PATH"
        return health.mark("missing", f"{name} {what}.", known.install_hint if known else fix)
    # Do not run an unknown program with `--version`, whose effect is unknown.
    if not known:
        return None

    usual = known.backend.command
    if Path(name).name == usual[0] or settings.command[1:] == usual[1:]:
        health.version = await _version_of(health.location, settings, env)
    tested = known.tested_version
    if not health.version:
        health.mark("untested", f"Its version is unknown; {tested} is the tested one.", None)
    elif version_order(health.version) < version_order(known.oldest):
        detail = f"{health.version} is older than {known.oldest}, so permissions may not work."
        return health.mark("unsupported", detail, known.install_hint)
    elif version_order(health.version) != version_order(tested):
        age = "newer" if version_order(health.version) > version_order(tested) else "older"
        health.mark("untested", f"{health.version} is {age} than the tested {tested}.", None)
    if (known.key_env or known.login_files) and not (health.login or any(health.keys.values())):
        detail = " ".join(filter(None, ["No key or login file was found.", health.detail]))
        health.mark("no-login", detail, settings.login_hint)
    return None


async def _version_of(
    program: str, settings: ProgramSettings, env: Mapping[str, str]
) -> str | None:
    errors = ProgramErrors(f"{Path(program).name} --version", None)
    # In an empty folder, so that no project's settings are read.
    with tempfile.TemporaryDirectory(prefix="routedeck-version-") as scratch:
        if isinstance(settings, DshSettings):
            # DSH needs a home to start, and must not touch the one of the user's own harness.
            env = {**env, "DSH_HOME": scratch}
        mark = f"version-{secrets.token_hex(8)}"
        child = await ChildProcess.start(
            [program, "--version"], cwd=Path(scratch), env=env, mark=mark
        )
        child.stdin.close()
        try:
            status = await asyncio.wait_for(child.exited(), VERSION_SECONDS)
        except TimeoutError:
            raise errors.failed(f"did not finish within {VERSION_SECONDS:g} s") from None
        finally:
            await child.end()
    if status:
        raise await errors.exited(child)
    output = (await child.stdout.read(_OUTPUT_READ)).decode(errors="replace")
    found = _VERSION.search(clause(output or child.stderr))
    return found[0] if found else None


def version_order(version: str) -> tuple[object, ...]:
    """A sort key for semantic versions: 1.10 after 1.9, and a pre-release before its release."""
    found = _VERSION.fullmatch(version)
    assert found, version
    numbers = [int(number) for number in re.sub(r"(\.0+)+$", "", found[1]).split(".")]
    tags = found[2].split(".") if found[2] else []
    return numbers, not tags, [(0, int(tag)) if tag.isdigit() else (1, tag) for tag in tags]

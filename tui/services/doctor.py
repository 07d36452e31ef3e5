"""The checks of `routedeck doctor`. None of them writes, and none starts an engine."""

import os
import shlex
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import msgspec

from routedeck.bridges.agents import known_agents
from routedeck.bridges.harness.io.locations import LocationFinder
from routedeck.bridges.health import BackendHealth, survey
from routedeck.core import VERSION
from routedeck.core.base.clock import HOUR_MS, clock_time, now
from routedeck.core.base.digests import digest
from routedeck.core.base.errors import Problem
from routedeck.core.base.home import expanded
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.journal.reader import journal_errors
from routedeck.core.model import requests
from routedeck.core.model.events import NotifyFailure
from routedeck.core.model.providers import independent
from routedeck.core.roles.library import RoleLibrary
from routedeck.core.views.lookups import database_damage, last_row_number
from routedeck.core.views.views import Views
from routedeck.tui.display.health import DoctorCheck
from routedeck.tui.services.context import OperatorContext

ENGINE_SECONDS = 5


def examine(context: OperatorContext) -> tuple[list[DoctorCheck], list[BackendHealth]]:
    findings = []
    for name, check in ("home", _home), ("journal", _journal), ("engine", _engine):
        findings += _guarded(name, check, context)
    findings += _guarded("roles", _roles, context)
    try:
        catalog = context.catalog()
    except Problem as problem:
        return [DoctorCheck("config", "fail", problem.message, problem.hint), *findings], []
    backends = examine_backends(context, catalog)
    pools, harness = _pools(catalog, backends), _harness(context, catalog)
    hosts = _guarded("hosts", _hosts, context) if catalog.config.hosts else []
    findings += _notify(context, catalog.config.notify.command)
    return [_config(context, catalog), *findings, *pools, *harness, *hosts], backends


def examine_backends(context: OperatorContext, catalog: RouteCatalog) -> list[BackendHealth]:
    proven = []
    with suppress(Problem, OSError), journal_errors(context.home.journal):  # `_journal` reports it
        routes = Views(context.home).routes(list(catalog.routes.values()))
        proven = [row.id for row in routes if row.state in ("qualified", "text-only", "probing")]
    return survey(catalog, known_agents(), context.env, proven)


def _guarded(
    name: str, check: Callable[[OperatorContext], Iterator[DoctorCheck]], context: OperatorContext
) -> list[DoctorCheck]:
    """Run a check, and report an error as its result, so that later checks still run."""
    try:
        with journal_errors(context.home.journal):
            return list(check(context))
    except Problem as problem:
        return [DoctorCheck(name, "fail", problem.message, problem.hint)]
    except OSError as error:
        message = f"Cannot use {error.filename or context.home.folder}: {error.strerror}."
        return [DoctorCheck(name, "fail", message, "Check its owner and its permissions.")]


def _config(context: OperatorContext, catalog: RouteCatalog) -> DoctorCheck:
    if not catalog.routes:
        return DoctorCheck("config", "warn", catalog.no_routes.message, catalog.no_routes.hint)
    source = "discovery" if catalog.discovered else context.home.config
    return DoctorCheck("config", "ok", f"Routes from {source}: {', '.join(catalog.routes)}.")


def _home(context: OperatorContext) -> Iterator[DoctorCheck]:
    folder = context.home.folder
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        hint = "Fix that, or point ROUTEDECK_HOME at another folder."
        yield DoctorCheck("home", "fail", f"{nearest} is not a folder that you can write.", hint)
    elif nearest != folder:
        yield DoctorCheck("home", "ok", f"{folder} will be made when it is needed.")
    elif folder.stat().st_mode & 0o022:
        message = f"Other users can write {folder}, and so choose what routedeck runs."
        yield DoctorCheck("home", "warn", message, f"chmod 700 {shlex.quote(str(folder))}")
    else:
        yield DoctorCheck("home", "ok", str(folder))


def _journal(context: OperatorContext) -> Iterator[DoctorCheck]:
    path = context.home.journal
    if not path.exists():
        yield DoctorCheck("journal", "ok", "Nothing is recorded yet.")
        return
    journal = context.open_journal()
    if damage := database_damage(journal):
        hint = "Restore it from a backup, or move it away to start an empty one."
        yield DoctorCheck("journal", "fail", f"{path} is damaged: {damage}.", hint)
    elif not os.access(path, os.W_OK):
        yield DoctorCheck("journal", "fail", f"You cannot write {path}.", "Check its permissions.")
    elif Views(context.home).engine_lost():
        message = "An engine ended with unfinished work, and its processes may still run."
        yield DoctorCheck("journal", "warn", message, "`routedeck engine stop` clears that up.")
    else:
        events = last_row_number(journal, "events")
        yield DoctorCheck("journal", "ok", f"{path} is a readable database. Events: {events:,}.")


def _engine(context: OperatorContext) -> Iterator[DoctorCheck]:
    answer: Future[dict[str, Any] | None] = Future()

    def ask() -> None:
        try:
            answer.set_result(context.client.request_if_running(requests.Status()))
        except Exception as error:
            answer.set_exception(error)

    # A frozen engine accepts the connection and never answers.
    threading.Thread(target=ask, daemon=True).start()
    try:
        facts = answer.result(ENGINE_SECONDS)
    except TimeoutError:
        message = f"It did not answer within {ENGINE_SECONDS} s."
        yield DoctorCheck(
            "engine", "fail", message, f"See {context.home.log}, and end it if it is stuck."
        )
        return
    if not facts:
        yield DoctorCheck("engine", "ok", "It is not running. It starts when there is work.")
    elif facts["version"] != VERSION:
        message = f"Version {facts['version']} runs, and this is {VERSION}."
        yield DoctorCheck(
            "engine", "warn", message, "`routedeck engine stop`, once its work is done."
        )
    else:
        yield DoctorCheck("engine", "ok", f"It runs as pid {facts['pid']}.")


def _hosts(context: OperatorContext) -> Iterator[DoctorCheck]:
    from routedeck.tui.display.hosts import state_of
    from routedeck.tui.services.hosts import examine_hosts

    for host in examine_hosts(context):
        if host.state != "connected":
            yield DoctorCheck("hosts", "fail", host.message or host.name, host.hint)
        else:
            message = f"{host.name} is {state_of(host)}. {host.message or ''}".strip()
            yield DoctorCheck("hosts", "warn" if host.reason else "ok", message, host.hint)


def _notify(context: OperatorContext, command: str | None) -> Iterator[DoctorCheck]:
    if not command:
        return
    last = None
    with suppress(OSError, msgspec.MsgspecError):
        last = msgspec.json.decode(context.home.notify_failure.read_bytes(), type=NotifyFailure)
    long_ago = last and last.worked_since and now() - last.at > 24 * HOUR_MS
    if not last or last.command != digest(command) or long_ago:
        yield DoctorCheck("notify", "ok", "No failure of its command is known.")
        return
    message = f"Its command failed at {clock_time(last.at)}: {last.why.rstrip('.')}."
    if last.worked_since:
        yield DoctorCheck("notify", "warn", f"{message} It has worked since.")
    else:
        hint = "Fix `command` under [notify] in config.toml. That event is not sent again."
        yield DoctorCheck("notify", "fail", message, hint)


def _roles(context: OperatorContext) -> Iterator[DoctorCheck]:
    for role in RoleLibrary(context.home).listing():
        if "error" in role:
            yield DoctorCheck("roles", "fail", role["error"])


def _pools(catalog: RouteCatalog, backends: Sequence[BackendHealth]) -> Iterator[DoctorCheck]:
    if not catalog.routes:
        return
    working = {item.id: item for item in backends if item.in_use and item.can_work}
    usable = [route for route in catalog.routes.values() if route.backend in working]
    # Ordinary work goes to the first two; the others are used only on request.
    for pool in dict.fromkeys(["balanced", "advanced", *catalog.config.pools]):
        members = dict.fromkeys(catalog.config.pools.get(pool, ()))
        if names := [name for name in members if catalog.routes[name] in usable]:
            yield DoctorCheck("pools", "ok", f"{pool}: {', '.join(names)}")
        elif members:
            hint = "Fix the backend of one, or add another under [pools] in config.toml."
            yield DoctorCheck("pools", "fail", f"No route of {pool} can work.", hint)
        else:
            hint = f"Add one to `{pool}` under [pools] in config.toml."
            yield DoctorCheck("pools", "warn", f"{pool} has no route.", hint)

    reviewers = [
        route
        for route in usable
        if "advanced" in route.pools and "readonly" in working[route.backend].permissions
    ]
    unchecked = [
        author.id
        for author in usable
        if not any(independent(item.provider, [author.provider]) for item in reviewers)
    ]
    if unchecked:
        yield DoctorCheck(
            "review",
            "warn",
            f"No independent review is possible of work by {', '.join(unchecked)}.",
            "Set `provider` on every route, and put two providers' routes in the advanced pool.",
        )
    elif usable:
        yield DoctorCheck("review", "ok", "Every route has a reviewer from another provider.")


def _harness(context: OperatorContext, catalog: RouteCatalog) -> Iterator[DoctorCheck]:
    places = catalog.config.harness
    homes, state_roots, registries = (
        [expanded(name) for name in names]
        for names in (places.homes, places.state_roots, places.registries)
    )
    for path in (*homes, *state_roots, *registries):
        if not os.access(path, os.R_OK):
            hint = "Fix that path under [harness] in config.toml."
            yield DoctorCheck("harness", "fail", f"{path} does not exist, or cannot be read.", hint)
    known = LocationFinder(context.env, homes, state_roots, registries).find(now())
    candidates = dict.fromkeys((*known.homes, *known.state_roots, *known.registries))
    if found := [path for path in candidates if os.access(path, os.R_OK)]:
        yield DoctorCheck("harness", "ok", f"Reads {', '.join(found)}.")
    else:
        yield DoctorCheck(
            "harness",
            "ok",
            f"DeepSeek Harness is optional, and is not at {', '.join(known.homes)}.",
        )

"""Opens the hosts of config.toml for the operator, and gives each a context."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Self, cast

from routedeck.bridges.hosts.source import HostSource
from routedeck.bridges.hosts.ssh import portable_folder
from routedeck.bridges.hosts.wire import Start
from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.base.fixes import edit_config
from routedeck.core.base.home import TOKEN_VARIABLE
from routedeck.core.base.structs import replace
from routedeck.core.config.load import read_config
from routedeck.core.config.settings import HostSettings
from routedeck.core.model.records.routes import Route
from routedeck.core.views.hosts.host import Access, HostStatus
from routedeck.core.views.views import Views
from routedeck.tui.services.context import OperatorContext, ReadOnlyContext, no_counterpart

if TYPE_CHECKING:
    from routedeck.core.ipc.client import Client


def check_caller(context: ReadOnlyContext) -> None:
    """Refuse a child, known by its token or, if it dropped that, by the engine that started it."""
    if TOKEN_VARIABLE in context.env:
        raise Refusal("OPERATOR_ONLY", "A child cannot reach another host.", "Ask the operator.")
    if context.home.socket.exists():
        from routedeck.core.model.requests import ReachHost

        with suppress(BadInput):  # An older engine does not know the request.
            OperatorContext(context.env).client.request_if_running(ReachHost())


def settings_of(context: ReadOnlyContext, name: str) -> HostSettings:
    hosts = read_config(context.home.config).hosts
    if name not in hosts:
        known = (
            f"The hosts are: {', '.join(hosts)}." if hosts else "Add [hosts.NAME] to config.toml."
        )
        raise BadInput("UNKNOWN_HOST", f'There is no host "{name}".', edit_config(known))
    return hosts[name]


def start_for(context: ReadOnlyContext) -> Start:
    access: Access = "metadata-only" if context.metadata_only else "read-only"
    folder = "~"
    with suppress(OSError):
        folder = portable_folder(Path.cwd(), context.env)
    return Start(
        folder=folder, access="operator" if isinstance(context, OperatorContext) else access
    )


def open_host(
    context: ReadOnlyContext,
    name: str,
    settings: HostSettings,
    on_change: Callable[[], object] | None = None,
) -> HostSource:
    """Start connecting, and return at once."""
    start = start_for(context)
    host = HostSource(name, settings, start, context.env, lambda: check_caller(context), on_change)
    host.link.open()
    return host


def examine_hosts(context: ReadOnlyContext) -> list[HostStatus]:
    """Connect to every host at once, and return what became of each."""
    if configured := read_config(context.home.config).hosts:
        check_caller(context)
    hosts = [open_host(context, name, settings) for name, settings in configured.items()]
    try:
        return list(_examined(context, hosts))
    finally:
        for host in hosts:
            host.link.close()


def _examined(context: ReadOnlyContext, hosts: Sequence[HostSource]) -> Iterator[HostStatus]:
    from routedeck.tui.services.previews import check_config

    for host in hosts:
        host.session.wait_for("connected", "down")
        status = host.status
        if status.state == "connected" and status.access == "operator":
            try:
                check_config(HostContext(context, host))
            except Problem as problem:
                hint = f"Run `routedeck --host {host.name} doctor`."
                status = replace(status, reason=problem.reason, message=problem.message, hint=hint)
        yield status


class HostContext(OperatorContext):
    """Sends requests, and calls marked `on_its_host`, to a host. Its journal is not at hand."""

    def __init__(self, near: ReadOnlyContext, host: HostSource) -> None:
        super().__init__(near.env)
        self.host = self._source = host
        self._near = near

    @cached_property
    def views(self) -> Views:
        return _HostViews(self._near.views, self._source, self)

    @cached_property
    def client(self) -> "Client":
        return cast("Client", self._source)

    @property
    def folder(self) -> Path:
        """Where new work starts there."""
        hello = self._source.session.hello
        return Path(hello.folder if hello else "/")

    @property
    def user_home(self) -> Path:
        hello = self._source.session.hello
        return Path(hello.user_home if hello else os.sep)

    def absolute(self, folder: str, base: Path) -> str:
        first, *rest = Path(folder.strip()).parts or ["."]
        return str(Path(self.user_home if first == "~" else base / first, *rest))

    def why_no_folder(self) -> str | None:
        missing = hello.missing_folder if (hello := self._source.session.hello) else None
        return missing and no_counterpart(self._source.name, missing)

    def for_thread(self) -> Self:
        return self

    def catalog(self) -> NoReturn:
        raise _not_at_hand(self._source.name)

    def open_journal(self) -> NoReturn:
        raise _not_at_hand(self._source.name)


class _HostViews(Views):
    """Looks ids up on a host. Code that would read this machine's journal in its place fails."""

    def __init__(self, near: Views, host: HostSource, context: HostContext) -> None:
        vars(self).update(vars(near))
        self.host = self._source = host
        self._context = context

    @property
    def local(self) -> NoReturn:  # type: ignore[override]
        raise _not_at_hand(self._source.name)

    @property  # type: ignore[misc]
    def configured(self) -> Sequence[Route]:
        from routedeck.tui.services.previews import configured_routes

        return configured_routes(self._context)

    def version(self) -> object:
        return self._source.rows_version(), self._source.session.batches


def _not_at_hand(host: str) -> Problem:
    message = f"The console cannot read that from {host}."
    return Problem("NOT_FOR_A_HOST", message, f"Use the command, with --host {host}.")

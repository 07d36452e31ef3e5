"""Gives a front end its views, and an operator's front end also an engine client."""

import copy
import os
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from routedeck.bridges.agents import known_agents
from routedeck.core.base.errors import BadInput
from routedeck.core.base.home import Home, expanded
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.config.load import read_config
from routedeck.core.config.settings import HarnessSettings, HostSettings
from routedeck.core.journal.reader import JournalReader
from routedeck.core.views.rows import Row
from routedeck.core.views.source import ExternalSource
from routedeck.core.views.views import Views

if TYPE_CHECKING:
    from routedeck.core.ipc.client import Client
    from routedeck.core.views.hosts.host import Host

# -P keeps the working folder off the module path.
_ENGINE = (sys.executable, "-P", "-m", "routedeck.tui.engine_main")
_CHANGE_FOLDER = "Start routedeck in a folder that has the same path there."


def absolute(folder: str, base: Path = Path()) -> str:
    """Return the absolute path of a typed folder, with ~ expanded."""
    try:
        return str((base / os.path.expanduser(folder.strip())).absolute())  # noqa: PTH111
    except FileNotFoundError:
        message = "The folder that you are in has been deleted."
        raise BadInput("INVALID_FOLDER", message, "Change to one that exists.") from None


def no_counterpart(host: str, folder: str) -> str:
    return f"{host} has no {folder}."


def check_chosen(why_no_folder: str | None, typed: str, hint: str) -> None:
    """Refuse to give tools a host's home folder in place of a folder that the host lacks."""
    if why_no_folder and Path(typed.strip()) == Path():
        raise BadInput("INVALID_FOLDER", why_no_folder, hint)


def folder_for_tools(typed: str, hint: str = "Name a folder there with --cwd.") -> str:
    """Return the absolute path of the folder in which a command starts work with tools."""
    check_chosen(ReadOnlyContext.missing_folder, typed, hint)
    return absolute(typed)


def _status_labels(row: Row) -> list[str]:
    from routedeck.tui.display.tables import status_labels

    return status_labels(row)


class ReadOnlyContext:
    """A monitor's context. It has no engine client, so it cannot act."""

    host: "Host | None" = None
    """Set in the context of another host."""
    missing_folder: ClassVar[str | None] = None
    """Under --host, the sentence that this host has no folder like the caller's."""

    def __init__(
        self, env: Mapping[str, str], *, metadata_only: bool = False, reaches_hosts: bool = True
    ) -> None:
        self.reaches_hosts = reaches_hosts
        """False for a monitor key, which sees its own host alone."""
        self.env = env
        self.home = Home.of(env)
        self.metadata_only = metadata_only

    @cached_property
    def views(self) -> Views:
        return Views(self.home, metadata_only=self.metadata_only, labels_of=_status_labels)

    @property
    def journal(self) -> JournalReader:
        """This home's records, for rules such as routing and trust. Lists come from `views`."""
        return self.views.local.journal

    def host_of(self, row: Row | None = None) -> "Host | None":
        return self.views.host_of(row) if row and row.host else self.host

    def absolute(self, folder: str, base: Path) -> str:
        """Return the absolute path of a folder that was typed for this context's host."""
        return absolute(folder, base)

    def why_no_folder(self) -> str | None:
        """Why new work has no folder to start in, unless one is named."""
        return self.missing_folder

    def require_chosen(self, typed: str = ".", hint: str = _CHANGE_FOLDER) -> None:
        check_chosen(self.why_no_folder(), typed, hint)

    def for_thread(self) -> Self:
        """Return the same context with a connection of its own to the journal."""
        context, views = copy.copy(self), self.views
        context.views = views.reconnected()
        return context

    def open_journal(self) -> JournalReader:
        """Return a new connection, since each one serves only the thread that opened it."""
        return Views(self.home).local.journal

    def load_routes(self) -> None:
        """A monitor lists only the routes that the engine recorded."""

    def cache_folder(self) -> Path | None:
        """A monitor writes nothing, so it keeps no cache."""
        return None

    def harness_places(self) -> HarnessSettings:
        return read_config(self.home.config).harness

    def wanted_hosts(self) -> Mapping[str, HostSettings]:
        return read_config(self.home.config).hosts if self.reaches_hosts else {}

    def harness(self, places: HarnessSettings) -> ExternalSource:
        from routedeck.bridges.harness.source import HarnessSource

        def paths(names: tuple[str, ...]) -> list[Path]:
            return [expanded(name) for name in names]

        return HarnessSource(
            self.env,
            homes=paths(places.homes),
            state_roots=paths(places.state_roots),
            registries=paths(places.registries),
        )


class OperatorContext(ReadOnlyContext):
    def catalog(self) -> RouteCatalog:
        return RouteCatalog(self.home, self.env, known_agents())

    def load_routes(self) -> None:
        self.views.configured = list(self.catalog().routes.values())

    def cache_folder(self) -> Path | None:
        base = Path(self.env.get("XDG_CACHE_HOME") or Path(self.env.get("HOME", ""), ".cache"))
        return base / "routedeck" if base.is_absolute() else None

    @cached_property
    def client(self) -> "Client":
        from routedeck.core.ipc.client import Client

        return Client(self.home, self.env, _ENGINE)

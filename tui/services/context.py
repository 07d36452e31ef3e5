"""Gives a front end its views, and an operator's front end also an engine client."""

import copy
import os
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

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


def absolute(folder: str, base: Path = Path()) -> str:
    """Return the absolute path of a typed folder, with ~ expanded."""
    try:
        return str((base / os.path.expanduser(folder.strip())).absolute())  # noqa: PTH111
    except FileNotFoundError:
        message = "The folder that you are in has been deleted."
        raise BadInput("INVALID_FOLDER", message, "Change to one that exists.") from None


def _status_labels(row: Row) -> list[str]:
    from routedeck.tui.display.tables import status_labels

    return status_labels(row)


class ReadOnlyContext:
    """A monitor's context. It has no engine client, so it cannot act."""

    host: "Host | None" = None
    """Set in the context of another host."""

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

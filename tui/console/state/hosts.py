"""Keeps the console connected to the hosts of config.toml, and tells which one an action is for."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from routedeck.core.config.settings import HostSettings
from routedeck.core.views.hosts.host import HostStatus
from routedeck.tui.services.context import ReadOnlyContext

if TYPE_CHECKING:
    from routedeck.bridges.hosts.source import HostSource


class HostConnections:
    def __init__(self, context: ReadOnlyContext, on_change: Callable[[], object]) -> None:
        self._context, self._on_change = context, on_change
        self.sources: dict[str, HostSource] = {}

    @property
    def statuses(self) -> list[HostStatus]:
        return [source.status for source in self.sources.values()]

    def follow(self, wanted: Mapping[str, HostSettings]) -> None:
        """Connect to these hosts, and to no others. It does not wait."""
        for name, source in list(self.sources.items()):
            if source.settings != wanted.get(name):
                self.sources.pop(name).link.close()
                self._context.views.remove_host(name)
        for name, settings in wanted.items():
            if name not in self.sources:
                from routedeck.tui.services.hosts import open_host

                self.sources[name] = open_host(self._context, name, settings, self._on_change)
                self._context.views.add_host(self.sources[name])

    def retry_now(self) -> None:
        for source in self.sources.values():
            source.link.retry_now()

    def forget_previews(self) -> None:
        for source in self.sources.values():
            source.forget_previews()

    def drop_unused(self) -> None:
        for source in self.sources.values():
            source.drop_unused()

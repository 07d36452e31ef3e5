"""The console as a dialog or a page sees it when it is about another host.

This is how every action reaches a host: its `operator`, `views` and `folder` are that host's.
"""

from functools import partial
from pathlib import Path
from typing import Any

from routedeck.bridges.hosts.source import HostSource
from routedeck.tui.services.hosts import HostContext


class ConsoleOnHost:
    """Whatever is not defined here is the console's own."""

    def __init__(self, console: Any, source: HostSource) -> None:
        self._console, self.source = console, source
        self.host_name = source.name
        self.context = self.operator = HostContext(console.context, source)
        self.drafts: dict[str, str] = {}

    def __getattr__(self, name: str) -> Any:
        if name in ("perform", "apply_fix", "reveal", "ask", "report"):
            return partial(getattr(self._console, name), on=self)
        return getattr(self._console, name)

    @property
    def views(self) -> Any:
        return self.context.views

    @property
    def folder(self) -> Path:
        return self.context.folder

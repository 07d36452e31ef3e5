"""Watches the config files, the journal and the harness's files for changes."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from routedeck.core.base.errors import Problem
from routedeck.core.config.settings import HarnessSettings, HostSettings
from routedeck.core.views.watcher import SourceWatcher
from routedeck.tui.services.context import ReadOnlyContext

_AGE_REFRESH_SECONDS = 5


class ConsoleWatcher:
    def __init__(
        self,
        context: ReadOnlyContext,
        configure: Callable[[], None],
        prefer: Callable[[], None],
        on_change: Callable[[], object],
    ) -> None:
        """`configure` and `prefer` load the two TOML files. Other threads call `on_change`."""
        self.config_errors: dict[str, Problem] = {}
        """The error of each file, by name. The console shows it and continues."""
        self.engine_lost = False
        self.wanted_hosts: Mapping[str, HostSettings] = {}
        self._context, self._views = context, context.views
        self._configure, self._on_change = configure, on_change
        self._source_watcher: SourceWatcher | None = None
        self._wanted = HarnessSettings()
        self._followed: HarnessSettings | None = None
        self._files = {context.home.config: self._read_config, context.home.preferences: prefer}
        self._stamps: dict[Path, object] = {}
        self._journal = self._rows = object()
        self._aged_at = 0.0
        self._read_files()

    def follow(self) -> None:
        """Watch the places that the config names, unless they are watched already."""
        if self._wanted != self._followed:
            self.stop()
            self._followed = self._wanted
            self._views.add_source(self._context.harness(self._wanted))
            self._source_watcher = SourceWatcher(
                self._context.home.marker, self._views.external.values(), self._on_change
            )
            self._source_watcher.start()

    def stop(self) -> None:
        if self._source_watcher:
            self._source_watcher.stop()

    def poll(self) -> bool:
        """Return whether the screen is out of date, for changes that raise no event."""
        reconfigured = self._read_files()
        if self._views.reopen_if_replaced():
            self._followed = None  # The marker that is watched may have gone with it.
        self.follow()
        was_lost, self.engine_lost = self.engine_lost, self._views.engine_lost()
        aged = time.monotonic() - self._aged_at > _AGE_REFRESH_SECONDS
        committed = self._views.version() != self._journal
        if stale := reconfigured or aged or committed or was_lost != self.engine_lost:
            self._aged_at = time.monotonic()
        return stale

    def catch_up(self) -> bool:
        """Record the sources' versions. Returns False if only streamed text is new."""
        self._journal = self._views.version()
        before, self._rows = self._rows, self._views.rows_version()
        return self._rows != before

    def _read_files(self) -> bool:
        """Reload the config files that changed, and return whether any did."""
        changed = False
        for path, load in self._files.items():
            try:
                status = path.stat()
                stamp: object = status.st_ino, status.st_mtime_ns, status.st_size
            except OSError:
                stamp = None
            if stamp != self._stamps.get(path, ()):
                self._stamps[path], changed = stamp, True
                self.config_errors.pop(path.name, None)
                try:
                    load()
                except Problem as problem:
                    self.config_errors[path.name] = problem
        return changed

    def _read_config(self) -> None:
        self._configure()
        self._wanted = self._context.harness_places()
        self.wanted_hosts = self._context.wanted_hosts()

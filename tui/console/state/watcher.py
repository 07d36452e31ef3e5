"""Follows the config, the journal and the harness's files, and says what has changed."""

import time
from collections.abc import Callable
from pathlib import Path

from routedeck.core.base.errors import Problem
from routedeck.core.config.settings import HarnessSettings
from routedeck.core.views.watcher import SourceWatcher
from routedeck.tui.services.context import ReadOnlyContext

_AGES_MOVE_SECONDS = 5


class ConsoleWatcher:
    def __init__(
        self,
        context: ReadOnlyContext,
        configure: Callable[[], None],
        prefer: Callable[[], None],
        on_change: Callable[[], object],
    ) -> None:
        """The first two take in config.toml and console.toml. Other threads call `on_change`."""
        self.config_errors: dict[str, Problem] = {}
        """What is wrong with those files, by name. The console goes on, and shows it."""
        self.engine_lost = False
        self._operator, self._views = context, context.views
        self._configure, self._on_change = configure, on_change
        self._changes: SourceWatcher | None = None
        self._wanted = HarnessSettings()
        self._followed: HarnessSettings | None = None
        self._files = {context.home.config: self._read_config, context.home.preferences: prefer}
        self._stamps: dict[Path, object] = {}
        self._journal = self._records = self._snapshot = object()
        self._aged_at = 0.0
        self._read_files()

    def follow(self) -> None:
        """Watch the places that the config names, unless they are watched already."""
        if self._wanted != self._followed:
            self.stop()
            self._followed = self._wanted
            self._views.foreign = self._operator.harness(self._wanted)
            self._changes = SourceWatcher(
                self._operator.home.marker, self._views.foreign, self._on_change
            )
            self._changes.start()

    def stop(self) -> None:
        if self._changes:
            self._changes.stop()

    def poll(self) -> bool:
        """Whether the screen is out of date in a way that no event has told of."""
        reconfigured = self._read_files()
        if self._views.reopen_if_replaced():
            self._followed = None  # The marker that is watched may have gone with it.
        self.follow()
        was_lost, self.engine_lost = self.engine_lost, self._views.local.left_unsettled()
        aged = time.monotonic() - self._aged_at > _AGES_MOVE_SECONDS
        committed = self._views.local.version() != self._journal
        if stale := reconfigured or aged or committed or was_lost != self.engine_lost:
            self._aged_at = time.monotonic()
        return stale

    def catch_up(self) -> bool:
        """Note what is there now. False if nothing is new but streamed text."""
        local, foreign = self._views.local, self._views.foreign
        self._journal = local.version()
        records, snapshot = local.records_version(), foreign and foreign.snapshot
        changed = records != self._records or snapshot is not self._snapshot
        self._records, self._snapshot = records, snapshot
        return changed

    def _read_files(self) -> bool:
        """Whether one of them has changed."""
        changed = False
        for path, take_in in self._files.items():
            try:
                status = path.stat()
                stamp: object = status.st_ino, status.st_mtime_ns, status.st_size
            except OSError:
                stamp = None
            if stamp != self._stamps.get(path, ()):
                self._stamps[path], changed = stamp, True
                self.config_errors.pop(path.name, None)
                try:
                    take_in()
                except Problem as problem:
                    self.config_errors[path.name] = problem
        return changed

    def _read_config(self) -> None:
        self._configure()
        self._wanted = self._operator.harness_places()

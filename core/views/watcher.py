"""Tells a screen when to refresh, and keeps the external sources up to date.

File events only make that sooner. They can be unavailable (no inotify instance left) or silent
(network file systems), so everything is also polled.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from queue import Empty, SimpleQueue

from routedeck.core.views.source import ExternalSource

TICK_SECONDS = 1.0
_STEP_MS = 15
_PAINT_SECONDS = 0.15
_RETRY_SECONDS = 10.0
_SHORTEST_POLL_SECONDS = 2.0
# The share of one core that polling may take, while events work and while they do not.
_POLL_SHARE = {True: 0.004, False: 0.1}
_PathQueue = SimpleQueue[set[Path] | None]
"""Changed paths for a source to read. None asks it to read everything."""


class SourceWatcher:
    """Calls `on_change` from threads of its own. The screen polls the journal at each tick."""

    def __init__(
        self, marker: Path, sources: Iterable[ExternalSource], on_change: Callable[[], object]
    ) -> None:
        self._marker, self._on_change = marker, on_change
        self._touched = {source: _PathQueue() for source in sources}
        self._folders: dict[ExternalSource, list[Path]] = {source: [] for source in self._touched}
        self._stopping = threading.Event()
        self._rewatch = threading.Event()
        self._first_read = threading.Event()
        self._events_work = True
        self._watching = threading.Thread(target=self._watch, daemon=True)

    def start(self) -> None:
        self._watching.start()
        for source in self._touched:
            threading.Thread(target=self._read, args=[source], daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._rewatch.set()
        self._first_read.set()
        self._tell_sources(set())
        # A thread that returns from the watcher while Python shuts down aborts the process.
        if self._watching.is_alive():
            self._watching.join(timeout=2)

    def _tell_sources(self, paths: set[Path] | None) -> None:
        for queue in self._touched.values():
            queue.put(paths)

    def _paths(self) -> list[Path]:
        folders = chain(*self._folders.values())
        return [path for path in (self._marker, *folders) if os.path.exists(path)]  # noqa: PTH110

    def _watch(self) -> None:
        # Importing watchfiles would compete with the first rows.
        if self._touched:
            self._first_read.wait(TICK_SECONDS / 2)
        while not self._stopping.is_set():
            self._rewatch.clear()
            if not (paths := self._paths()):
                self._rewatch.wait(TICK_SECONDS / 4)
                continue
            try:
                self._follow(paths)
            except (OSError, RuntimeError):
                self._events_work = False
                self._rewatch.wait(_RETRY_SECONDS)

    def _follow(self, paths: list[Path]) -> None:
        import watchfiles

        batches = watchfiles.watch(
            *paths,
            watch_filter=None,
            debounce=1,
            step=_STEP_MS,
            stop_event=self._rewatch,
            rust_timeout=int(TICK_SECONDS * 1000),
            yield_on_timeout=True,
            force_polling=False,
            ignore_permission_denied=True,
        )
        for number, batch in enumerate(batches):
            self._events_work = True
            changed = {Path(path) for _, path in batch}
            if number == 0:
                self._tell_sources(None)  # whatever changed while the watch was being set up
            if number == 0 or self._marker in changed:
                self._on_change()
            if changed := changed - {self._marker}:
                self._tell_sources(changed)
            if self._paths() != paths:
                return

    def _read(self, source: ExternalSource) -> None:
        touched: set[Path] | None = None
        stamps: object = None
        last_poll = poll_cost = 0.0
        # A change that a poll found before any event reported it shows that events are silent.
        silent = False
        while not self._stopping.is_set():
            period = poll_cost / _POLL_SHARE[self._events_work and not silent]
            due = time.monotonic() - last_poll > max(period, _SHORTEST_POLL_SECONDS)
            stamps, before = _stamps(source.shallow_folders()), stamps
            if touched:
                silent = False
            changed = source.refresh(touched) if touched is not None else False
            if touched is None or due or stamps != before:
                began = time.thread_time()
                found = source.refresh(None)
                # The first refresh reads everything, and says nothing of what a poll costs.
                poll_cost = time.thread_time() - began if last_poll else 0.0
                last_poll = time.monotonic()
                silent |= found and touched is not None and stamps == before
                changed |= found
            if changed:
                self._on_change()
            if (folders := source.folders()) != self._folders[source]:
                # Watching thousands of folders holds up every thread at first, so rows go before.
                self._stopping.wait(_PAINT_SECONDS)
                self._folders[source] = folders
                self._rewatch.set()
            self._first_read.set()
            touched = self._next_touched(source, 0.005 if source.pending else TICK_SECONDS)

    def _next_touched(self, source: ExternalSource, seconds: float) -> set[Path] | None:
        batches = []
        with contextlib.suppress(Empty):
            batches.append(self._touched[source].get(timeout=seconds))
            while True:
                batches.append(self._touched[source].get_nowait())
        return None if None in batches else {path for batch in batches for path in batch or ()}


def _stamps(folders: Iterable[Path]) -> list[tuple[Path, int]]:
    stamps = []
    for folder in folders:
        with contextlib.suppress(OSError):
            stamps.append((folder, folder.stat().st_mtime_ns))
    return stamps

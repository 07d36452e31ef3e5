"""Caches each long log's read position and summary. The file can be deleted at any time."""

import tempfile
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec.json import Decoder

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.files import read_whole
from routedeck.bridges.harness.io.js_json import decode
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.sessions.log import SessionLog
from routedeck.bridges.harness.sessions.log_reader import Position
from routedeck.bridges.harness.sessions.summary import SessionSummary, Todo
from routedeck.core import VERSION

MIN_LOG_BYTES = 32 * 1024
_MAX_BYTES = 64 * 2**20


class _CacheEntry(msgspec.Struct):
    position: Position
    summary: SessionSummary


class _Stored(msgspec.Struct):
    version: str
    summaries: dict[str, _CacheEntry]


class SummaryCache:
    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self._file, self._redactor = folder / "session-logs.json", redactor
        self._raw = b""
        self._known: dict[str, _CacheEntry] = {}

    def resume(self, logs: Iterable[SessionLog]) -> None:
        """Restores the logs' cached state. A log that was rewritten since restarts by itself."""
        with suppress(FileNotFoundError, Unreadable):
            self._raw, _ = read_whole(str(self._file), _MAX_BYTES)
            # Decode twice, since further reading changes a summary in place.
            kept, working = (decode(Decoder(_Stored), self._raw) for _ in range(2))
            if kept.version == VERSION:
                self._known = kept.summaries
                for log in logs:
                    if found := working.summaries.get(log.path):
                        log.resume(found.position, found.summary)

    def save(self, logs: Iterable[SessionLog], *, keep: Container[str]) -> None:
        """Writes the cache, dropping the entries of other logs, unless their id is in `keep`."""
        found = {path: one for path, one in self._known.items() if Path(path).parent.name in keep}
        found |= {log.path: entry for log in logs if (entry := self._entry(log))}
        if found == self._known and (found or not self._raw):
            return
        with suppress(OSError):
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._file.parent) as private:
                draft = Path(private, "draft")
                draft.touch(mode=0o600)
                draft.write_bytes(msgspec.json.encode(_Stored(VERSION, found)))
                draft.replace(self._file)

    def _entry(self, log: SessionLog) -> _CacheEntry | None:
        position, known = log.lines.position, self._known.get(log.path)
        if log.error_code or log.lines.offset < MIN_LOG_BYTES or not log.path.isprintable():
            return None
        # A row shows the arguments of an open call, which must not be stored.
        if (
            position is None
            or log.summary.totals.open_calls
            or (known and known.position == position)
        ):
            return known if log.summary.abridged else None
        summary = self._abridged(log.summary)
        plain = msgspec.to_builtins(summary, str_keys=True)
        holds_no_secret = self._redactor.json(plain, rename=False) == plain
        return _CacheEntry(position, summary) if holds_no_secret else None

    def _abridged(self, summary: SessionSummary) -> SessionSummary:
        """The summary with only the text that its row shows."""
        totals = summary.totals
        ending = totals.ending
        if ending and ending.error:
            error = msgspec.structs.replace(ending.error, message="")
            ending = msgspec.structs.replace(ending, error=error)
        totals = replace(
            totals,
            prompt=totals.prompt and self._redactor.start(totals.prompt),
            answer="",
            submit_result="",
            ending=ending,
            foreground={
                name: msgspec.structs.replace(call, prompt="", answer="")
                for name, call in totals.foreground.items()
            },
            todos=totals.todos and [Todo("", todo.status) for todo in totals.todos],
        )
        return replace(summary, totals=totals, abridged=True)

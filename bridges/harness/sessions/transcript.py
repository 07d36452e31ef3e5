"""Reads a session log as a transcript, independently of the summary's reader."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.sessions.events import (
    FROM_A_CHILD,
    FROM_ABOVE,
    STREAMED,
    Call,
    Delta,
    Event,
    EventPicker,
    Message,
    Reply,
    TurnEnd,
)
from routedeck.bridges.harness.sessions.log import SessionLog
from routedeck.bridges.harness.sessions.log_reader import LogLines, Rewritten, near_end
from routedeck.core.model.records.status import EntryKind
from routedeck.core.views.rows import TranscriptEntry

_PIECES_AT_ONCE = 32
_MAX_CALL, _MAX_RESULT = 500, 16_000
_SPOKEN: dict[str, EntryKind] = {"reasoning": "thought", "text": "text"}
_STREAMS = frozenset(_SPOKEN.values())


@cache
def _picker() -> EventPicker:
    return EventPicker(
        {"user/message": Message, "assistant/message": Reply, "tool/call": Call}
        | {"tool/result": Reply, "turn/end": TurnEnd, "step/start": dict, "step/end": dict}
        | dict.fromkeys(STREAMED, Delta)
    )


class LogTranscript:
    def __init__(self, redactor: Redactor, log: SessionLog, *, tail: bool) -> None:
        self._redactor, self._log, self._tail = redactor, log, tail
        self._failed_on: object = None
        self._start()

    def read(self) -> Sequence[TranscriptEntry]:
        own_from = self._log.summary.own_from
        if self._failed_on == self._log.stamp or (own_from is None and not self._log.error_code):
            return ()
        try:
            if self._lines.path != self._log.path or self._failed_on:
                raise Rewritten
            for _ in range(_PIECES_AT_ONCE):
                entries = list(self._entries(self._lines.read(), own_from or 0))
                if entries or self._lines.caught_up:
                    return _results_under_calls(entries)
        except Rewritten:
            self._start()
            return [TranscriptEntry("note", "The log was rewritten. It now reads:")]
        except FileNotFoundError:
            return ()
        except Unreadable as error:
            self._failed_on = self._log.stamp
            return [TranscriptEntry("error", f"The rest of the log cannot be read. {error}")]
        # Nothing to show yet. Return an empty entry, since no entries would mean the end.
        return [TranscriptEntry("text", "")]

    def _start(self) -> None:
        offset = 0
        with suppress(FileNotFoundError, Unreadable):
            offset = near_end(self._log.path) if self._tail else 0
        self.cut, self._failed_on = offset > 0, None
        self._lines = LogLines(self._log.path, offset)
        # Do not join a stream in its middle, which could show the second half of a secret.
        self._from_its_start = not self.cut
        self._stream = self._redactor.stream()
        self._streaming: EntryKind = "text"
        self._streamed: set[EntryKind] = set()

    def _entries(self, lines: bytes, own_from: int) -> Iterator[TranscriptEntry]:
        for picked in _picker().pick(lines):
            if picked is None:
                yield TranscriptEntry("note", "A line of the log cannot be read.")
            elif picked[0].number >= own_from:
                event, data = picked
                at = event.time or event.time0
                call = None
                if event.type in ("tool/call", "tool/result"):
                    named = data if isinstance(data, Call) else data.message
                    call = self._redactor.name(named.call_id) or None
                for kind, text in self._of(event, data):
                    if text:
                        yield TranscriptEntry(kind, text, at, None if kind in _STREAMS else call)

    def _of(self, event: Event, data: Any) -> Iterator[tuple[EntryKind, str]]:
        redactor = self._redactor
        if isinstance(data, Delta):
            yield from self._of_delta(data)
            return
        yield self._streaming, self._stream.flush()
        match event.type:
            case "step/start":
                self._from_its_start, self._streamed = True, set()
            case "user/message" if data.kind in FROM_ABOVE + FROM_A_CHILD:
                yield "prompt" if data.kind in FROM_ABOVE else "note", redactor.text(data.text())
            case "assistant/message":
                for block, kind in _SPOKEN.items():
                    if kind not in self._streamed:
                        yield kind, redactor.text(data.message.text(block))
                self._streamed = set()
            case "tool/call":
                yield "tool", self._clipped(f"{data.name} {data.target}", _MAX_CALL)
            case "tool/result":
                text = self._clipped(data.message.text(), _MAX_RESULT)
                yield "error" if data.message.failed else "result", text
            case "turn/end" if data.reason.error:
                yield "error", redactor.text(data.reason.error.message)
            case "turn/end" if data.reason.kind != "completed":
                yield "note", f"The turn ended: {redactor.name(data.reason.kind)}"

    def _of_delta(self, delta: Delta) -> Iterator[tuple[EntryKind, str]]:
        """A streamed piece. Format v0 streams a reply and then repeats it whole."""
        kind = _SPOKEN.get(delta.type.partition("-")[0])
        if kind and delta.text and self._from_its_start:
            if kind != self._streaming:
                yield self._streaming, self._stream.flush()
            self._streaming = kind
            self._streamed.add(kind)
            yield kind, self._stream.feed(delta.text)

    def _clipped(self, text: str, length: int) -> str:
        return self._redactor.start(text, length) + ("…" if len(text) > length else "")


def _results_under_calls(entries: list[TranscriptEntry]) -> list[TranscriptEntry]:
    """Moves each result up to its call. A log has parallel calls first, then their results."""
    groups: list[list[TranscriptEntry]] = []
    unanswered: dict[str | None, list[TranscriptEntry]] = {}
    for entry in entries:
        if entry.kind != "tool" and entry.call in unanswered:
            unanswered.pop(entry.call).append(entry)
            continue
        groups.append([entry])
        if entry.kind == "tool" and entry.call:
            unanswered[entry.call] = groups[-1]
    return [entry for group in groups for entry in group]

"""Turns a backend's updates into masked transcript chunks, written in batches."""

import asyncio
import contextlib
import json
import sqlite3
from collections.abc import Callable, Sequence

from routedeck.core.base.clock import now
from routedeck.core.journal.reader import TranscriptChunk
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.backend import (
    Diagnostic,
    ReplyRestarted,
    Retrying,
    StructuredOutput,
    TextDelta,
    ToolCalled,
    ToolReturned,
    Update,
)
from routedeck.core.model.records.status import RETRYING, EntryKind
from routedeck.core.text.redaction import StreamRedactor, redact
from routedeck.core.text.terminal_safe import encodable

MAX_OUTPUT = 16_000_000
_FLUSH_SECONDS = 0.04
_MAX_ENTRY = 4000
_MAX_PIECE = 32_000


class ChunkBatcher:
    """Writes the chunks of all runs in one commit every few hundredths of a second."""

    def __init__(self, journal: JournalWriter) -> None:
        self._journal = journal
        self._pieces: dict[str, list[TranscriptChunk]] = {}
        self._timer: asyncio.TimerHandle | None = None

    def put(self, piece: TranscriptChunk) -> None:
        waiting = self._pieces.setdefault(piece.run, [])
        if waiting and piece.kind == waiting[-1].kind and piece.kind in ("text", "thought"):
            piece = piece._replace(text=waiting.pop().text + piece.text)
        if piece.kind in ("text", "thought"):
            starts = range(0, len(piece.text), _MAX_PIECE)
            waiting += (piece._replace(text=piece.text[at : at + _MAX_PIECE]) for at in starts)
        else:
            waiting.append(piece)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self._flush_if_able)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._pieces:
            self._journal.append(piece for pieces in self._pieces.values() for piece in pieces)
            written, self._pieces = self._pieces, {}
            self._journal.on_rollback(lambda: self._put_back(written))

    def take(self, run_id: str) -> list[TranscriptChunk]:
        """Removes and returns a run's unwritten chunks."""
        return self._pieces.pop(run_id, [])

    def _flush_if_able(self) -> None:
        # On failure the chunks stay, and the end of their turn reports the error.
        with contextlib.suppress(sqlite3.Error):
            self.flush()

    def _put_back(self, written: dict[str, list[TranscriptChunk]]) -> None:
        for run_id, pieces in written.items():
            self._pieces[run_id] = pieces + self.take(run_id)


class TurnRecorder:
    def __init__(
        self,
        chunk_batcher: ChunkBatcher,
        run: str,
        turn: int,
        secrets: Sequence[str],
        *,
        on_overflow: Callable[[], None],
    ) -> None:
        self.used_tools = False
        self.final: str | None = None
        """The answer, if it differs from the last passage of text."""
        self._chunk_batcher, self._secrets = chunk_batcher, secrets
        self._run, self._turn = run, turn
        self._on_overflow = on_overflow
        self._streams: dict[EntryKind, StreamRedactor] = {
            "text": StreamRedactor(secrets),
            "thought": StreamRedactor(secrets),
        }
        self._passages: list[list[str]] = [[]]
        self._cut_short = False
        self._carried: list[str] = []
        self._settled: list[str] = []
        """The start of the last passage, which a restarted reply does not replace."""
        self._said: list[str] = []
        self._room = MAX_OUTPUT
        self._closed = False

    def emit(self, update: Update) -> None:
        match update:
            case TextDelta(text, thought):
                kind: EntryKind = "thought" if thought else "text"
                if text and not thought:
                    self._put("thought", self._streams["thought"].flush())
                self._on_update(kind, text)
            case ToolCalled(name, target):
                self.flush()
                self.used_tools = True
                if self._cut_short:
                    self._carried, self._cut_short = self._passages[-1], False
                self._settled = self._carried
                self._passages.append([*self._carried])
                self.add_entry("tool", f"{name} {target}".strip())
            case ToolReturned(_, output, True):
                self.add_entry("error", output or "(nothing)")
            case ToolReturned(_, output, _, diff):
                self.add_entry("result", diff or output or "(nothing)")
            case ReplyRestarted():
                self.flush()
                self._passages[-1] = [*self._settled]
                self.add_entry("note", "The reply broke off, and begins again.")
            case Retrying(why):
                self.flush()
                self.add_entry("note", RETRYING + why)
            case Diagnostic(text):
                self.add_entry("note", text)
            case StructuredOutput(value):
                self.flush()
                self.final = encodable(json.dumps(value, ensure_ascii=False))
                self._on_update("text", f"\n{self.final}" if any(self._passages) else self.final)
                self.flush()

    def steered(self, note: str, steers: Sequence[str]) -> None:
        """Writes steers at this point. The answer is what follows them."""
        self.flush()
        self._passages.append([])
        self._carried, self._settled, self._cut_short, self.final = [], [], False, None
        self._put("note", note)
        for text in steers:
            self._put("prompt", text)
        self._chunk_batcher.flush()

    def cut_short(self) -> None:
        """The last passage met a token limit, so it stays in the answer whatever follows."""
        self._cut_short, self._settled = True, [*self._passages[-1]]

    def add_entry(self, kind: EntryKind, text: str) -> None:
        # Cut after redacting, or the cut could leave the first half of a secret unrecognised.
        shown = redact(text[: _MAX_ENTRY * 4], self._secrets)
        if len(text) > _MAX_ENTRY:
            shown = f"{shown[:_MAX_ENTRY]}… ({len(text):,} characters in all)"
        if self._fits(shown):
            self._put(kind, shown)

    def flush(self) -> None:
        """Writes the text that the redactors hold back."""
        for kind in ("thought", "text"):
            self._put(kind, self._streams[kind].flush())

    def close(self) -> None:
        """Writes what is left and ignores later updates, before the transcript is sealed."""
        self._room, self._closed = -1, True
        self._chunk_batcher.flush()

    @property
    def answer(self) -> str:
        """What it said after its last tool call; failing that, the last thing that it said.

        It is not masked yet: the journal does that, and keeps the original.
        """
        if self.final is not None:
            return self.final
        passages = ("".join(passage).strip("\n") for passage in reversed(self._passages))
        return encodable(next((passage for passage in passages if passage.strip()), ""))

    @property
    def said(self) -> str:
        """All the text of the turn, unmasked."""
        return encodable("".join(self._said))

    def _on_update(self, kind: EntryKind, text: str) -> None:
        if text and self._fits(text):
            if kind == "text":
                self._passages[-1].append(text)
                self._said.append(text)
            self._put(kind, self._streams[kind].feed(text))

    def _fits(self, text: str) -> bool:
        """Counts it towards the limit on output, and stops the turn when that is passed."""
        if self._room < 0:
            return False
        self._room -= len(text)
        if self._room < 0:
            self._on_overflow()
        return self._room >= 0

    def _put(self, kind: EntryKind, text: str) -> None:
        if text and not self._closed:
            self._chunk_batcher.put(TranscriptChunk(self._run, self._turn, now(), kind, text))

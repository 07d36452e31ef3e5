"""Answers another host's console, and tells it of each change to what it watches."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue

import msgspec

from routedeck.bridges.hosts.values import pack
from routedeck.bridges.hosts.wire import (
    BATCHES_AHEAD,
    HEARTBEAT_SECONDS,
    MAX_LINE,
    Ask,
    Batch,
    Failure,
    Tell,
    line_of,
    too_old,
)
from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.journal.reader import journal_errors
from routedeck.core.views.hosts.host import Effect
from routedeck.core.views.rows import TranscriptEntry
from routedeck.core.views.source import Transcript
from routedeck.core.views.watcher import TICK_SECONDS
from routedeck.tui.console.state.watcher import ConsoleWatcher
from routedeck.tui.link.calls import arguments_of, run_call
from routedeck.tui.services.context import OperatorContext, ReadOnlyContext

_MIN_ROUND_SECONDS = 0.03
_BATCH_CHARACTERS = 256 * 1024
_MAX_OPEN = 200
_MAX_THREADS = 32


@dataclass
class _Watch:
    ask: Ask
    sent: bytes | None = None
    """A digest of the last answer."""
    items: dict[int, int] = field(default_factory=dict)
    """The index of each item of the last list, by its hash."""
    due: bool = True


@dataclass
class _Stream:
    transcript: Transcript
    credit: int = BATCHES_AHEAD
    caught_up: bool = False


class LinkServer:
    def __init__(self, context: ReadOnlyContext, name: str) -> None:
        """`name` is what the near side calls this host."""
        self._context, self._name = context, name
        self._inbox: SimpleQueue[Ask | None] = SimpleQueue()
        self._room = threading.Semaphore(_MAX_OPEN)
        self._threads = threading.Semaphore(_MAX_THREADS)
        self._watches: dict[int, _Watch] = {}
        self._streams: dict[int, _Stream] = {}
        self._writing = threading.Lock()
        self._wrote_at = time.monotonic()

    def serve(self) -> int:
        """Serve until the link ends."""
        threading.Thread(target=self._listen, daemon=True).start()
        context, wake = self._context, partial(self._inbox.put, None)
        with journal_errors(context.home.journal):
            watcher = ConsoleWatcher(context, context.load_routes, lambda: None, wake)
            polled_at = 0.0
            while True:
                changed = self._take_messages()
                began, stale = time.monotonic(), False
                if began - polled_at >= TICK_SECONDS:
                    polled_at, stale = began, watcher.poll()
                if changed or stale:
                    everything = watcher.catch_up() or stale
                    for watch in self._watches.values():
                        # Streamed text changes only what the list of runs shows.
                        watch.due |= everything or watch.ask.args[:1] == ["runs"]
                self._send_changes()
                if time.monotonic() - self._wrote_at >= HEARTBEAT_SECONDS:
                    self._write(b"\n")
                if changed:
                    time.sleep(max(began + _MIN_ROUND_SECONDS - time.monotonic(), 0))

    def _listen(self) -> None:
        decode = msgspec.json.Decoder(Ask).decode
        with suppress(OSError, ValueError, RecursionError):
            while line := sys.stdin.buffer.readline(MAX_LINE):
                self._room.acquire()
                self._inbox.put(decode(line))
        os._exit(0)

    def _take_messages(self) -> bool:
        """Wait for messages and handle them. Returns whether a source has changed."""
        busy = any(watch.due for watch in self._watches.values()) or any(
            stream.credit and not stream.caught_up for stream in self._streams.values()
        )
        seconds, changed = 0 if busy else TICK_SECONDS, False
        with suppress(Empty):
            for _ in range(_MAX_OPEN):
                ask, seconds = self._inbox.get(timeout=seconds), 0
                changed |= ask is None
                if ask:
                    self._room.release()
                    self._reporting(ask.id, partial(self._handle, ask))
        return changed

    def _handle(self, ask: Ask) -> None:
        if ask.do in ("watch", "transcript") and len(self._watches | self._streams) >= _MAX_OPEN:
            raise Refusal("TOO_MANY", f"A link follows up to {_MAX_OPEN} things at once.")
        match ask.do:
            case "watch":
                self._watches[ask.id] = _Watch(ask)
            case "transcript":
                views = self._context.views
                (row,), tail = arguments_of(views, ask), bool(ask.options.get("tail"))
                from_turn = int(ask.options.get("from_turn", 0))
                if not (transcript := views.transcript(row, tail=tail, from_turn=from_turn)):
                    raise Refusal("METADATA_ONLY", "This monitor does not show transcripts.")
                self._streams[ask.id] = _Stream(transcript)
            case "more":
                if stream := self._streams.get(ask.id):
                    stream.credit += 1
            case "drop":
                self._watches.pop(ask.id, None)
                self._streams.pop(ask.id, None)
            case "call" | "request":
                if not self._threads.acquire(blocking=False):
                    raise Refusal("TOO_MANY", f"A link runs up to {_MAX_THREADS} calls at once.")
                threading.Thread(target=self._answer_once, args=[ask], daemon=True).start()
            case _:
                raise too_old(self._name, f"the message {ask.do:.100}")

    def _answer_once(self, ask: Ask) -> None:
        def answer() -> None:
            if ask.do == "request":
                value = self._request(ask)
            else:
                effects: list[Effect] = ["reads", "previews", "acts"]
                value = pack(run_call(self._context.for_thread(), self._name, ask, effects))
            self._tell(Tell(ask.id, value))

        try:
            self._reporting(ask.id, answer)
        finally:
            self._threads.release()

    def _request(self, ask: Ask) -> object:
        if not isinstance(context := self._context, OperatorContext):
            raise Refusal("MONITOR_ONLY", "This key can only monitor.")
        from routedeck.core.model import requests

        try:
            request = msgspec.convert(ask.args[0], requests.AnyRequest)
        except msgspec.ValidationError as error:
            if "unknown field" in str(error) or "`$.type`" in str(error):
                raise too_old(self._name, f"this request ({error!s:.200})") from None
            raise Refusal("INVALID_INPUT", f"The request is not valid: {error!s:.300}.") from None
        if isinstance(request, requests.Attach):
            # Its answer holds the agent's environment, keys included.
            raise Refusal("TERMINAL_REQUIRED", "Attaching needs a terminal on this host.")
        if ask.options.get("again"):
            try:
                context.client.request(requests.ReachHost())
            except BadInput:  # An engine that does not know it keeps no receipts either.
                raise too_old(self._name, "whether its engine carried that request out") from None

        def notify(notice: str) -> None:
            if notice:
                self._tell(Tell(ask.id, notice=notice))

        return context.client.request(request, notify, once=ask.name)

    def _send_changes(self) -> None:
        for number, stream in list(self._streams.items()):
            if not self._reporting(number, partial(self._send_batch, number, stream)):
                del self._streams[number]
        for watch in self._watches.values():
            if watch.due:
                watch.due = False
                self._send_answer(watch)

    def _send_batch(self, number: int, stream: _Stream) -> None:
        entries, room = list[TranscriptEntry](), _BATCH_CHARACTERS
        while stream.credit and room > 0 and (batch := stream.transcript.read()):
            entries += batch
            room -= sum(len(entry.text) + 64 for entry in batch)
        if stream.credit and (entries or not stream.caught_up):
            stream.credit, stream.caught_up = stream.credit - 1, room > 0
            self._tell(Tell(number, pack(Batch(entries, stream.transcript.cut, stream.caught_up))))

    def _send_answer(self, watch: _Watch) -> None:
        number = watch.ask.id
        try:
            value = run_call(self._context, self._name, watch.ask, ["reads"])
            if watch.ask.name == "window":
                watch.due = self._context.views.searching(watch.ask.args[0])
            if not isinstance(value, list):
                self._send_if_new(watch, Tell(number, pack(value)))
                return
            # Only the items that are new are packed and sent.
            hashes = [hash(msgspec.json.encode(item)) for item in value]
            if (digest := repr(hashes).encode()) != watch.sent:
                pairs = zip(hashes, value, strict=True)
                items = [watch.items[h] if h in watch.items else _item(v) for h, v in pairs]
                self._tell(Tell(number, items=items))
                watch.sent, watch.items = digest, {h: index for index, h in enumerate(hashes)}
        except Exception as error:
            self._send_if_new(watch, Tell(number, failure=self._failure(error)))

    def _send_if_new(self, watch: _Watch, tell: Tell) -> None:
        if (digest := b"%d" % hash(line_of(tell))) != watch.sent:
            self._tell(tell)
            watch.sent = digest

    def _reporting(self, number: int, work: Callable[[], None]) -> bool:
        """Do `work`, and send its failure as the answer. Returns whether it succeeded."""
        try:
            with journal_errors(self._context.home.journal):
                work()
        except Exception as error:
            self._tell(Tell(number, failure=self._failure(error)))
            return False
        return True

    def _failure(self, error: Exception) -> Failure:
        if isinstance(error, Problem):
            return Failure.of(error)
        # Only its class: its text may hold what this key must not read.
        message = f"routedeck on {self._name} could not answer ({type(error).__name__})."
        return Failure("HOST_FAILED", message, f"Run `routedeck doctor` on {self._name}.")

    def _tell(self, tell: Tell) -> None:
        if len(line := line_of(tell)) > MAX_LINE:
            hint = f"Use the command, with --host {self._name}."
            raise Problem("TOO_LARGE", f"The answer is over {MAX_LINE >> 20} MiB.", hint)
        self._write(line)

    def _write(self, line: bytes) -> None:
        with self._writing:
            try:
                sys.stdout.buffer.write(line)
                sys.stdout.flush()
            except OSError:
                os._exit(0)
            self._wrote_at = time.monotonic()


def _item(value: object) -> tuple[msgspec.Raw]:
    return (msgspec.Raw(msgspec.json.encode(pack(value))),)

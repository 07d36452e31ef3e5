"""Matches a host's answers to what was asked of it, across reconnections."""

import itertools
import threading
from collections.abc import Callable
from queue import SimpleQueue

from msgspec.structs import replace

from routedeck.bridges.hosts.link import Send
from routedeck.bridges.hosts.wire import MAX_LINE, Ask, Hello, Tell, line_of
from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.views.hosts.host import HostStatus

Receive = Callable[[Tell | None], None]
"""Gets each answer on the link's thread, and None when the link ends."""
_MAX_NOTICES = 100


class LinkEnded(Exception):
    """The link ended after a message was queued, so the host may or may not have it."""


class HostSession:
    def __init__(self, status: HostStatus, on_change: Callable[[], object]) -> None:
        self.status, self.on_change = status, on_change
        self.hello: Hello | None = None
        self.connections = 0
        self.changes = 0
        """Counts the changes of state, and those that answers bring to rows."""
        self.batches = 0
        """Counts the batches of streamed text."""
        self._send: Send | None = None
        self._numbers = itertools.count(1)
        self._receivers: dict[int, Receive] = {}
        self._watched: dict[int, bytes] = {}
        self._state = threading.Condition()

    @property
    def problem(self) -> Problem:
        """Why it cannot be asked now."""
        status = self.status
        message = status.message or f"{status.name} is not connected yet."
        return Problem(status.reason or "HOST_CONNECTING", message, status.hint)

    def open(self, ask: Ask, receive: Receive) -> int:
        """Send a message under a new number. A `watch` is sent again on each connection."""
        with self._state:
            number = next(self._numbers)
            if len(line := line_of(replace(ask, id=number))) > MAX_LINE:
                raise BadInput("INVALID_INPUT", f"The request is over {MAX_LINE >> 20} MiB.")
            if ask.do == "watch":
                self._watched[number] = line
            elif not self._send:
                raise self.problem
            self._receivers[number] = receive
            if self._send:
                self._send(line)
            return number

    def follow_up(self, do: str, number: int) -> None:
        with self._state:
            if self._send and number in self._receivers:
                self._send(line_of(Ask(do, number)))

    def drop(self, number: int) -> None:
        with self._state:
            self.follow_up("drop", number)
            self._receivers.pop(number, None)
            self._watched.pop(number, None)

    def exchange(self, ask: Ask, notify: Callable[[str], None] = lambda _notice: None) -> object:
        """Wait for one answer. Never call it on the console's thread."""
        answers: SimpleQueue[Tell | None] = SimpleQueue()

        def receive(tell: Tell | None) -> None:
            if tell is None or answers.qsize() < _MAX_NOTICES + (tell.notice is None):
                answers.put(tell)

        number = self.open(ask, receive)
        try:
            while tell := answers.get():
                if tell.failure:
                    raise tell.failure.problem()
                if tell.notice is None:
                    return tell.value
                notify(tell.notice[:1000])
            raise LinkEnded
        finally:
            self._receivers.pop(number, None)

    def wait_for(self, *states: str, seconds: float | None = None) -> bool:
        with self._state:
            return self._state.wait_for(lambda: self.status.state in states, seconds)

    def connected(self, hello: Hello, send: Send) -> None:
        with self._state:
            self.hello, self._send = hello, send
            self.connections += 1
            for line in self._watched.values():
                send(line)
            self.status = HostStatus(
                name=self.status.name,
                ssh=self.status.ssh,
                state="connected",
                access=hello.access,
                version=hello.version,
            )
            self._state.notify_all()
        self.changed()

    def told(self, tell: Tell) -> None:
        if receive := self._receivers.get(tell.id):
            receive(tell)

    def down(self, why: Problem, silent_seconds: float) -> None:
        with self._state:
            before, self._send = self.status, None
            heard = now() - int(silent_seconds * 1000)
            self.status = replace(
                before,
                state="down",
                last_seen=heard if before.state == "connected" else before.last_seen,
                reason=why.reason,
                message=why.message,
                hint=why.hint,
            )
            for number, receive in list(self._receivers.items()):
                receive(None)
                if number not in self._watched:
                    self._receivers.pop(number, None)
            self._state.notify_all()
        if self.status != before:
            self.changed()

    def changed(self) -> None:
        self.changes += 1
        self.on_change()

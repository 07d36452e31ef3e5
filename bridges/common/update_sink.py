"""Passes a session's updates to the current turn, and buffers some between turns."""

from collections import deque
from collections.abc import Callable, Iterable

from routedeck.core.model.backend import Diagnostic, Emit, Update
from routedeck.core.text.terminal_safe import encodable


class UpdateSink:
    def __init__(self, on_error: Callable[[Exception], None], buffered: int = 100) -> None:
        self._on_error = on_error
        self._emit: Emit | None = None
        self._held: deque[Update] = deque(maxlen=buffered)

    @property
    def in_turn(self) -> bool:
        return self._emit is not None

    def begin(self, emit: Emit) -> None:
        self._emit = emit
        while self._held:
            emit(self._held.popleft())

    def end(self, last: Iterable[Update]) -> None:
        self.publish(last)
        self._emit = None

    def publish(self, updates: Iterable[Update]) -> None:
        """Emits updates. Outside a turn they are dropped, like the history a resume replays."""
        for update in updates:
            try:
                if self._emit:
                    self._emit(update)
            except Exception as error:  # it must fail the turn, not the reading task
                self._on_error(error)

    def deliver(self, updates: Iterable[Update]) -> None:
        """Emits updates. Outside a turn they are buffered for the next one."""
        if self._emit:
            self.publish(updates)
        else:
            self._held.extend(updates)

    def note(self, text: str) -> None:
        self.deliver([Diagnostic(encodable(text))])

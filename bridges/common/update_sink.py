"""Passes a session's updates to the current turn, and buffers diagnostics between turns."""

from collections import deque
from collections.abc import Callable, Iterable

from routedeck.core.model.backend import Diagnostic, Emit, Update

_NOTES_HELD = 100


class UpdateSink:
    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self._emit: Emit | None = None
        self._held: deque[Diagnostic] = deque(maxlen=_NOTES_HELD)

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

    def note(self, text: str) -> None:
        """Emits a diagnostic. Outside a turn it is buffered for the next one."""
        if self._emit:
            self.publish([Diagnostic(text)])
        else:
            self._held.append(Diagnostic(text))

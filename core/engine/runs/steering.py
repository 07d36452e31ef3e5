"""Steers: follow-ups that reach the turn under way.

A steer stays in the run's `pending` until the model has it. One that misses its turn therefore
starts the next, and a crash or a cancel notes it as not sent, like any follow-up.
"""

import asyncio
import contextlib
from collections.abc import Sequence

from routedeck.core.model.backend import Emit, Session, Steerable, StopReason

SEPARATOR = "\n\n"
# Gemini CLI drops a cancelled turn from its history, with the prompt.
_AFTER_STOP = (
    "You were stopped while you worked on this request, so part of it may be done:\n\n{}\n\n"
    "You were stopped to be given this message. Continue in the light of it:\n\n{}"
)


class Steering:
    def __init__(self) -> None:
        self.waiting: list[str] = []
        """Those of the run's pending prompts that are steers."""
        self._offered = 0
        """How many of them the session has been given."""
        self.follows_stop = False
        """The last turn was stopped for the steer that begins this one."""
        self._stopped: list[str] = []
        """The prompts of the turns that were just stopped for a steer."""
        self._changed = asyncio.Event()

    def placed(self, pending: Sequence[str], text: str, *, queued: bool) -> tuple[str, ...]:
        """The pending prompts with a new steer, which goes ahead of ordinary follow-ups."""
        self.waiting = [steer for steer in self.waiting if steer in pending]
        # A queued run's first prompt is the turn that is steered.
        at = len(self.waiting) + (queued and list(pending[:1]) != self.waiting[:1])
        return (*pending[:at], text, *pending[at:])

    def add(self, text: str) -> None:
        self.waiting.append(text)
        self._changed.set()

    def begin_turn(self, prompt: str, later: Sequence[str]) -> None:
        if self.waiting[:1] == [prompt]:
            del self.waiting[0]
        else:
            self._stopped, self.follows_stop = [], False
        self.waiting = [steer for steer in self.waiting if steer in later]

    def take_all(self) -> list[str]:
        self._offered = len(self.waiting)
        return self.take_offered()

    def take_offered(self) -> list[str]:
        taken, self.waiting = self.waiting[: self._offered], self.waiting[self._offered :]
        self._offered = 0
        self._changed.set()
        return taken

    async def run(self, session: Session, prompt: str, emit: Emit) -> StopReason | None:
        """Runs the session's turn and passes steers on. None if it had to be stopped for one."""
        stopped, self._stopped, self.follows_stop = self._stopped, [], False
        whole = _AFTER_STOP.format(SEPARATOR.join(stopped), prompt) if stopped else prompt
        try:
            async with asyncio.timeout(None) as stop:
                passing = asyncio.create_task(self._pass_on(session, stop))
                try:
                    return await session.turn(whole, emit)
                finally:
                    passing.cancel()
        except TimeoutError:
            if not stop.expired():
                raise
        # A program without sessions is typed into, and would run the prompt again.
        self._stopped = [*stopped, prompt] if session.id else []
        self.follows_stop = True
        return None

    async def _pass_on(self, session: Session, stop: asyncio.Timeout) -> None:
        """Offers what waits, one message at a time. Stops the turn if the session takes none."""
        # Stopping serves as well where passing fails, and the turn reports a broken session.
        with contextlib.suppress(Exception):
            while True:
                await self._changed.wait()
                self._changed.clear()
                if self.waiting and not self._offered:
                    self._offered, text = len(self.waiting), SEPARATOR.join(self.waiting)
                    if not (isinstance(session, Steerable) and await session.steer(text)):
                        break
        stop.reschedule(0)


def without(pending: Sequence[str], steers: Sequence[str]) -> tuple[str, ...]:
    """Removes each steer once, since a follow-up may have the same text."""
    rest = list(pending)
    for steer in steers:
        rest.remove(steer)
    return tuple(rest)

"""Shares out the files that the engine may have open, so that work waits and does not fail."""

import asyncio
import contextlib
import resource
from collections.abc import Callable

# Also the most that macOS grants.
_WANTED = 10_240
# For the journal, git, imports and a child's file tools.
_SPARE = 40
_CLIENTS_ALWAYS_SERVED = 8
_POLL_SECONDS = 0.05
PIPES_OF_A_PROGRAM = 3


def raise_file_limit() -> None:
    """Raises the soft limit on open files, which shells set to only 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED if hard == resource.RLIM_INFINITY else min(_WANTED, hard)
    if 0 <= soft < wanted:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class OpenFileLimit:
    def __init__(self, closing: Callable[[], int], end_idle_session: Callable[[], None]) -> None:
        """`closing` counts the sessions that were given up and still have their pipes."""
        soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._room = (_WANTED if soft == resource.RLIM_INFINITY else soft) - _SPARE
        self._closing, self._end_idle_session = closing, end_idle_session
        self._sessions: dict[object, int] = {}
        self._first_in_line = asyncio.Lock()
        self.clients = 0

    async def for_client(self) -> None:
        """Waits for room for a client. Clients get half at most, so that their work can run."""
        await _until(
            lambda: (
                self.clients < _CLIENTS_ALWAYS_SERVED
                or (self.clients < self._room // 2 and self._make_room(1))
            )
        )

    async def for_session(self, holder: object, count: int, *, at_once: bool) -> None:
        if holder not in self._sessions and not at_once:
            async with self._first_in_line:
                needed = count + _CLIENTS_ALWAYS_SERVED
                await _until(lambda: not self._sessions or self._make_room(needed))
        self._sessions[holder] = count

    def give_back(self, holder: object) -> None:
        self._sessions.pop(holder, None)

    def _make_room(self, count: int) -> bool:
        """Returns whether there is room. If not, it closes an idle session."""
        free = self._room - self.clients - sum(self._sessions.values())
        if free < count:
            self._end_idle_session()
        return free - PIPES_OF_A_PROGRAM * self._closing() >= count


async def _until(there_is_room: Callable[[], bool]) -> None:
    # Polls, since files are freed in many places and at most two tasks wait.
    while not there_is_room():  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)

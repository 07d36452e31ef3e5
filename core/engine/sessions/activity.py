"""Passes a child's writes and commands on to the workspace, which decides whose a change is."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from routedeck.core.base.errors import Problem
from routedeck.core.base.process_id import ProcessId
from routedeck.core.changes.tracker import ChangeTracker

_Step = Callable[[], Coroutine[Any, Any, None]]
_ANY_TIME = 0


class SessionActivity:
    """The engine's `ActivityLog`. It lasts as long as its session, as leftover processes do.

    Reports are handled one at a time and in order, also if their sender is cancelled.
    """

    def __init__(self, find_processes: Callable[[], set[ProcessId]]) -> None:
        self._find_processes = find_processes
        self.acted = False
        """Whether a write or a command was reported, or may have gone unreported."""
        self._workspace: ChangeTracker | None = None
        self._observed = True
        self._writes: dict[Hashable, Sequence[Path]] = {}
        self._commands: set[Hashable] = set()
        self._busy = False
        """Whether a command runs, or a process that one started may."""
        self._idle_processes: set[ProcessId] = set()
        """The agent's own processes, as last seen while nothing else ran."""
        self._report_lost = False
        self._last_step: asyncio.Task[None] | None = None

    # For the engine

    async def is_idle(self) -> bool:
        """Between turns: whether all is reported, and nothing that a command started still runs."""
        if self._observed and self._busy:
            self._busy = await self._has_leftovers()
        return self._observed and not self._busy

    async def begin_turn(self, workspace: ChangeTracker, *, observable: bool) -> None:
        """Start to report to a workspace that has begun its turn."""

        async def step() -> None:
            self._workspace, self._report_lost = workspace, False
            self._observed &= observable
            if observable and not self._observed:
                # The session became unobserved while it opened.
                await self._report(workspace.commands_started, _ANY_TIME)
            await self._note_idle_processes()

        await self._enqueue(step)

    async def end_turn(self) -> None:
        """Report the writes that were cut short. What still runs stays uncertain."""

        async def step() -> None:
            if workspace := self._workspace:
                for paths in self._writes.values():
                    await self._report(workspace.wrote, paths)
                if self._report_lost:
                    await assume_commands_ran(workspace)
            self._workspace = None
            self._writes.clear()
            self._commands.clear()

        await self._enqueue(step)

    # For the backend

    async def before_write(self, call: Hashable, paths: Sequence[Path]) -> None:
        self.acted = True

        async def step() -> None:
            if workspace := self._workspace:
                await asyncio.to_thread(workspace.before_write, paths)
                self._writes[call] = paths

        await self._enqueue(step)

    async def before_command(self, call: Hashable) -> None:
        self.acted = True

        async def step() -> None:
            await self._note_idle_processes()
            if self._workspace and self._observed and not self._busy:
                await asyncio.to_thread(self._workspace.commands_started)
            self._commands.add(call)
            self._busy = True

        await self._enqueue(step)

    def ended(self, call: Hashable) -> Awaitable[None]:
        async def step() -> None:
            if (paths := self._writes.pop(call, None)) and self._workspace:
                await self._report(self._workspace.wrote, paths)
            if call in self._commands:
                self._commands.remove(call)
                if self._workspace and not self._commands and await self.is_idle():
                    await self._report(self._workspace.commands_ended)

        return self._enqueue(step)

    def saw_write(self, paths: Sequence[Path]) -> None:
        self.acted = True

        async def step() -> None:
            if self._workspace:
                await self._report(self._workspace.wrote, paths)

        self._enqueue(step)

    def saw_command(self, call: Hashable) -> None:
        self.acted = True

        self._enqueue(partial(self._saw_command, call))

    def mark_unobserved(self) -> None:
        self.acted = True

        async def step() -> None:
            await self._saw_command(None)
            self._observed = False

        self._enqueue(step)

    async def _saw_command(self, call: Hashable) -> None:
        if self._workspace and self._observed and not self._busy:
            await self._report(self._workspace.commands_started, _ANY_TIME)
        self._commands.add(call)
        self._busy = True

    async def _note_idle_processes(self) -> None:
        if self._workspace and self._observed and not self._busy:
            self._idle_processes = await asyncio.to_thread(self._find_processes)

    async def _has_leftovers(self) -> bool:
        return not await asyncio.to_thread(self._find_processes) <= self._idle_processes

    async def _report(self, method: Callable[..., None], *arguments: object) -> None:
        """Reports a past event. A failure is noted, since the event cannot be refused."""
        try:
            await asyncio.to_thread(method, *arguments)
        except (Problem, OSError):
            self._report_lost = True

    def _enqueue(self, step: _Step) -> asyncio.Future[None]:
        async def in_order(earlier: asyncio.Task[None] | None) -> None:
            if earlier:
                await asyncio.wait([earlier])
            await step()

        self._last_step = asyncio.create_task(in_order(self._last_step))
        return asyncio.shield(self._last_step)


async def assume_commands_ran(workspace: ChangeTracker) -> None:
    """Make every change that the workspace has not yet seen uncertain."""
    # If this fails too, so does the recording of the turn, which is reported.
    with contextlib.suppress(Problem, OSError):
        await asyncio.to_thread(workspace.commands_started, _ANY_TIME)

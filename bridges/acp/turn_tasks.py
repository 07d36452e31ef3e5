"""Runs the tasks that an agent requests, and cancels them when the turn ends."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from routedeck.core.model.backend import ToolReturned

T = TypeVar("T")


class TurnTasks:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._on_error: Callable[[Exception], None] | None = None
        self.edits: list[ToolReturned] = []
        """Edits by our tools that the agent has not reported yet. Its reports lack the diff."""

    def begin(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self.edits.clear()

    def end(self) -> None:
        """Cancels open approval requests and running tools."""
        self._on_error = None
        for task in self._tasks:
            task.cancel()

    async def do(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T | None:
        """Runs a task. Returns None if no turn is in progress, or the turn ends first."""
        if (on_error := self._on_error) is None:
            return None
        task = asyncio.create_task(work())
        self._tasks.add(task)
        try:
            await asyncio.wait([task])
        finally:
            self._tasks.discard(task)
            task.cancel()
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            on_error(error)
            return None
        return None if task.cancelled() else task.result()

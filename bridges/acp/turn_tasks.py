"""What is done at an agent's request, which must not outlast the turn."""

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
        """Made by lent tools, and not yet reported by the agent, which has no diff of them."""

    def begin(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self.edits.clear()

    def end(self) -> None:
        """Withdraws open questions and stops running tools."""
        self._on_error = None
        for task in self._tasks:
            task.cancel()

    async def do(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T | None:
        """Its result, or None if no turn is under way or the turn ends first."""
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

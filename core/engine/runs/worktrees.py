"""Creates a new writer's changes folder and worktree, before its run is recorded."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TypeVar

from routedeck.core.base.errors import Refusal
from routedeck.core.changes.git.command import repository_root, untracked_folder
from routedeck.core.changes.prune import remove_work
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.access.caller import Caller

_Made = TypeVar("_Made")


def check_unused(store: Path) -> None:
    """Refuses a folder with an unrecorded run's turns, which undo would take for ours."""
    if ChangeTracker(store).begun:
        raise Refusal(
            "ASSIGNMENT_ALREADY_EXISTS",
            f'{store} holds the changes of an earlier "{store.name}", which is not on record.',
            "Choose another id, or save what you need from there and delete it.",
        )


async def check_recordable(folder: Path, caller: Caller) -> None:
    """Refuses a writer where git refuses the repository, and warns where there is none."""
    if await asyncio.to_thread(repository_root, folder, caller.env) is None:
        caller.notify(unrecorded_warning(folder))


def unrecorded_warning(folder: Path) -> str:
    return f"{untracked_folder(folder)} Changes there get no diff and cannot be undone."


@contextlib.asynccontextmanager
async def new_work(store: Path, make: Callable[[], _Made]) -> AsyncIterator[_Made]:
    """Fills a changes folder, and removes it if the block fails."""
    making = asyncio.ensure_future(asyncio.to_thread(make))
    try:
        yield await asyncio.shield(making)
    except BaseException:
        await asyncio.gather(making, return_exceptions=True)
        await asyncio.to_thread(remove_work, store.parent, [store.name])
        raise

"""A new writer's place for its changes, which exists before the run does."""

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
    """The turns of a run that is off the record would count as the new one's, and be undone."""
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
    """Fills a folder of changes. If the block fails it goes again, since it would have no run."""
    making = asyncio.ensure_future(asyncio.to_thread(make))
    try:
        yield await asyncio.shield(making)
    except BaseException:
        await asyncio.gather(making, return_exceptions=True)
        await asyncio.to_thread(remove_work, store.parent, [store.name])
        raise

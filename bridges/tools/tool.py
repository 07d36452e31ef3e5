"""The base classes and helpers of the tools."""

import asyncio
import itertools
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, NamedTuple, TypeVar

from msgspec import Meta, Struct, json

from routedeck.bridges.tools.folder_access import FolderAccess, KeyFile

MAX_OUTPUT = 30_000
"""In characters, for one result."""

# Long searches must not occupy the loop's default executor, which the engine needs to end
# processes.
_THREADS = ThreadPoolExecutor(thread_name_prefix="tool")

T = TypeVar("T")
FilePath = Annotated[str, Meta(description="Relative to the working folder.")]
Offset = Annotated[int, Meta(ge=1, le=10**9, description="The first line to return, from 1.")]
Limit = Annotated[int, Meta(ge=1, le=10**9, description="The most lines to return.")]


class Result(NamedTuple):
    output: str
    """For the model."""
    diff: str = ""
    """For a person."""


class Tool(Struct, frozen=True, forbid_unknown_fields=True):
    """One call. The model sees the docstring and the fields. The first field is the target."""

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    async def run(self, access: FolderAccess) -> Result:
        raise NotImplementedError


class FileTool(Tool, frozen=True):
    """A tool that blocks, and so runs in a thread."""

    async def run(self, access: FolderAccess) -> Result:
        abandoned = threading.Event()
        try:
            return Result(await in_thread(self.work, access, abandoned))
        except KeyFile as key_file:
            await access.ask_to_read(self.name, key_file)
            return Result(await in_thread(self.work, access.unguarded(), abandoned))
        finally:
            abandoned.set()

    def work(self, access: FolderAccess, abandoned: threading.Event) -> str:
        raise NotImplementedError


def described(tool: type[Tool]) -> tuple[str, dict[str, Any]]:
    """The tool's description for the model, and the schema of its arguments."""
    (schema,) = json.schema_components([tool])[1].values()
    del schema["title"]
    return " ".join(schema.pop("description").split()), schema


async def in_thread(work: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work, *arguments)


def page(lines: Iterable[str], offset: int, limit: int) -> list[str]:
    """The lines that fit in one result, then a note on how to get the rest."""
    shown: list[str] = []
    size = 0
    for line in itertools.islice(lines, offset - 1, None):
        size += len(line) + 1
        if shown and (len(shown) == limit or size > MAX_OUTPUT):
            return [*shown, f"[More follows: call again with offset={offset + len(shown)}.]"]
        shown.append(line)
    return shown

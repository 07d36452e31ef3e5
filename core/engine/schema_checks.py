"""The schema checker, kept off the event loop: it is slow to load, and may be slow to answer."""

import asyncio
from collections.abc import Mapping
from typing import Any


async def check_schema(schema: Mapping[str, Any] | None) -> None:
    if schema is not None:
        await _in_thread("check_schema", schema)


async def conforming(answer: str, schema: Mapping[str, Any]) -> str:
    """The JSON in the answer, bare."""
    return str(await _in_thread("conforming", answer, schema))


async def _in_thread(function: str, *arguments: object) -> object:
    def call() -> object:
        from routedeck.core import schemas

        return getattr(schemas, function)(*arguments)

    return await asyncio.to_thread(call)

"""The schema checker, kept off the event loop: it is slow to load, and may be slow to answer."""

import asyncio
from collections.abc import Mapping
from typing import Any

from routedeck.core.base.lazy_import import load_module

_CHECKER = "routedeck.core.rules.answer_schema"


async def check_schema(schema: Mapping[str, Any] | None) -> None:
    if schema is not None:
        await asyncio.to_thread(lambda: load_module(_CHECKER).check_schema(schema))


async def conforming(answer: str, schema: Mapping[str, Any]) -> str:
    """Validates the JSON in the answer against the schema, and returns it alone."""
    return str(await asyncio.to_thread(lambda: load_module(_CHECKER).conforming(answer, schema)))

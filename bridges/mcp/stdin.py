"""Reads the client's messages, one a line, with the length limit that the library lacks."""

import asyncio
import json
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable

from mcp import types

from routedeck.core.ipc.protocol import MAX_REQUEST, too_long

_ID = rb'"id"\s*:\s*(0|-?[1-9]\d*|"[\w.:/ -]*")'
# Clients put the id before the parameters or after them.
_ID_FIRST = re.compile(rb"\A\s*\{[^{]*?" + _ID)
_ID_LAST = re.compile(_ID + rb"[^{}]*\}\s*\Z")
_END_KEPT = 500


async def lines(refuse: Callable[[types.JSONRPCError], Awaitable[None]]) -> AsyncIterator[str]:
    while line := await asyncio.to_thread(sys.stdin.buffer.readline, MAX_REQUEST):
        if line.endswith(b"\n") or len(line) < MAX_REQUEST:
            yield line.decode(errors="replace")
            continue
        end = await asyncio.to_thread(_skip_the_rest, line)
        found = _ID_FIRST.search(line[:_END_KEPT]) or _ID_LAST.search(end)
        error = types.ErrorData(code=types.INVALID_REQUEST, message=too_long().message)
        request_id = json.loads(found[1]) if found else None
        await refuse(types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error))


def _skip_the_rest(line: bytes) -> bytes:
    """Reads to the end of an overlong line, and returns its last bytes."""
    while not line.endswith(b"\n") and (more := sys.stdin.buffer.readline(1 << 20)):
        line = line[-_END_KEPT:] + more
    return line[-_END_KEPT:]

"""Provides routedeck's own tools to an agent, over MCP.

They run in this process, so they enforce the permission and request approval as for an `api`
backend. The agent reaches them by starting relay.py, which connects its pipes to a private socket.
"""

import asyncio
import contextlib
import sys
import tempfile
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic_ai.messages import ToolCallPart

from routedeck.bridges.acp.turn_tasks import TurnTasks
from routedeck.bridges.tools.toolbox import Toolbox
from routedeck.core.base.processes import LINE_LIMIT
from routedeck.core.model.backend import SessionHost, SessionSpec, ToolReturned, Update

_RELAY = [sys.executable, "-I", "-S", str(Path(__file__).with_name("relay.py"))]


@contextlib.asynccontextmanager
async def serving(
    spec: SessionSpec, host: SessionHost, work: TurnTasks
) -> AsyncIterator[list[str]]:
    """Runs the MCP server, and yields the command that connects to it."""
    # The probe's tool has its own server, since not every mode uses this one.
    tool_server = _ToolServer(Toolbox(replace(spec, echo=None), host), work)
    # Not in the host's folder, which a fork copies and whose path may be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="routedeck-", dir="/tmp") as folder:
        socket = f"{folder}/tools"
        server = await asyncio.start_unix_server(tool_server.accept, socket, limit=LINE_LIMIT)
        try:
            yield [*_RELAY, socket]
        finally:
            server.close()
            for task in tool_server.connections:
                task.cancel()
            await asyncio.gather(*tool_server.connections, return_exceptions=True)


class _ToolServer:
    def __init__(self, toolbox: Toolbox, work: TurnTasks) -> None:
        self.connections: set[asyncio.Task[None]] = set()
        self._toolbox = toolbox
        self._work = work

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections.add(asyncio.create_task(self._serve(_Pipes(reader, writer))))

    async def _serve(self, pipes: "_Pipes") -> None:
        server = Server("folder", on_list_tools=self._list, on_call_tool=self._call)
        with contextlib.closing(pipes):
            async with stdio_server(cast(Any, pipes), cast(Any, pipes)) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list(self, context: Any, params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.parameters_json_schema,
            )
            for tool in self._toolbox.definitions
        ]
        return types.ListToolsResult(tools=tools)

    async def _call(self, context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        part = ToolCallPart(call.name, call.arguments)
        result = await self._work.do(lambda: self._toolbox.run(part, self._on_update))
        text = types.TextContent(text=str(result.content) if result else "The turn is over.")
        failed = not result or result.outcome != "success"
        return types.CallToolResult(content=[text], is_error=failed)

    def _on_update(self, update: Update) -> None:
        # Keep only the diffs, since the agent reports the calls itself.
        if isinstance(update, ToolReturned) and update.diff:
            self._work.edits.append(update)


class _Pipes:
    """Wraps a connection as the text files that the library's transport expects."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self.close = writer.close

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()

"""Serves routedeck's own read, glob and grep over MCP, for an agent whose own cannot be confined.

python -m routedeck.bridges.acp.reading_server FOLDER [--key-files]
"""

import asyncio
import sys
from pathlib import Path
from typing import Any, cast

import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from routedeck.bridges.api.tools.files import Read
from routedeck.bridges.api.tools.search import Glob, Grep
from routedeck.bridges.api.tools.tool import MAX_OUTPUT, Tool
from routedeck.bridges.api.tools.workspace import ToolError, Workspace
from routedeck.core.backend import Host, SessionSpec
from routedeck.core.text.drawable import encodable

_TOOLS: dict[str, type[Tool]] = {"read": Read, "glob": Glob, "grep": Grep}


async def serve(workspace: Workspace) -> None:
    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        hints = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
        tools = []
        for name, tool in _TOOLS.items():
            (schema,) = msgspec.json.schema_components([tool])[1].values()
            description = schema.pop("description")
            tools.append(
                types.Tool(
                    name=name, description=description, input_schema=schema, annotations=hints
                )
            )
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if call.name not in _TOOLS:
                raise ToolError(f"There is no tool {call.name} here.")
            given = {
                key: value for key, value in (call.arguments or {}).items() if value is not None
            }
            text = await msgspec.convert(given, _TOOLS[call.name], strict=False).run(workspace)
            failed = False
        except (ToolError, OSError, ValueError, msgspec.ValidationError) as error:
            text, failed = str(error)[:MAX_OUTPUT], True
        content = types.TextContent(text=encodable(text))
        return types.CallToolResult(content=[content], is_error=failed)

    server = Server("folder", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


if __name__ == "__main__":
    folder, *flags = sys.argv[1:]
    spec = SessionSpec(cwd=Path(folder), env={}, read_key_files="--key-files" in flags)
    # Only the shell tool, which is not served here, has use for a host.
    asyncio.run(serve(Workspace(spec, cast(Host, None))))

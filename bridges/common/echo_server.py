"""Serves the tool probe's tool over MCP: `python -m routedeck.bridges.common.echo_server LOG`."""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

from routedeck.core.model.echo_tool import TOOL_DESCRIPTION, TOOL_NAME, EchoTool


def serve(echo: EchoTool) -> None:
    server = MCPServer("probe", log_level="WARNING")
    server.add_tool(
        echo.call,
        name=TOOL_NAME,
        description=TOOL_DESCRIPTION,
        annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False),
        structured_output=False,
    )
    server.run()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m routedeck.bridges.common.echo_server LOG")
    serve(EchoTool(Path(sys.argv[1])))

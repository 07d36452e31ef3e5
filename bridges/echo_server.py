"""Serves the tool probe's tool over MCP: `python -m routedeck.bridges.echo_server LOG`."""

import sys
from pathlib import Path

from routedeck.core.echo import TOOL_DESCRIPTION, TOOL_NAME, Echo

SERVER_NAME = "probe"


def command(echo: Echo) -> list[str]:
    # -P: the agent starts this in the working folder, whose modules must not shadow ours.
    return [sys.executable, "-P", "-m", "routedeck.bridges.echo_server", str(echo.log.absolute())]


def serve(echo: Echo) -> None:
    # Imported here, because the engine needs only `command` and mcp takes a second to load.
    from mcp.server.mcpserver import MCPServer
    from mcp.types import ToolAnnotations

    server = MCPServer(SERVER_NAME, log_level="WARNING")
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
        sys.exit("usage: python -m routedeck.bridges.echo_server LOG")
    serve(Echo(Path(sys.argv[1])))

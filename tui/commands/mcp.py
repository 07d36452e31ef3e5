"""The command that serves other agents."""

from pathlib import Path

from typer import Context

from routedeck.core.base.errors import BadInput
from routedeck.core.config.load import read_config
from routedeck.tui.commands.support.command import Commands, operator

commands = Commands("Set-up")


@commands.add("claude mcp add routedeck -- routedeck mcp")
def mcp(ctx: Context) -> None:
    """Serve routedeck's tools to an agent, over MCP.

    The agent starts this command, and speaks on its standard input and output.
    """
    context = operator(ctx)
    settings = read_config(context.home.config).mcp
    try:
        folder = str(Path.cwd()).encode().decode()
    except (OSError, UnicodeEncodeError):
        raise BadInput("INVALID_FOLDER", "This folder is gone, or its name is not UTF-8.") from None

    from routedeck.bridges.mcp.connection import ClientConnection
    from routedeck.bridges.mcp.server import serve

    serve(ClientConnection(context.home, context.client, context.catalog, folder), settings)

"""All commands under one name."""

import os
from typing import Annotated

from typer import Context, Exit, Option

from routedeck.core import VERSION
from routedeck.tui.commands import (
    audit,
    changes,
    console,
    findings,
    forget,
    hook,
    hosts,
    land,
    mcp,
    read,
    requests,
    review,
    routes,
    setup,
    trial,
    work,
)
from routedeck.tui.commands.plans import group as planning
from routedeck.tui.commands.support.command import Commands
from routedeck.tui.services.context import OperatorContext

_EXAMPLES = (
    "routedeck demo",
    "routedeck doctor",
    'routedeck delegate "Where are prices rounded?"',
    "routedeck delegate --help",
)
app = Commands(epilog="\n".join(_EXAMPLES))
# In the order of the help.
for module in (
    console,
    work,
    planning,
    review,
    findings,
    changes,
    land,
    hook,
    requests,
    routes,
    trial,
    read,
    audit,
    forget,
    setup,
    hosts,
    mcp,
):
    app.add_typer(module.commands)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"routedeck {VERSION}", flush=True)
        raise Exit


@app.callback()
def routedeck(
    ctx: Context,
    _version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    # For the help and completion. `main` acts on it, wherever it stands in the command line.
    _host: Annotated[
        str | None, Option("--host", metavar="NAME", help="With any command: run it on that host.")
    ] = None,
) -> None:
    """Probe AI models, route work to them, and have another provider review it.

    With no command, it opens the console.

    Exit status: 0 done, 1 failed or not verified, 2 usage or config, 3 refused.
    """
    ctx.obj = OperatorContext(os.environ)

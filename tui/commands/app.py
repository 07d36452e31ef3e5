"""All commands under one name."""

import os
from typing import Annotated

from typer import Context, Exit, Option, Typer

from routedeck.core import VERSION
from routedeck.tui.commands import (
    auditing,
    changing,
    planning,
    qualifying,
    reading,
    retracting,
    screens,
    serving,
    setup,
    working,
)
from routedeck.tui.seats import Operator

app = Typer(
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 done, 1 failed or not verified, 2 usage or config, 3 refused.",
)
for module in (
    screens,
    working,
    planning,
    changing,
    qualifying,
    reading,
    auditing,
    retracting,
    setup,
    serving,
):
    app.add_typer(module.commands)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"routedeck {VERSION}")
        raise Exit


@app.callback()
def routedeck(
    ctx: Context,
    _version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Probe AI models, route work to them, and have another provider review it.

    With no command, it opens the console.
    """
    ctx.obj = Operator(os.environ)

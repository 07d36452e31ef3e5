"""All commands under one name."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from itertools import chain
from typing import Annotated, Any

from typer import Context, Exit, Option
from typer._completion_shared import _completion_scripts
from typer.main import get_group

from routedeck.core import VERSION
from routedeck.tui.commands.support.command import Commands, Group
from routedeck.tui.services.context import OperatorContext

_EXAMPLES = (
    "routedeck demo",
    "routedeck doctor",
    'routedeck delegate "Where are prices rounded?"',
    "routedeck delegate --help",
)
# In the order of the help.
_MODULES = (
    *("console", "work", "plans.group", "review", "findings", "changes", "land", "hook"),
    *("requests", "routes", "trial", "read", "audit", "forget", "setup", "hosts", "mcp"),
)
_MOST_USED = ("work", "read")

# Without this line, typer's script completes nothing at a new shell's first Tab.
_completion_scripts["zsh"] += "[[ $funcstack[1] != _%(prog_name)s ]] || %(complete_func)s\n"


def _commands_in(module: str) -> Mapping[str, Any]:
    return get_group(import_module(f"{__package__}.{module}").commands).commands


class _OnDemand(Mapping[str, Any]):
    """Loads modules until one has the command. Building all commands would slow every start."""

    def __init__(self) -> None:
        self._in = cache(_commands_in)

    def __getitem__(self, name: str) -> Any:
        for commands in map(self._in, (*_MOST_USED, *_MODULES)):
            if name in commands:
                return commands[name]
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(self._in, _MODULES))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _Root(Group):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _OnDemand()  # type: ignore[assignment]


app = Commands(cls=_Root, epilog="\n".join(_EXAMPLES))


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

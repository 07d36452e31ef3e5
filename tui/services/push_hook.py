"""Installs the pre-push review, for `hook install` and the console."""

import sys
from pathlib import Path

from routedeck.core.base.errors import BadInput
from routedeck.core.changes.push_hook import PushHook
from routedeck.core.model.tasks import DataClass
from routedeck.core.rules.gate import Threshold
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.tui.services.context import OperatorContext

# -P keeps the repository off the module path.
_COMMAND = (sys.executable, "-P", "-c", "from routedeck.tui.main import main; main()")


@on_its_host("previews")
def hook_script(context: OperatorContext, folder: str) -> str | None:
    script = PushHook(Path(folder), context.env).script
    return str(script) if script else None


@on_its_host("acts")
def remove_hook(context: OperatorContext, folder: str) -> bool:
    return bool(PushHook(Path(folder), context.env).remove())


@on_its_host("acts")
def install_hook(
    context: OperatorContext,
    folder: Path | str,
    fail_on: Threshold,
    route: str | None,
    author: str | None,
    data_class: DataClass,
) -> str:
    """Returns the path of the script."""
    if route and route not in (routes := context.catalog().routes):
        hint = f"The routes are: {', '.join(routes) or 'none'}."
        raise BadInput("UNKNOWN_ROUTE", f'There is no route "{route}".', hint)
    given = {"fail-on": fail_on, "route": route, "author": author, "data-class": data_class}
    options = [f"--{name}={value}" for name, value in given.items() if value]
    return str(PushHook(Path(folder), context.env).install(_COMMAND, options))

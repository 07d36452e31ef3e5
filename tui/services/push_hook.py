"""Installs the pre-push review, for `hook install` and the console."""

import sys
from pathlib import Path

from routedeck.core.base.errors import BadInput
from routedeck.core.changes.push_hook import PushHook
from routedeck.core.model.tasks import DataClass
from routedeck.core.rules.gate import Threshold
from routedeck.tui.services.context import OperatorContext

# -P keeps the repository off the module path.
_COMMAND = (sys.executable, "-P", "-c", "from routedeck.tui.main import main; main()")


def install_hook(
    context: OperatorContext,
    folder: Path,
    fail_on: Threshold,
    route: str | None,
    author: str | None,
    data_class: DataClass,
) -> Path:
    """Returns the path of the script."""
    if route and route not in (routes := context.catalog().routes):
        hint = f"The routes are: {', '.join(routes) or 'none'}."
        raise BadInput("UNKNOWN_ROUTE", f'There is no route "{route}".', hint)
    given = {"fail-on": fail_on, "route": route, "author": author, "data-class": data_class}
    options = [f"--{name}={value}" for name, value in given.items() if value]
    return PushHook(folder, context.env).install(_COMMAND, options)

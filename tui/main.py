"""The `routedeck` command."""

import os
import sys


def main() -> None:
    # The console comes up without the command line's machinery, which it would only wait for.
    if sys.argv[1:] not in ([], ["watch"]) or "_ROUTEDECK_COMPLETE" in os.environ:
        from routedeck.tui.commands.app import app

        app(prog_name="routedeck")
    else:
        from routedeck.tui.console.launch import launch
        from routedeck.tui.seats import Monitor, Operator

        sys.exit(launch((Monitor if sys.argv[1:] else Operator)(os.environ)))

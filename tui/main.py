"""The `routedeck` command."""

import os
import sys


def main() -> None:
    # The console comes up without the command line's machinery, which it would only wait for.
    if sys.argv[1:] or "_ROUTEDECK_COMPLETE" in os.environ:
        from routedeck.tui.commands.app import app

        app(prog_name="routedeck")
    else:
        from routedeck.tui.console.launch import launch
        from routedeck.tui.seats import Operator

        sys.exit(launch(Operator(os.environ)))

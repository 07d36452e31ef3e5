"""The `routedeck` command."""

import gc
import io
import os
import sys

from routedeck.core.base.errors import Problem


def main() -> None:
    # Loading modules makes many objects and little garbage.
    gc.set_threshold(50_000)
    _mend_streams()
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader has seen enough, as `head` has.
        _discard(1, 2)
        sys.exit(1)
    except (Problem, OSError) as error:
        from routedeck.tui.terminal.output import print_problem

        _discard(1)
        unforeseen = Problem("SYSTEM_ERROR", f"Cannot go on: {error}.")
        print_problem(problem := error if isinstance(error, Problem) else unforeseen)
        sys.exit(problem.exit_status)
    finally:
        # Or Python would search them all for garbage several times on its way out.
        gc.freeze()


def _discard(*descriptors: int) -> None:
    """Output that could not be written would be tried again at exit."""
    for descriptor in descriptors:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _mend_streams() -> None:
    """A closed stream is an empty one, and a character that the locale lacks is escaped."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def _run() -> None:
    # The console comes up without the command line's machinery, which it would only wait for.
    if sys.argv[1:] not in ([], ["watch"]) or "_ROUTEDECK_COMPLETE" in os.environ:
        from routedeck.tui.commands.app import app

        app(prog_name="routedeck")
    else:
        from routedeck.tui.console.launch import launch
        from routedeck.tui.services.context import OperatorContext, ReadOnlyContext

        sys.exit(launch((ReadOnlyContext if sys.argv[1:] else OperatorContext)(os.environ)))

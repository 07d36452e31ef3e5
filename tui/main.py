"""The `routedeck` command."""

import gc
import io
import os
import sys
from itertools import takewhile

from routedeck.core.base.errors import Problem


def main() -> None:
    # Loading modules makes many objects and little garbage.
    gc.set_threshold(50_000)
    _prepare_streams()
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does.
        _redirect_to_null(1, 2)
        sys.exit(1)
    except (Problem, OSError) as error:
        from routedeck.tui.terminal.output import print_problem

        _redirect_to_null(1)
        unexpected = Problem("SYSTEM_ERROR", f"Cannot continue: {error}.")
        print_problem(problem := error if isinstance(error, Problem) else unexpected)
        sys.exit(problem.exit_status)
    finally:
        # Skips the garbage collections at exit.
        gc.freeze()


def _redirect_to_null(*descriptors: int) -> None:
    """Sends further output to /dev/null. Python would retry a failed write at exit."""
    for descriptor in descriptors:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _prepare_streams() -> None:
    """Replaces closed streams with /dev/null, and escapes characters that the locale lacks."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def _run() -> None:
    words = sys.argv[1:]
    options = takewhile(lambda word: word != "--", words)
    if words[:1] == ["link"]:
        from routedeck.tui.link.far import serve_link

        sys.exit(serve_link(words[1:], "operator", _run_here))
    if any(option.partition("=")[0] == "--host" for option in options):
        from routedeck.tui.link.near import run_with_host

        sys.exit(run_with_host(words))
    sys.exit(_run_here(words))


def _run_here(words: list[str]) -> int:
    # The console starts faster without loading the commands.
    if words not in ([], ["watch"]) or "_ROUTEDECK_COMPLETE" in os.environ:
        from routedeck.tui.commands.app import app

        return int(app(words, prog_name="routedeck"))
    gc.disable()  # until the first paint
    from routedeck.tui.console.launch import launch
    from routedeck.tui.services.context import OperatorContext, ReadOnlyContext

    return launch((ReadOnlyContext if words else OperatorContext)(os.environ))

"""`routedeck link`: serves another host's console, or runs one command or call for it."""

import base64
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from routedeck.bridges.hosts.ssh import read_start
from routedeck.bridges.hosts.wire import GREETING, MAX_LINE, PROTOCOL, Ask, Hello, Start, line_of
from routedeck.core import VERSION
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.views.hosts.host import Access
from routedeck.tui.services.context import OperatorContext, ReadOnlyContext, no_counterpart

_LEAST_FIRST: tuple[Access, ...] = ("metadata-only", "read-only", "operator")


def serve_link(arguments: Sequence[str], most: Access, run: Callable[[list[str]], int]) -> int:
    """`most` is what the key allows, and `run` runs a command line within that."""
    start = read_start(arguments)
    access = min(most, start.access, key=_LEAST_FIRST.index)
    # A monitor key starts no program, and learns nothing of this host's folders.
    user_home = folder = Path("/")
    missing = None
    if most == "operator":
        from routedeck.tui.link.login import counterpart, login_environment

        env = login_environment(os.environ, sys.executable)
        os.environ.clear()
        os.environ.update(env)
        user_home, folder = Path.home(), counterpart(start.folder)
        os.chdir(folder)
        if Path(start.folder).expanduser().resolve() != Path.cwd():
            missing = start.folder
    context = (
        OperatorContext(os.environ)
        if access == "operator"
        else ReadOnlyContext(os.environ, metadata_only=access == "metadata-only")
    )
    hello = Hello(
        protocol=PROTOCOL,
        version=VERSION,
        access=access,
        user_home=str(user_home),
        folder=str(folder),
        missing_folder=missing,
    )
    os.write(1, GREETING + line_of(hello))
    if start.words is not None:
        ReadOnlyContext.missing_folder = missing and no_counterpart(start.name, missing)
        return _run_command(start, list(start.words), run)
    if start.call:
        return _run_at_terminal(context, start.name, start.call)
    from routedeck.tui.link.server import LinkServer

    return LinkServer(context, start.name).serve()


def _run_command(start: Start, words: list[str], run: Callable[[list[str]], int]) -> int:
    from routedeck.tui.terminal import output

    output.known_as = start.name
    if not start.terminal:
        _take_input_from_link()
    return run(words)


def _take_input_from_link() -> None:
    """The link's first line is the command's input. After it, each byte is a Ctrl-C."""
    link = os.fdopen(os.dup(0), "rb")
    read_end, write_end = os.pipe()
    os.dup2(read_end, 0)
    os.close(read_end)

    def feed(data: bytes) -> None:
        with suppress(OSError, ValueError), os.fdopen(write_end, "wb") as pipe:
            pipe.write(base64.b64decode(data))

    def listen() -> None:
        threading.Thread(target=feed, args=[link.readline(MAX_LINE)], daemon=True).start()
        while link.read(1):
            os.kill(os.getpid(), signal.SIGINT)
        # As when a terminal closes: the command ends, and its work goes on.
        os._exit(1)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=listen, daemon=True).start()


def _run_at_terminal(context: ReadOnlyContext, name: str, ask: Ask) -> int:
    from routedeck.tui.link.calls import run_call
    from routedeck.tui.terminal import output

    if not isinstance(context, OperatorContext):
        raise Refusal("MONITOR_ONLY", "This key can only monitor.")
    with suppress(Problem):  # The call may be the edit that corrects the config.
        context.load_routes()
    try:
        run_call(context, name, ask, ["takes the terminal"])
    except Problem as problem:
        output.print_problem(problem)
        # The console would cover the message at once.
        output.ask("Enter returns to the console", "dim")
        sys.stdin.readline()
        return problem.exit_status
    return 0

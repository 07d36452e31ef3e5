"""Runs a console in the terminal, and ends it when the terminal goes away."""

import asyncio
import gc
import os
import select
import signal
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.base.system import IS_LINUX
from routedeck.core.journal.reader import journal_errors
from routedeck.tui.services.context import OperatorContext, ReadOnlyContext

if TYPE_CHECKING:
    from routedeck.tui.console.app import Console


def launch(
    context: ReadOnlyContext,
    make: "Callable[[], Console] | None" = None,
    clean_up: Callable[[], None] = lambda: None,
) -> int:
    """Run a console and return its exit status. `clean_up` always runs, short of SIGKILL."""
    hung_up, terminated = _pipe_for(signal.SIGHUP), _pipe_for(signal.SIGTERM, signal.SIGINT)
    cleaning = threading.Lock()

    def finish() -> None:
        with cleaning:
            clean_up()

    try:
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            hint = "Over SSH, use ssh -t. In a script, try `routedeck runs --json`."
            raise BadInput("NO_TERMINAL", "The console needs a terminal.", hint)
        # Start-up makes many lasting objects and little garbage; collecting it only costs time.
        gc.disable()
        with journal_errors(context.home.journal):
            console = make() if make else _console_for(context)
            threading.Thread(target=_exit_on_hangup, args=[hung_up, finish], daemon=True).start()
            console.call_after_refresh(_once_drawn, console, terminated)
            console.run()
            if console.failure:
                raise console.failure
    except Problem as problem:
        from routedeck.tui.terminal.output import print_problem

        print_problem(problem)
        return problem.exit_status
    finally:
        finish()
    return console.return_code or 0


def _console_for(context: ReadOnlyContext) -> "Console":
    if isinstance(context, OperatorContext):
        from routedeck.tui.console.operator_app import OperatorConsole

        return OperatorConsole(context)
    from routedeck.tui.console.app import Console

    return Console(context)


def _pipe_for(*signals: signal.Signals) -> int:
    """Return a pipe that becomes readable when one of the signals arrives."""
    read_end, write_end = os.pipe()
    for number in signals:
        signal.signal(number, lambda *_: os.write(write_end, b"."))
    return read_end


def _once_drawn(console: "Console", terminated: int) -> None:
    gc.freeze()
    gc.enable()
    loop = asyncio.get_running_loop()

    def end() -> None:
        loop.remove_reader(terminated)
        console.exit()

    loop.add_reader(terminated, end)


def _exit_on_hangup(hung_up: int, finish: Callable[[], None]) -> None:
    """Exit when the terminal closes.

    Textual spins on a dead terminal, and a dropped link does not always send SIGHUP.
    """
    poller = select.poll()
    poller.register(hung_up, select.POLLIN)
    # macOS cannot poll a terminal, but there a dead one stops being a terminal.
    if IS_LINUX:
        poller.register(sys.stdin, 0)
    while not poller.poll(1000) and os.isatty(0):
        pass
    try:
        finish()
    finally:
        os._exit(0)

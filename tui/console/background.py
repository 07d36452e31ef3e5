"""Does slow work, such as a request to the engine, without holding up the screen."""

import sqlite3
import threading
from collections.abc import Callable
from typing import TypeVar

from routedeck.core.base.errors import Problem
from routedeck.core.journal.reader import journal_problem
from routedeck.tui.console.host import ConsoleHost

_Result = TypeVar("_Result")
Tell = Callable[[str], None]


def run_in_thread(
    console: ConsoleHost,
    work: Callable[[Tell], _Result],
    *,
    on_done: Callable[[_Result], object],
    on_problem: Callable[[Problem], object],
    on_notice: Callable[[str], object] = lambda _notice: None,
) -> None:
    """`work` runs in a thread, so it reads through views of its own. The callbacks do not."""
    call_later = console.app.call_later

    def tell(notice: str) -> None:
        call_later(on_notice, notice)

    def carry() -> None:
        try:
            result = work(tell)
        except Problem as problem:
            call_later(on_problem, problem)
        except sqlite3.Error as error:
            call_later(on_problem, journal_problem(error, console.context.home.journal))
        else:
            call_later(on_done, result)

    # A daemon, unlike Textual's workers: quitting must not wait for a probe. The engine goes on.
    threading.Thread(target=carry, daemon=True).start()

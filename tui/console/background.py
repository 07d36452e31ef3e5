"""Runs slow work, such as a request to the engine, in a thread."""

import threading
from collections.abc import Callable
from typing import TypeVar

from routedeck.core.base.errors import Problem
from routedeck.core.journal.reader import journal_errors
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
    """Run `work` in a thread, and the callbacks on the event loop.

    `work` must open its own views, since a journal connection belongs to one thread.
    """
    call_later = console.app.call_later

    def notify(notice: str) -> None:
        call_later(on_notice, notice)

    def finish(result: _Result) -> None:
        try:
            on_done(result)
        except (AttributeError, LookupError, TypeError, ValueError):
            # A result's values have no declared types, so another version's may be of any shape.
            if not console.host_name:
                raise
            console.warn(f"{console.host_name} answered in a form that cannot be shown here.")

    def run() -> None:
        try:
            with journal_errors(console.context.home.journal):
                result = work(notify)
        except Problem as problem:
            call_later(on_problem, problem)
        else:
            call_later(finish, result)

    # A daemon, unlike Textual's workers: quitting must not wait for a probe. The engine continues.
    threading.Thread(target=run, daemon=True).start()

"""Carries a request to the engine without holding up the screen."""

import threading
from collections.abc import Callable
from typing import Any

from textual.app import App

from routedeck.core.problems import Problem
from routedeck.core.requests import Request
from routedeck.tui.seats import Operator


def run_errand(
    app: App[Any],
    seat: Operator,
    request: Request,
    *,
    on_done: Callable[[dict[str, Any]], object],
    on_problem: Callable[[Problem], object],
    on_notice: Callable[[str], object] = lambda _notice: None,
) -> None:
    """The callbacks run on the app's own loop."""

    def tell(notice: str) -> None:
        app.call_later(on_notice, notice)

    def carry() -> None:
        try:
            result = seat.client.request(request, tell)
        except Problem as problem:
            app.call_later(on_problem, problem)
        else:
            app.call_later(on_done, result)

    # A daemon, unlike Textual's workers: quitting must not wait for a probe. The engine goes on.
    threading.Thread(target=carry, daemon=True).start()

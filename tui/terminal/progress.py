"""One line on a terminal's standard error that says what a slow command is waiting for."""

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from routedeck.core.base.errors import Problem
from routedeck.core.journal.reader import journal_errors
from routedeck.core.model.requests import Request
from routedeck.core.views.by_kind.trials import TrialRow
from routedeck.core.views.rows import BatchRow, RaceRow, ReviewRow, RunRow, WorkflowRow
from routedeck.core.views.views import Views
from routedeck.tui.services.context import OperatorContext, ReadOnlyContext
from routedeck.tui.terminal import output

_SECONDS = 1


@contextmanager
def showing(describe: Callable[[], str]) -> Iterator[None]:
    """Shows what `describe` returns, once a second from another thread, while the block runs."""
    if not output.supports_escapes(sys.stderr):
        yield
        return
    finished = threading.Event()
    ticker = threading.Thread(target=_tick, args=(describe, finished), daemon=True)
    ticker.start()
    try:
        yield
    finally:
        finished.set()
        ticker.join()
        output.last_line.clear()


def request(context: OperatorContext, message: Request, doing: str = "Starting") -> dict[str, Any]:
    """Sends a request and returns the result, showing the engine's notices and probes."""
    with showing(_from_journal(context, lambda views: _probing(views) or doing)):
        return context.client.request(message, output.remark)


def of_work(context: ReadOnlyContext, name: str) -> Callable[[], str]:
    return _from_journal(
        context, lambda views: f"{name}: {_probing(views) or _status_text(views, name)}"
    )


def _from_journal(context: ReadOnlyContext, describe: Callable[[Views], str]) -> Callable[[], str]:
    # A separate context, since an SQLite connection works only in the thread that made it.
    own = ReadOnlyContext(context.env)

    def described() -> str:
        with journal_errors(own.home.journal):
            own.views.version()
            return describe(own.views)

    return described


def _tick(describe: Callable[[], str], finished: threading.Event) -> None:
    started = time.monotonic()
    while not finished.wait(_SECONDS):
        from routedeck.tui.display.layout.text import Span, fit, span, width_of

        # The command itself reports such errors.
        with suppress(Problem, OSError):
            if os.tcgetpgrp(sys.stderr.fileno()) != os.getpgrp():
                continue  # in the background, where it would write over the shell's prompt
            minutes, seconds = divmod(round(time.monotonic() - started), 60)
            clock = f"{minutes}:{seconds:02} "
            line = [Span("● ", "accent"), Span(clock, "dim"), span(describe())]
            room = (output.width(sys.stderr) or 80) - 1
            output.last_line.show(fit(line, min(room, width_of(line))), sys.stderr)


def _probing(views: Views) -> str | None:
    names = [row.id for row in views.routes() if row.state == "probing"]
    return f"Probing {', '.join(names)}" if names else None


def _status_text(views: Views, name: str) -> str:
    from routedeck.tui.display.layout.fields import listed

    match row := views.find(name):
        case RunRow():
            return _activity(row)
        case ReviewRow() if step := views.current_step(row):
            does = f"{step.route} {'revises' if step.kind == 'revise' else 'reviews'}"
            return listed(f"cycle {len(row.cycles)}", does, _activity(step))
        case BatchRow():
            states = Counter(task.state for task in row.tasks)
            ended = len(row.tasks) - states["QUEUED"] - states["RUNNING"]
            return f"{ended} of {len(row.tasks)} tasks ended · {states['RUNNING']} working"
        case TrialRow():
            from routedeck.tui.display.trials import progress_text

            return progress_text(row)
        case RaceRow():
            from routedeck.tui.display import races

            doing = ("".join(part.text for part in races.state(one)) for one in row.attempts)
            pairs = zip(row.attempts, doing, strict=True)
            return listed(*(f"{one.run.route} {text[:30]}" for one, text in pairs))
        case WorkflowRow():
            due = [stage for stage in row.progress if stage.state != "skipped"]
            done = sum(stage.state == "done" for stage in due)
            busy = (stage for stage in due if stage.state in ("running", "reviewing", "gated"))
            stages = [f"{stage.name} {stage.state}" for stage in busy]
            merging = (one for one in due if (one.state, one.status) == ("unmerged", "working"))
            stages += (f"{stage.name} merging" for stage in merging)
            return listed(f"{done} of {len(due)} stages done", *stages)
    return "working"


def _activity(run: RunRow) -> str:
    from routedeck.tui.display import tables
    from routedeck.tui.display.layout import formats

    doing = "".join(part.text for part in tables.activity(run))
    tokens = formats.tokens(run.usage)
    return f"{doing} · {tokens} tokens" if tokens else doing

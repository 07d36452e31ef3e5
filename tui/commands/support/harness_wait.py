"""Waits for work of the harness by following its files. No engine is needed."""

import math
import threading
import time

from routedeck.core.base.errors import BadInput
from routedeck.core.base.fixes import Fix
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.core.views.rows import ReviewRow, Row, RunRow, WorkflowRow
from routedeck.core.views.watcher import TICK_SECONDS, SourceWatcher
from routedeck.tui.commands.support.command import INTERRUPTED
from routedeck.tui.commands.support.lookup import with_harness
from routedeck.tui.services.context import ReadOnlyContext
from routedeck.tui.terminal import output, progress

_Work = RunRow | ReviewRow | WorkflowRow


def wait_for_harness(
    context: ReadOnlyContext, row: Row, *, timeout: float | None, as_json: bool
) -> int:
    """Prints the result, and returns the exit status: 0 only for work that is done."""
    if not isinstance(row, _Work):
        raise BadInput("INVALID_INPUT", f'"{row.id}" is a route, not work.', Fix("show", row.id))
    views = context.views
    if _goes_on(row):
        try:
            with progress.showing(lambda: f"Waiting for {row.id} in the harness"):
                _follow(context, row, math.inf if timeout is None else timeout)
        except KeyboardInterrupt:
            output.remark(f"\n{row.id} continues.")
            return INTERRUPTED
        # The watcher's thread may still be reading, so the result comes from a source of its own.
        with_harness(context, tokens=False, anew=True)
    views.external["harness"].read_tokens([row])
    ended = _current(context, row)
    if as_json:
        output.print_json(views.whole(ended))
    elif isinstance(ended, RunRow) and ended.kind != "batch":
        _print_run(ended, views.detail(ended).texts.get("output"))
    else:
        from routedeck.tui.terminal.rows import print_row

        print_row(views, ended)
    output.remark(f"{row.id} has not ended yet, and continues." if _goes_on(ended) else "")
    return 0 if ended.status == "done" else 1


def _follow(context: ReadOnlyContext, row: _Work, seconds: float) -> None:
    changed, deadline = threading.Event(), time.monotonic() + seconds
    watcher = SourceWatcher(context.home.marker, context.views.external.values(), changed.set)
    watcher.start()
    try:
        while _goes_on(_current(context, row)) and (left := deadline - time.monotonic()) > 0:
            changed.wait(min(left, TICK_SECONDS))
            changed.clear()
    finally:
        watcher.stop()


def _goes_on(row: _Work) -> bool:
    """Also a turn that is open where no writer can be seen: only its log can tell of its end."""
    return row.status in ACTIVE or (isinstance(row, RunRow) and row.state in ("open", "reading"))


def _current(context: ReadOnlyContext, row: _Work) -> _Work:
    # A batch's item gets another key once it has an assignment.
    views = context.views
    for found in views.find_external(row.key) or views.find_external(row.id, row.owner):
        if isinstance(found, type(row)):
            return found
    raise BadInput("UNKNOWN_ID", f'The harness no longer has "{row.id}".', Fix("runs"))


def _print_run(row: RunRow, answer: str | None) -> None:
    from routedeck.tui.display.layout import formats

    if answer:
        print(terminal_safe(answer), flush=True)
    for warning in row.warnings:
        output.remark(warning, "warn", "▲")
    if row.status == "done":
        output.remark(f"{row.id} · tokens: {formats.spent(row.usage)}", mark="✓")
    elif not _goes_on(row):
        output.remark(f"{row.id} {row.status}: {row.known_by}", "bad", "✗")

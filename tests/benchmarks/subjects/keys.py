"""From a key to the cursor on its new row, while children stream."""

import contextlib
from statistics import median, quantiles

import psutil

from tests.benchmarks.bench import console
from tests.benchmarks.figures import Figure
from tests.benchmarks.screen import COLUMNS, LINES
from tests.kit.terminal import KEYS


def measure(bench):
    count, idle, streaming = bench.size(32, 3), [], []
    with (
        bench.children(count, "DO:wait go DO:stream 1000000 0.05") as sandbox,
        bench.floor() as floor,
        console(sandbox) as ours,
    ):
        (sandbox.project / "go").touch()
        floor.until_shown("row-00").listen(0.5)
        ours.until_shown("1 2 3 4 5")
        for _ in range(bench.size(10, 1)):
            with _paused(psutil.Process(sandbox.engine_pid())):
                ours.listen(0.3)
                idle += presses(floor, floors_cursor, bench.size(3, 1))
            ours.listen(0.5)
            streaming += presses(ours, our_cursor, bench.size(10, 1))
    name, usual = f"Key to repaint, {count} children streaming", median(idle)
    slowest = quantiles(streaming, n=100, method="inclusive")[-1]
    yield Figure(f"{name}: median", "ms", median(streaming), usual, "idle floor", most_ratio=2)
    yield Figure(f"{name}: p99", "ms", slowest, usual, "idle floor", most_ratio=10)


def presses(screen, cursor, rounds):
    for key, step in [("down", 1), ("down", 1), ("up", -1), ("up", -1)] * rounds:
        row = cursor(screen.catch_up()) + step
        pressed = screen.press(KEYS[key])
        yield screen.when(lambda cells, row=row: cursor(cells) == row, within=0.1) - pressed


def floors_cursor(cells):
    plain = cells[20][2].bg
    return next((y for y in range(1, 20) if cells[y][2].bg != plain), None)


def our_cursor(cells):
    # The pane of children is the right one of the upper two.
    marked = (y for y in range(LINES) for x in range(9, COLUMNS) if cells[y][x].data == "▎")
    return next(marked, None)


@contextlib.contextmanager
def _paused(engine):
    """The floor is measured on a machine that the children leave alone."""
    family = [engine, *engine.children(recursive=True)]
    with contextlib.ExitStack() as resuming:
        for process in family:
            process.suspend()
            resuming.callback(process.resume)
        yield

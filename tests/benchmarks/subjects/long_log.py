"""Opening a very long session log, beside a short one."""

import shutil
from functools import partial
from statistics import median

from tests.benchmarks.bench import ROUTEDECK, console, peak_memory, seconds_of
from tests.benchmarks.figures import Figure
from tests.kit.harness_files import Log

_MEASURES = {
    "to its row": "ms",
    "to the end of its transcript": "ms",
    "to its status and totals": "ms",
    "the console's peak memory": "MB",
    "`runs --json`, the first time": "ms",
    "`runs --json`, again": "ms",
}


def measure(bench):
    megabytes = bench.size(200, 1)
    homes = [_home_with_log(bench, size) for size in (megabytes * 10**6, 10**5)]
    sides = bench.rounds(3, *(partial(_opened, bench, home) for home in homes))
    for number, (name, unit) in enumerate(_MEASURES.items()):
        long, short = (median(one[number] for one in side) for side in sides)
        yield Figure(f"A {megabytes} MB session log: {name}", unit, long, short, "a 0.1 MB log")


def _home_with_log(bench, size):
    sandbox = bench.sandbox()
    log = Log(sandbox.user / ".dsh").start("Read every module.")
    log.fill(size)
    log.say("That was the last.").end()
    return sandbox


def _opened(bench, sandbox):
    with console(sandbox) as screen:
        marks = ["Read every module.", "That was the last.", "✓ Read every"]
        times = screen.when_each_shown(marks, within=bench.size(2, 0.1))
        peak = peak_memory(screen.process)
    shutil.rmtree(sandbox.user / ".cache", ignore_errors=True)
    listed = [seconds_of([ROUTEDECK, "runs", "--json"], sandbox) for _ in range(2)]
    return [*(at - screen.started for at in times), peak, *listed]

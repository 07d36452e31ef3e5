"""What an open console costs while nothing happens."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.benchmarks.bench import console
from tests.benchmarks.figures import Figure
from tests.benchmarks.history import NEWEST_RUN
from tests.benchmarks.screen import cpu_seconds


def measure(bench):
    count, seconds = bench.size(8, 1), bench.size(30, 0.3)
    runs, assignments = bench.home(100), bench.many_assignments
    with (
        bench.children(count, "DO:say Working DO:sleep 3600") as sandbox,
        bench.floor() as floor,
        console(sandbox) as quiet,
        console(runs) as finished,
        console(assignments) as harness,
        ThreadPoolExecutor(4) as threads,
    ):
        screens = [floor, quiet, finished, harness]
        for screen, text in zip(screens, ["row-00", "Working", NEWEST_RUN, "done"], strict=True):
            screen.until_shown(text)
        # A child counts as quiet after 30 seconds of silence.
        list(threads.map(lambda screen: screen.listen(bench.size(35, 0)), screens))
        processes = [*(screen.process for screen in screens), psutil.Process(sandbox.engine_pid())]
        before, began = [cpu_seconds(process) for process in processes], time.perf_counter()
        sent = list(threads.map(lambda screen: screen.listen(seconds) / seconds, screens))
        lasted = time.perf_counter() - began
        cpu = [
            (cpu_seconds(one) - was) / lasted for one, was in zip(processes, before, strict=True)
        ]
    cases = [
        (f"{count} quiet children", 300),
        ("Nothing running", 0),
        (f"Nothing running, {bench.assignments:,} assignments", 0),
    ]
    for number, (name, most_bytes) in enumerate(cases, 1):
        yield Figure(f"{name}: CPU", "% CPU", cpu[number], cpu[0], "floor", most=0.01)
        yield Figure(f"{name}: output", "B/s", sent[number], sent[0], "floor", most=most_bytes)
    yield Figure(f"The engine of {count} quiet children", "% CPU", cpu[-1], cpu[0], "floor")

"""Each reading command, from start to exit, on a small journal and on a large one."""

import sys
from functools import partial

from tests.benchmarks.bench import ROUTEDECK, seconds_of
from tests.benchmarks.figures import Figure

_COMMANDS = [
    "runs",
    "runs --json",
    "runs --filter flaky",
    "runs --all --json",
    "show run-000003",
    "logs run-000003",
    "routes",
    "reviews",
    "workflows",
    "requests",
]


def measure(bench):
    homes = {10: bench.sandbox(runs=10), bench.runs: bench.many_runs}
    for command in _COMMANDS:
        argv = [ROUTEDECK, *command.split()]
        python, *times = bench.medians(
            3 if "--all" in command else 7,
            partial(seconds_of, [sys.executable, "-c", "pass"], bench.empty),
            *(partial(seconds_of, argv, home) for home in homes.values()),
        )
        for runs, seconds in zip(homes, times, strict=True):
            yield Figure(f"`{command}`, {runs:,} runs", "ms", seconds, python, "bare Python")

"""Listing the harness's assignments, start-up included."""

import subprocess

from tests.benchmarks.bench import ROUTEDECK, baseline, console, seconds_of, state_root
from tests.benchmarks.figures import Figure


def measure(bench):
    sandbox = bench.many_assignments
    loop = baseline("loop", state_root(sandbox))
    verified = int(subprocess.check_output(loop, env=sandbox.env))
    assert verified == len(sandbox.json("runs", "--all")) >= bench.assignments

    def on_screen():
        with console(sandbox) as screen:
            return (
                screen.when_shown(f"{verified:,} rows", within=bench.size(1.5, 0.1))
                - screen.started
            )

    bare, listed, shown = bench.medians(
        5,
        lambda: seconds_of(loop, sandbox),
        lambda: seconds_of([ROUTEDECK, "runs", "--all", "--json"], sandbox),
        on_screen,
    )
    name = f"List {bench.assignments:,} harness assignments"
    yield Figure(f"{name}: `runs --all --json`", "ms", listed, bare, "bare loop", most_ratio=2)
    yield Figure(f"{name}: the console", "ms", shown, bare, "bare loop", most_ratio=2)

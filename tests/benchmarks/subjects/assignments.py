"""Listing the harness's assignments, start-up included."""

import subprocess

from tests.benchmarks.bench import ROUTEDECK, baseline, console, seconds_of, state_root
from tests.benchmarks.figures import Figure


def measure(bench):
    sandbox = bench.many_assignments
    loop = baseline("loop", state_root(sandbox))
    verified = int(subprocess.check_output(loop, env=sandbox.env))
    with_logs = [*loop, state_root(sandbox).parent / "sessions"]
    rows = sandbox.json("runs", "--all")
    assert verified == len(rows) == sum(bool(row["usage"]) for row in rows) >= bench.assignments

    def on_screen():
        with console(sandbox) as screen:
            return (
                screen.when_shown(f"{verified:,} rows", within=bench.size(1.5, 0.1))
                - screen.started
            )

    bare, bare_with_logs, latest, listed, shown = bench.medians(
        5,
        lambda: seconds_of(loop, sandbox),
        lambda: seconds_of(with_logs, sandbox),
        lambda: seconds_of([ROUTEDECK, "runs", "--json"], sandbox),
        lambda: seconds_of([ROUTEDECK, "runs", "--all", "--json"], sandbox),
        on_screen,
    )
    name = f"List {bench.assignments:,} harness assignments with their logs"
    yield Figure(f"{name}: `runs --json`", "ms", latest, bare, "bare loop", most_ratio=2)
    yield Figure(
        f"{name}: `runs --all --json`", "ms", listed, bare_with_logs, "loop with logs", most_ratio=2
    )
    yield Figure(f"{name}: the console", "ms", shown, bare, "bare loop", most_ratio=2)

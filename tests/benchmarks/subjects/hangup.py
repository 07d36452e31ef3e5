"""How long a monitor outlives its terminal, at worst."""

import sys

from tests.benchmarks.bench import ROUTEDECK
from tests.benchmarks.figures import Figure
from tests.benchmarks.screen import Screen

_READER = [sys.executable, "-c", "print('Working'); input()"]


def measure(bench):
    with bench.children(1, "DO:say Working DO:sleep 3600") as sandbox:

        def slowest(argv):
            times = []
            for _ in range(bench.size(5, 1)):
                with Screen(argv, sandbox.env) as screen:
                    times.append(screen.until_shown("Working").hang_up())
            return max(times)

        run = sandbox.json("runs")[0]["id"]
        for name, words in {"watch": ["watch"], "logs -f": ["logs", "-f", run]}.items():
            ours, bare = slowest([ROUTEDECK, *words]), slowest(_READER)
            yield Figure(f"Closed terminal to exit: `{name}`", "ms", ours, bare, "input()", most=2)

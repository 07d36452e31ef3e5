"""From starting the process to its first rows on the screen."""

from tests.benchmarks.bench import console, state_root
from tests.benchmarks.figures import Figure
from tests.benchmarks.history import NEWEST_RUN
from tests.kit.harness_files import many_assignments


def measure(bench):
    home, harness = bench.many_runs, bench.home(0)
    root = state_root(harness)
    many_assignments(root, owners=4, each=5, logs_in=root.parent)

    def first_rows(screen, text):
        with screen:
            return screen.when_shown(text, within=bench.size(0.7, 0.1)) - screen.started

    def demo():
        with console(bench.empty, "demo") as screen:
            shown = screen.when_shown("stand-in", within=bench.size(0.7, 0.1))
            screen.hang_up()  # on which it stops its engine
            return shown - screen.started

    floor, operator, watch, with_harness = bench.medians(
        11,
        lambda: first_rows(bench.floor(), "row-00"),
        lambda: first_rows(console(home), NEWEST_RUN),
        lambda: first_rows(console(home, "watch"), NEWEST_RUN),
        lambda: first_rows(console(harness), "20 rows"),
    )
    name = f"Start to first rows, {bench.runs:,} runs"
    yield Figure(name, "ms", operator, floor, "floor", most_ratio=1.4)
    yield Figure(f"{name}, `watch`", "ms", watch, floor, "floor", most_ratio=1.4)
    name = "Start to first rows, with a harness home"
    yield Figure(name, "ms", with_harness, floor, "floor", most_ratio=1.3)
    yield Figure("Start to the first screen, `demo`", "ms", *bench.medians(3, demo), floor, "floor")

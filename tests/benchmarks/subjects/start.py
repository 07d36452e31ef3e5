"""From starting the process to its first rows on the screen."""

from tests.benchmarks.bench import NEWEST_RUN, console
from tests.benchmarks.figures import Figure


def measure(bench):
    home = bench.many_runs

    def first_rows(screen, text):
        with screen:
            return screen.when_shown(text, within=1) - screen.started

    floor, operator, watch = bench.medians(
        11,
        lambda: first_rows(bench.floor(), "row-00"),
        lambda: first_rows(console(home), NEWEST_RUN),
        lambda: first_rows(console(home, "watch"), NEWEST_RUN),
    )
    name = f"Start to first rows, {bench.runs:,} runs"
    yield Figure(name, "ms", operator, floor, "floor", most_ratio=1.4)
    yield Figure(f"{name}, `watch`", "ms", watch, floor, "floor", most_ratio=1.4)

"""The console's peak memory, when it opens and after paging through its runs."""

from tests.benchmarks.bench import console, peak_memory
from tests.benchmarks.figures import Figure
from tests.benchmarks.history import NEWEST_RUN
from tests.kit.terminal import KEYS


def measure(bench):
    home, pages = bench.many_runs, bench.size(300, 2)
    with bench.floor() as floor, console(home) as ours:
        floor.until_shown("row-00")
        ours.until_shown(NEWEST_RUN).listen(bench.size(3, 0))
        least, peaks = peak_memory(floor.process), [peak_memory(ours.process)]
        for _ in range(2):
            for _ in range(pages):
                ours.press(KEYS["pagedown"])
                ours.listen(0.05)
            peaks.append(peak_memory(ours.process))
    opened, halfway, last = peaks
    name = f"Console memory, {bench.runs:,} runs"
    yield Figure(name, "MB", opened, least, "floor", most_ratio=1.7)
    yield Figure(f"{name}, after {2 * pages} pages", "MB", last, least, "floor", most_ratio=1.7)
    yield Figure("The same, for growth", "MB", last, halfway, f"after {pages} pages")

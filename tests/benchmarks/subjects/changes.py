"""From a finished write to its text on the screen."""

import itertools
import random
import time

from tests.benchmarks.bench import baseline, console, state_root
from tests.benchmarks.figures import Figure
from tests.benchmarks.history import NEWEST_RUN
from tests.benchmarks.screen import Screen
from tests.kit.harness_files import Journal
from tests.kit.journals import Scribe

_WORDS = (f"news-{number:04d}" for number in itertools.count())
# Watchers wake in steps, with which a steady rhythm of writes would fall in.
_PAUSES = random.Random(0)


def measure(bench):
    ours = bench.home(bench.size(1000, 10))
    with Scribe(ours.home) as scribe:
        route = scribe.route("delta")
        evidence, ages = scribe.evidence(route), itertools.count(0, -1)

        def add_run(word):
            scribe.run(word, route, evidence, intent=word, ago=next(ages))

        yield _compared(bench, "our journal", ours, NEWEST_RUN, add_run)

    few, many = bench.sandbox(), bench.many_assignments
    for name, sandbox in (("a harness file", few), (f"one of {bench.assignments:,}", many)):

        def assign(word, root=state_root(sandbox)):  # noqa: B008
            Journal(root).assignment(word, intent=word)

        assign("first")
        yield _compared(bench, name, sandbox, "first", assign)


def _compared(bench, name, sandbox, ready, write):
    file = sandbox.folder / "watched"
    file.touch()
    with Screen(baseline("view", file), sandbox.env) as view, console(sandbox) as ours:
        view.until_shown("watching")
        ours.until_shown(ready).listen(bench.size(3, 0.5))
        bare, seconds = bench.medians(
            30, lambda: _delay(view, file.write_text), lambda: _delay(ours, write)
        )
    return Figure(f"File change to screen: {name}", "ms", seconds, bare, "bare view", 2.5)


def _delay(screen, write):
    screen.catch_up()
    time.sleep(_PAUSES.uniform(0, 0.03))
    write(word := next(_WORDS))
    written = time.perf_counter()
    return screen.when_shown(word, within=0.12) - written

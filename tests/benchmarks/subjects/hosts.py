"""Twenty hosts behind real sshd, 100 ms away: two dead, one hung, and one with a long history."""

import contextlib
import itertools
import random
import time
from statistics import median

import psutil
import pytest

from tests.benchmarks.bench import console, peak_memory
from tests.benchmarks.desk import furnish
from tests.benchmarks.figures import Figure, Skipped
from tests.benchmarks.history import NEWEST_RUN, write_history
from tests.kit.journals import Scribe
from tests.kit.real import installed
from tests.kit.ssh_hosts import SshHosts
from tests.kit.terminal import KEYS

_ROUND_TRIP = 0.1
_PAUSES = random.Random(0)


def measure(bench):
    try:
        installed("openssh")
    except pytest.skip.Exception as skipped:
        yield Skipped("Twenty hosts", skipped.msg)
        return
    near, live = bench.home(10), bench.size(17, 2)
    with SshHosts(near) as hosts:
        far = [hosts.add(f"host-{number}") for number in range(live)]
        for number, host in enumerate(far):
            furnish(host, bench.model)
            write_history(host, bench.size(100, 10) if number else bench.runs)
        hosts.add("hung")
        hosts.freeze("hung")
        hosts.add_dead("dead-1")
        hosts.add_dead("dead-2")
        hosts.delay(_ROUND_TRIP)
        name = f"{live + 3} hosts"
        yield from _start(bench, near, name)
        with bench.floor() as floor, console(near) as ours:
            least = peak_memory(floor.until_shown("row-00").process)
            ours.until_shown(f"hosts {live}/{live + 3}").listen(bench.size(15, 1))
            yield _idle(bench, hosts, ours, name)
            yield _change(bench, far[0], ours)
            for key in ("end", "home", *["pagedown"] * bench.size(100, 2)):
                ours.press(KEYS[key])
                ours.listen(0.05 if key == "pagedown" else 1)
            peak = peak_memory(ours.process)
            yield Figure(f"Console memory, {name}, after paging", "MB", peak, least, "floor", 1.5)
            ours.hang_up()


def _start(bench, near, name):
    def first_rows(screen, text):
        with screen:
            seconds = screen.when_shown(text, within=bench.size(0.5, 0.1)) - screen.started
            sessions = screen.process.children(recursive=True)
        # The hosts' start-up would take the two cores from the next trial.
        for session in sessions:
            with contextlib.suppress(psutil.NoSuchProcess):
                session.kill()
        time.sleep(bench.size(3, 0) if sessions else 0)
        return seconds

    alone = bench.home(10)
    floor, without, ours = bench.medians(
        9,
        lambda: first_rows(bench.floor(), "row-00"),
        lambda: first_rows(console(alone), NEWEST_RUN),
        lambda: first_rows(console(near), NEWEST_RUN),
    )
    yield Figure(f"Start to first rows, {name}", "ms", ours, floor, "floor", most_ratio=1.3)
    yield Figure("The same, beside no hosts", "ms", ours, without, "no hosts")


def _idle(bench, hosts, screen, name):
    seconds, before = bench.size(60, 1), hosts.bytes_exchanged()
    screen.listen(seconds)
    rates = [(count - before[host]) / seconds for host, count in hosts.bytes_exchanged().items()]
    title = f"Bytes on the wire, the busiest of {name}, idle"
    return Figure(title, "B/s", max(rates), median(rates), "median", most=50)


def _change(bench, far, screen):
    numbers = itertools.count()
    with Scribe(far.home) as scribe:
        route = scribe.route("delta")
        evidence = scribe.evidence(route)

        def delay():
            screen.catch_up()
            time.sleep(_PAUSES.uniform(0.1, 0.2))
            word = f"news-{(number := next(numbers)):04d}"
            scribe.run(word, route, evidence, intent=word, ago=-60_000 - 1000 * number)
            written = time.perf_counter()
            return screen.when_shown(word, within=0.4) - written

        (seconds,) = bench.medians(30, delay)
    title = f"A change on a host of {bench.runs:,} runs, to the screen"
    return Figure(title, "ms", seconds, _ROUND_TRIP, "round trip", most=_ROUND_TRIP + 0.1)

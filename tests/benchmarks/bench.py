"""The data and the programs that the subjects share."""

import contextlib
import re
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path
from statistics import median

import psutil

from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import Delegate
from tests.benchmarks.desk import furnish, script
from tests.benchmarks.figures import Figure
from tests.benchmarks.history import write_history
from tests.benchmarks.screen import Screen
from tests.kit.harness_files import many_assignments
from tests.kit.model_server import ModelServer
from tests.kit.sandbox import ROUTEDECK, Sandbox

FEW_RUNS = 10
_ENOUGH_SECONDS = 5


class Bench(contextlib.ExitStack):
    def __init__(self, *, tiny):
        super().__init__()
        self.tiny = tiny
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        self.model = self.enter_context(ModelServer(script))
        self.runs = self.size(100_000, FEW_RUNS)
        self.assignments = self.size(10_000, 40)

    def size(self, full, tiny):
        return tiny if self.tiny else full

    def sandbox(self):
        made = Sandbox(Path(tempfile.mkdtemp(dir=self._folder)))
        made.env["PYTHONPATH"] = str(Path(__file__).parents[2])
        self.callback(made.close)
        return made

    def home(self, runs):
        """With that much history, and routes to an instant scripted model."""
        sandbox = self.sandbox()
        furnish(sandbox, self.model)
        write_history(sandbox, runs)
        return sandbox

    @cached_property
    def empty(self):
        return self.sandbox()

    @cached_property
    def many_runs(self):
        return self.home(self.runs)

    @contextlib.contextmanager
    def homes(self):
        """The large home and a new small one. To see that a subject runs, one will do."""
        with contextlib.closing(self.home(FEW_RUNS)) as small:
            if self.tiny:
                yield [small]
            else:
                with contextlib.closing(self.many_runs) as large:
                    yield [large, small]

    def beside_the_small_home(self, name, times):
        return Figure(f"{name}, {self.runs:,} runs", "ms", times[0], times[-1], f"{FEW_RUNS} runs")

    @cached_property
    def many_assignments(self):
        sandbox = self.sandbox()
        root = state_root(sandbox)
        many_assignments(root, owners=40, each=self.assignments // 40, logs_in=root.parent)
        return sandbox

    @contextlib.contextmanager
    def children(self, count, script):
        """A sandbox whose real engine runs that many stand-in agents."""
        with contextlib.closing(self.sandbox()) as sandbox:
            sandbox.add_stand_in("atlas", "north")
            sandbox.limit(max_concurrent=count)
            client, scope = sandbox.context().client, Scope(cwd=str(sandbox.project))
            for number in range(count):
                prompt = f"DO:pid {number}.pid {script}"
                client.request(Delegate(prompt=prompt, scope=scope, intent=f"child-{number}"))
                sandbox.pid_in(f"{number}.pid")
            yield sandbox

    def floor(self):
        return Screen(baseline("floor"), self.empty.env)

    def rounds(self, count, *trials, unless_slow=False):
        """Runs the trials in turns, so that other load falls on all alike, after one warm-up."""
        taken, began = [], time.monotonic()
        for _ in range(self.size(count + 1, 1)):
            taken.append([trial() for trial in trials])
            if unless_slow and taken[1:] and time.monotonic() - began > _ENOUGH_SECONDS:
                break
        return list(zip(*taken[not self.tiny :], strict=True))

    def medians(self, count, *trials, **options):
        return [median(one) for one in self.rounds(count, *trials, **options)]


def baseline(name, *arguments):
    return [sys.executable, "-m", f"tests.benchmarks.baselines.{name}", *arguments]


def console(sandbox, *arguments):
    return Screen([ROUTEDECK, *arguments], sandbox.env)


def state_root(sandbox):
    return sandbox.user / ".dsh" / "portable-multi-agent-state"


def seconds_of(argv, sandbox):
    ends = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    began = time.perf_counter()
    done = subprocess.run(argv, env=sandbox.env, cwd=sandbox.project, **ends)
    seconds = time.perf_counter() - began
    assert done.returncode == 0, done
    return seconds


def peak_memory(process: psutil.Process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024

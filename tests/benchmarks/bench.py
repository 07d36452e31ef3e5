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

from routedeck.core.records import Scope
from routedeck.core.requests import Delegate
from tests.benchmarks.screen import Screen
from tests.kit.harness_files import many_assignments
from tests.kit.journals import fill_journal
from tests.kit.sandbox import ROUTEDECK, Sandbox

NEWEST_RUN = "auth-scan-0"


class Bench(contextlib.ExitStack):
    def __init__(self, *, tiny):
        super().__init__()
        self.tiny = tiny
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        self.runs = self.size(100_000, 50)
        self.assignments = self.size(10_000, 40)

    def size(self, full, tiny):
        return tiny if self.tiny else full

    def sandbox(self, runs=0):
        made = Sandbox(Path(tempfile.mkdtemp(dir=self._folder)))
        made.env["PYTHONPATH"] = str(Path(__file__).parents[2])
        self.callback(made.close)
        if runs:
            fill_journal(made.home, runs)
        return made

    @cached_property
    def empty(self):
        return self.sandbox()

    @cached_property
    def many_runs(self):
        return self.sandbox(self.runs)

    @cached_property
    def many_assignments(self):
        sandbox = self.sandbox()
        many_assignments(state_root(sandbox), owners=40, each=self.assignments // 40)
        return sandbox

    @contextlib.contextmanager
    def children(self, count, script):
        """A sandbox whose real engine runs that many stand-in agents."""
        with contextlib.closing(self.sandbox()) as sandbox:
            sandbox.add_stand_in("atlas", "north")
            sandbox.limit(max_concurrent=count)
            client, scope = sandbox.seat().client, Scope(cwd=str(sandbox.project))
            for number in range(count):
                prompt = f"DO:pid {number}.pid {script}"
                client.request(Delegate(prompt=prompt, scope=scope, intent=f"child-{number}"))
                sandbox.pid_in(f"{number}.pid")
            yield sandbox

    def floor(self):
        return Screen(baseline("floor"), self.empty.env)

    def medians(self, rounds, *trials):
        """Runs the trials in turns, so that other load falls on all alike, after one warm-up."""
        taken = [[trial() for trial in trials] for _ in range(self.size(rounds + 1, 1))]
        return [median(one) for one in zip(*taken[not self.tiny :], strict=True)]


def baseline(name, *arguments):
    return [sys.executable, "-m", f"tests.benchmarks.baselines.{name}", *arguments]


def console(sandbox, *arguments):
    return Screen([ROUTEDECK, *arguments], sandbox.env)


def state_root(sandbox):
    return sandbox.user / ".dsh" / "portable-multi-agent-state"


def seconds_of(argv, sandbox):
    began = time.perf_counter()
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run(argv, env=sandbox.env, cwd="/", check=True, **quiet)
    return time.perf_counter() - began


def peak_memory(process: psutil.Process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024

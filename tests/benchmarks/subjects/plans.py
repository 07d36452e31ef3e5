"""A plan of eight equal, independent stages beside a plan of one."""

import threading
import time
from functools import partial

from routedeck.core.model.requests import CreatePlan, RunPlan, Wait
from tests.benchmarks.figures import Figure
from tests.core.plans.specs import plan, stage
from tests.kit.model_server import ModelServer


def measure(bench):
    seconds = bench.size(2, 0)
    with ModelServer() as server:
        server.script = lambda _: threading.Event().wait(seconds) or "ok"
        api = bench.sandbox()
        api.add_api("one", server, "north")
        yield _compared(bench, api, "an API route", "Go.")
    if not bench.tiny:
        agents = bench.sandbox()
        agents.add_stand_in("atlas", "north")
        yield _compared(bench, agents, "stand-in processes", f"DO:sleep {seconds}")


def _compared(bench, sandbox, name, detail):
    one, eight = bench.medians(3, *(partial(_run, sandbox, count, detail) for count in (1, 8)))
    return Figure(f"Eight parallel stages of 2 s: {name}", "ms", eight, one, "one stage", 1.5)


def _run(sandbox, count, detail):
    client = sandbox.context().client
    stages = (stage(f"piece {number}", detail=detail) for number in range(count))
    name = client.request(CreatePlan(spec=plan(*stages, pattern="parallel-workers")))["id"]
    began = time.perf_counter()
    client.request(RunPlan(id=name, cwd=str(sandbox.project)))
    client.request(Wait(id=name))
    taken = time.perf_counter() - began
    assert sandbox.row(name).stop == "FINISHED"
    return taken

"""Many children, and many clients, at the same time."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from routedeck.core.base.lazy_import import load_module
from routedeck.core.model import requests
from routedeck.core.model.records.runs import Scope
from tests.kit.model_server import Reply
from tests.kit.sandbox import eventually
from tests.toughness.forms import only_long
from tests.toughness.limited import under_ulimit
from tests.toughness.load import engines_of, processes_of

CROWD = 200


def delegate_at_once(sandbox, prompts, *, wait):
    """Each from a client of its own. Returns the ids."""

    def delegate(prompt):
        client, scope = sandbox.context().client, Scope(cwd=str(sandbox.project))
        name = client.request(requests.Delegate(prompt=prompt, scope=scope))["id"]
        if wait:
            client.request(requests.Wait(id=name))
        return name

    limited = sandbox.engine_pid()
    with ThreadPoolExecutor(len(prompts)) as pool:
        names = list(pool.map(delegate, prompts))
    assert sandbox.engine_pid() == limited
    return names


def answers(sandbox, names):
    views = sandbox.context().views
    runs = (views.whole(views.find(name)) for name in names)
    return [run["output"] if run["state"] == "COMPLETED" else run["message"] for run in runs]


@pytest.mark.parametrize("limit", ["-n 256", *only_long("-Sn 256", "-n 1024")])
def test_two_hundred_children_answer_at_once(sandbox, model_server, limit):
    """Under the hard limit of 256 there is no room for each to have a waiting client too."""
    all_here = threading.Barrier(CROWD)

    def script(conversation):
        all_here.wait(120)
        return Reply(["Yours is ", conversation.prompt])

    sandbox.launcher, model_server.script = under_ulimit(limit), script
    sandbox.add_api("one", model_server, "north")
    sandbox.limit(max_concurrent=CROWD)
    sandbox.run("qualify", "one")
    prompts = [f"number {number}" for number in range(CROWD)]
    names = delegate_at_once(sandbox, prompts, wait=limit != "-n 256")
    eventually(lambda: not sandbox.sql("SELECT 1 FROM records WHERE open"), 120)
    assert answers(sandbox, names) == [f"Yours is {prompt}" for prompt in prompts]
    assert sum(one.prompt in prompts for one in model_server.requests) == CROWD
    sandbox.run("verify")


@pytest.mark.timeout(900)
def test_with_too_few_files_children_and_clients_take_turns(sandbox, long):
    """Agents need three pipes each, and keep them while they are warm."""
    count, limit = (CROWD, 256) if long else (8, 64)
    sandbox.launcher = under_ulimit(f"-n {limit}")
    sandbox.add_stand_in("one", "north")
    sandbox.limit(max_concurrent=CROWD)
    sandbox.run("qualify", "one")
    names = delegate_at_once(sandbox, [f"DO:say {number}" for number in range(count)], wait=True)
    assert answers(sandbox, names) == [str(number) for number in range(count)]
    assert sandbox.run("send", names[0], "DO:recall").out == "DO:say 0\n"
    sandbox.run("engine", "stop")
    eventually(lambda: not processes_of(sandbox))


@pytest.mark.timeout(900)
def test_twenty_clients_that_start_at_once_get_one_engine(sandbox, long):
    """In later rounds they find the socket of an engine that was killed."""
    sandbox.add_stand_in("one", "north")
    ask = "import os, sys; from routedeck.tui.services.context import OperatorContext; "
    ask += "from routedeck.core.model.requests import Status; "
    ask += "client = OperatorContext(os.environ).client; "
    ask += "print(flush=True); sys.stdin.read(); print(client.request(Status())['pid'])"
    for _ in range(10 if long else 1):
        go, start = os.pipe()
        argv, pipe = [sys.executable, "-P", "-c", ask], subprocess.PIPE
        clients = [
            subprocess.Popen(argv, env=sandbox.env, stdin=go, stdout=pipe) for _ in range(20)
        ]
        for client in clients:
            client.stdout.readline()
        os.close(go)
        os.close(start)
        (pid,) = {int(client.communicate()[0]) for client in clients}
        eventually(lambda pid=pid: [engine.pid for engine in engines_of(sandbox)] == [pid])
        sandbox.kill_engine()


def test_libraries_are_loaded_one_at_a_time(tmp_path, monkeypatch):
    names = [f"slow_library_{number}" for number in range(4)]
    for name in names:
        source = "import time; began = time.monotonic(); time.sleep(0.02); ended = time.monotonic()"
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with ThreadPoolExecutor(len(names)) as pool:
        loaded = sorted(pool.map(load_module, names), key=lambda module: module.began)
    assert all(first.ended <= second.began for first, second in pairwise(loaded))

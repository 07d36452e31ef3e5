"""A follow-up turn with an instant model, also of the programs that tests/install-real brings."""

import asyncio
import contextlib
import importlib
import time
from dataclasses import replace
from statistics import median

import pytest

from routedeck.bridges.registry import backend_for
from routedeck.core.model.backend import ResumeSpec, SessionSpec, TextDelta
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import Delegate, Send, Wait
from tests.benchmarks.bench import baseline, seconds_of
from tests.benchmarks.figures import Figure, Skipped
from tests.kit.host import Host
from tests.kit.model_server import ModelServer

PROGRAMS = ("claude", "codex", "grok", "opencode", "dsh")


def measure(bench):
    for name in ("api", *PROGRAMS):
        with ModelServer() as server, contextlib.closing(bench.sandbox()) as sandbox:
            if why := _add_route(bench, sandbox, server, name):
                yield Skipped(f"Follow-up turn, {name}", why)
                continue
            ours, bare, added, cold = asyncio.run(_times(bench, sandbox, server, name))
        yield Figure(f"Follow-up turn, {name}", "ms", ours, cold, "new process", most_ratio=0.2)
        label = f"Follow-up turn, {name}: the engine's share"
        yield Figure(label, "ms", added, bare, "bare protocol", most=0.010)


def _add_route(bench, sandbox, server, name):
    """Gives the reason if it cannot."""
    if name == "api":
        return sandbox.add_api(name, server, "north")
    try:
        importlib.import_module(f"tests.kit.{name}").add_to(sandbox, server, name, "north")
    except pytest.skip.Exception as skip:
        return skip.msg
    return "--tiny starts no real program" if bench.tiny else None


async def _times(bench, sandbox, server, name):
    context = sandbox.context()
    catalog, client = context.catalog(), context.client
    backend = backend_for(catalog.backends[name])
    spec = SessionSpec(cwd=sandbox.project, env=sandbox.env, model=catalog.routes[name].model)

    def through_the_engine():
        began = time.perf_counter()
        client.request(Send(id="talk", prompt="Go on."))
        client.request(Wait(id="talk"))
        return time.perf_counter() - began

    client.request(Delegate(id="talk", prompt="Begin.", scope=Scope(cwd=str(sandbox.project))))
    client.request(Wait(id="talk"))
    async with Host() as host:
        session = await backend.open(spec, host)
        await _turn(session)
        pairs = []
        for _ in range(bench.size(21, 1)):
            # Agents go on working for a moment after a turn.
            await asyncio.sleep(bench.size(0.2, 0))
            ours = through_the_engine()
            await asyncio.sleep(bench.size(0.2, 0))
            pairs.append((ours, await _turn(session)))
        await session.close()

        cold = []
        for _ in range(bench.size(3, 1)):
            if name == "api":
                cold.append(seconds_of(baseline("call", server.url), sandbox))
                continue
            began = time.perf_counter()
            session = await backend.open(replace(spec, resume=ResumeSpec(session.id, ())), host)
            await _turn(session)
            cold.append(time.perf_counter() - began)
            await session.close()
    row = sandbox.json("show", "talk")
    assert (row["state"], row["turns"], row["reconnects"]) == ("COMPLETED", len(pairs) + 1, 0)
    ours, bare = map(median, zip(*pairs, strict=True))
    return ours, bare, median(one - other for one, other in pairs), median(cold)


async def _turn(session):
    heard, began = [], time.perf_counter()
    await session.turn("Go on.", heard.append)
    seconds = time.perf_counter() - began
    assert "Done." in "".join(one.text for one in heard if isinstance(one, TextDelta))
    return seconds

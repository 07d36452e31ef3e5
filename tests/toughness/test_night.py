"""A night in fast time: the engine and the `api` backend, on a flaky server with two quotas."""

import asyncio
import contextlib
import random
import re
from collections import Counter

import pytest
from pydantic_ai.exceptions import ModelAPIError

from routedeck.bridges.api import backend as api
from routedeck.core.base.clock import now
from routedeck.core.journal.verify import verify_journal
from routedeck.core.model import requests
from routedeck.core.model.records.runs import RouteOverride, Run, Scope
from tests.core.engine.in_process import Rig
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import batch_result
from tests.toughness.forms import only_long

WINDOW = 5 * 3600
AT_ONCE = 4


class Provider:
    """Each model's quota is used up once, after its share of the requests."""

    def __init__(self, tasks, seed):
        self.lots = random.Random(seed)
        self.left = {"a": tasks // 2, "b": tasks // 3}
        self.resets, self.seen, self.answered = {}, Counter(), Counter()

    def __call__(self, conversation):
        model = conversation.model
        self.left[model] -= 1
        if self.left[model] < 0:
            reset = self.resets.setdefault(model, now() + WINDOW * 1000)
            if (seconds := (reset - now()) / 1000) > 0:
                self.seen[f"quota of {model}"] += 1
                return Reply(status=429, headers={"Retry-After": str(int(seconds) + 1)})
        faults = {
            "429": Reply(status=429),
            "429 with a time": Reply(status=429, headers={"Retry-After": "20"}),
            "503": Reply(status=503),
            "drop": Reply(["Half", " of it"], fault="drop"),
        }
        if self.lots.random() < 0.25:
            fault = min(faults, key=lambda name: (self.seen[name], self.lots.random()))
            self.seen[fault] += 1
            return faults[fault]
        told = "\n".join(message.text for message in conversation.messages)
        name = re.search(r"task-\d+", told)[0]
        has_written = conversation.said("tool") or "<tool-result" in told
        if "write" in conversation.tools and not has_written:
            return Reply(calls=[Call("write", {"path": "done", "content": name})])
        self.answered[name] += 1
        return batch_result(summary=name)


class Night(Rig):
    async def open(self, spec, host):
        settings = self.caller().catalog().backends["api"]
        return await api.ApiBackend(settings).open(spec, host)


def watch_requests(monkeypatch):
    """Returns the requests that began although an earlier reply had said to wait."""
    send, told_to_wait, too_early = api.model_request_stream, {}, []

    @contextlib.asynccontextmanager
    async def watched(model, *arguments, **options):
        if now() < told_to_wait.get(name := model.model_name, 0):
            too_early.append(name)
        try:
            async with send(model, *arguments, **options) as stream:
                yield stream
        except ModelAPIError as error:
            until = now() + (error.retry_after or 0) * 1000
            told_to_wait[name] = max(until, told_to_wait.get(name, 0))
            raise

    monkeypatch.setattr(api, "model_request_stream", watched)
    return too_early


@pytest.mark.parametrize("tasks", [20, *only_long(200)])
async def test_every_task_completes_once(
    tmp_path, model_server, clock, monkeypatch, request, tasks
):
    model_server.script = provider = Provider(tasks, request.config.getoption("seed"))
    too_early = watch_requests(monkeypatch)
    limits = {"max_concurrent": AT_ONCE, "retry_pause_seconds": 0.002, "evidence_seconds": 3600}
    backends = {"api": {"type": "api", "base_url": model_server.url}}
    async with Night(tmp_path, {"a": "x", "b": "y"}, limits=limits, backends=backends) as rig:
        names = [f"task-{number}" for number in range(tasks)]
        readers, writers = names[::4], [name for name in names if name not in names[::4]]
        items = tuple(requests.BatchItem(id=name, prompt=name) for name in readers)
        await rig.request(requests.Qualify(routes=("a", "b")))
        batch = requests.StartBatch(cwd=str(rig.project), tasks=items, on_limit="wait")
        await rig.request(batch)
        for number, name in enumerate(writers):
            (tmp_path / name).mkdir()
            work = requests.Delegate(
                prompt=name,
                scope=Scope(cwd=str(tmp_path / name), permission="full"),
                pin=RouteOverride(route="a" if number % 5 == 0 else None),
                on_limit="wait" if number % 2 else "handover",
            )
            await rig.engine.handle(work, rig.caller())

        while active := rig.journal.unfinished(Run):
            # Time jumps only while all work waits for it.
            ends = [run.limit.until for run in active if run.limit and run.limit.until > now()]
            if ends and not any(run.state == "RUNNING" and not run.limit for run in active):
                clock.skip(max(0, min(ends) - now()) / 1000)
            await asyncio.sleep(0.02)

        runs = rig.journal.select(Run, "1")
        assert Counter(run.message or run.state for run in runs) == {"COMPLETED": tasks}
        assert provider.answered == dict.fromkeys(names, 1)
        calls = rig.journal.column("SELECT count(*) FROM pieces WHERE kind = 'tool' GROUP BY run")
        assert calls == [1] * len(writers)
        assert [(tmp_path / name / "done").read_text() for name in writers] == writers
        assert not too_early
        assert all(1 <= provider.seen[f"quota of {model}"] <= AT_ONCE for model in "ab")
        verify_journal(rig.journal)
        moves = Counter(
            type(move).__name__ for run in runs for move in (*run.failovers, *run.handovers)
        )
        assert moves.total() <= 3 * tasks
        print(provider.seen, moves, f"{clock.skipped / 3.6e12:.1f} hours")

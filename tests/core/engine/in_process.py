"""The real engine in the test's own event loop, with a stand-in backend that the test steers."""

import asyncio
import re
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import tomlkit

from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.dependencies import EngineDependencies
from routedeck.core.engine.engine import Engine
from routedeck.core.model import requests
from routedeck.core.model.backend import (
    ApprovalRequest,
    SessionSpec,
    TextDelta,
    ToolCalled,
    UsageReport,
)
from routedeck.core.model.records.decisions import Approval
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run, Scope
from routedeck.core.model.usage import Usage
from routedeck.tui.services.harness_answer import read_answer


@dataclass
class Asked:
    """A turn that has reached the backend, and waits for the test to end it."""

    run: Run
    spec: SessionSpec
    prompt: str
    emit: object
    host: object
    ending: asyncio.Future = field(default_factory=asyncio.Future)
    acted: bool = False
    said: str = ""
    served_by: list[str] = field(default_factory=list)

    def say(self, text, *, tool=False, served_by=None):
        if served_by:
            self.served_by.append(served_by)
            self.emit(UsageReport(Usage(10, 10), served_by))
        if tool:
            self.emit(ToolCalled("write", "a.txt"))
        self.emit(TextDelta(text))
        self.acted, self.said = self.acted or tool or bool(text), self.said + text
        return self

    def end(self, how="completed"):
        """A stop, a failure or its code."""
        if isinstance(how, Problem):
            self.ending.set_exception(how)
        elif how.isupper():
            self.ending.set_exception(Problem(how, "The stand-in failed."))
        else:
            self.ending.set_result(how)


class _Session:
    id, alive = None, True

    def __init__(self, rig, spec, host):
        self._rig, self._spec, self._host = rig, spec, host

    async def turn(self, prompt, emit):
        rig, spec = self._rig, self._spec
        if self._host.run_id is None:
            rig.probed.append(spec.model)
            if code := rig.probes_fail.get(spec.model):
                raise code if isinstance(code, Problem) else Problem(code, "The stand-in failed.")
            emit(UsageReport(Usage(1, 1, cost_usd=rig.probe_costs.get(spec.model))))
            emit(
                TextDelta(
                    spec.echo.call(re.search(r"[0-9a-f]{32}", prompt)[0]) if spec.echo else "?"
                )
            )
            return "completed"
        asked = Asked(rig.run(self._host.run_id), spec, prompt, emit, self._host)
        rig.asked.append(asked)
        rig.on_asked(asked)
        return await asked.ending

    async def close(self):
        self.alive = False


class _SameThread(ThreadPoolExecutor):
    """So that the order of events depends on the test alone."""

    def submit(self, function, /, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class Rig:
    """Each route is named like its model. `providers` says who makes it, in order of priority."""

    def __init__(self, folder, providers, **config):
        self.home, self.project = Home(folder / "home"), folder / "project"
        self.home.create()
        self.project.mkdir()
        self.asked, self.probed, self.probes_fail, self.probe_costs = [], [], {}, {}
        self.on_asked = lambda asked: None
        self.config = {
            "backends": {"api": {"type": "api", "base_url": "http://127.0.0.1"}},
            "routes": {
                name: {"backend": "api", "model": name, **({"provider": maker} if maker else {})}
                for name, maker in providers.items()
            },
            "pools": {"balanced": [*providers], "advanced": [*providers]},
        }
        self.configure(**config)
        # With no git on it, no folder is a repository.
        self.env = {"PATH": str(folder)}

    async def __aenter__(self):
        asyncio.get_running_loop().set_default_executor(_SameThread())
        self.engine = Engine(self.home, EngineDependencies({}, lambda settings: self, read_answer))
        self.engine.recover()
        self.journal = self.engine.journal
        return self

    async def __aexit__(self, *failure):
        await self.engine.shutdown()
        self.journal.close()

    async def restart(self):
        await self.__aexit__()
        await self.__aenter__()

    async def open(self, spec, host):
        return _Session(self, spec, host)

    def configure(self, **tables):
        self.config |= tables
        self.home.config.write_text(tomlkit.dumps(self.config))

    def caller(self, child=None, **traits):
        if child:
            run = self.run(child)
            traits |= {"is_child": True, "run": run, "ceiling": run.scope.permission}
        catalog = partial(RouteCatalog, self.home, self.env, {})
        return Caller(env=self.env, catalog=catalog, notify=lambda notice: None, **traits)

    async def request(self, request, **traits):
        result = await self.engine.handle(request, self.caller(**traits))
        await self.settle()
        return result

    async def delegate(self, name, permission="readonly", *, child=None, **options):
        scope = Scope(cwd=str(self.project), permission=permission)
        request = requests.Delegate(id=name, prompt=f"Do {name}.", scope=scope, **options)
        return await self.request(request, child=child)

    async def answer(self, text="Done.", how="completed", **more):
        """Ends the oldest turn that waits."""
        asked = self.waiting[0]
        asked.say(text, **more).end(how)
        await self.settle()
        return asked

    async def propose(self, text="true"):
        """The oldest turn that waits asks to run a command. Gives the task of its question."""
        command = ApprovalRequest(kind="command", tool="shell", detail=text)
        asking = asyncio.create_task(self.waiting[0].host.approve(command))
        await self.settle()
        return asking

    async def allow(self, **terms):
        (approval,) = self.journal.unfinished(Approval)
        await self.request(requests.Answer(id=approval.id, allow=True, **terms))

    async def settle(self, steps=60):
        for _ in range(steps):
            await asyncio.sleep(0)

    @property
    def waiting(self):
        return [asked for asked in self.asked if not asked.ending.done()]

    def run(self, name):
        return self.journal.get(Run, name)

    def review(self, name):
        return self.journal.get(Review, name)

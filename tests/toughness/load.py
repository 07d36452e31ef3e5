"""Clients that keep an engine busy with every kind of work, and the account of it afterwards.

Each prompt holds a mark of its own, so the model server and the stand-in agent can count how
often they were told the same.
"""

import contextlib
import itertools
import json
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.model import requests
from routedeck.core.model.records.runs import RouteOverride, Run, Scope
from tests.core.plans.specs import plan, stage
from tests.kit.git import git
from tests.kit.model_server import Reply
from tests.kit.sandbox import eventually, verdict

_CLIENTS = 5
_CHANGES_NOT_RECORDED = "SELECT run FROM pieces WHERE text LIKE 'Its changes were not recorded%'"
# Only where it makes the prompt that piece of work: later briefs quote earlier ones.
_MARK = re.compile(
    r"\A(?:Carry out one stage.*: )?(task-\d+)"
    r"|\AReview the work below\..*\s+(judge-\d+)"
    r"|\ARevise the work[\s\S]*?(finding-\d+)"
)


def processes_of(sandbox):
    """Whatever was started with this sandbox's environment, and still runs."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get("HOME") == str(sandbox.user):
                found.append(process)
    return found


def engines_of(sandbox):
    found = []
    for process in processes_of(sandbox):
        with contextlib.suppress(psutil.Error):
            if "routedeck.tui.engine_main" in process.cmdline():
                found.append(process)
    return found


class Load:
    def __init__(self, sandbox, server, seed):
        self.acknowledged = Counter()
        """How many requests of each kind the engine said that it had taken."""
        self.problems = Counter()
        self._sandbox, self._server, self._seed = sandbox, server, seed
        self._numbers = itertools.count()
        self._ids, self._marks, self._answers = set(), set(), {}
        self._log = sandbox.folder / "agent.log"
        self._log.touch()
        sandbox.add_api("author", server, "north")
        sandbox.add_api("judge", server, "south")
        sandbox.add_stand_in("agent", "west", f"--log={self._log}", pools=())
        sandbox.limit(max_concurrent=4, idle_seconds=2)
        server.script = self._script
        git(sandbox, "init", "-q")
        sandbox.run("qualify", "author", "judge", "agent")

    @contextlib.contextmanager
    def running(self):
        stop = threading.Event()
        with ThreadPoolExecutor(_CLIENTS) as pool:
            clients = [pool.submit(self._keep_asking, one, stop) for one in range(_CLIENTS)]
            try:
                yield
            finally:
                stop.set()
        for client in clients:
            client.result()

    def until_heard(self, more):
        enough = len(self._prompts_heard()) + more
        eventually(lambda: len(self._prompts_heard()) >= enough, 120)

    def check(self):
        """Returns the figures of the account, once all of it adds up."""
        sandbox, journal = self._sandbox, self._sandbox.context().views.local.journal
        # Until an engine has started, what the last one left queued does not wait for a resume.
        self._ask(requests.Status())
        for run in journal.select(Run, "1"):
            if run.state == "PLANNED" and not (run.workflow or run.review):
                self._ask(requests.Resume(id=run.id))
        under_way = "SELECT id FROM records WHERE open AND kind IN ('run', 'review', 'workflow')"
        while names := journal.column(under_way):
            self._ask(requests.Wait(id=names[0]))
        sandbox.run("engine", "stop")
        eventually(lambda: not processes_of(sandbox))
        assert sandbox.json("verify")["unsealed"] == []

        assert self._ids <= set(journal.column("SELECT id FROM records"))
        runs = journal.select(Run, "1")
        for run in runs:
            assert self._answers.get(run.id, "") in _said(journal, run)
        heard = Counter(_marks_in(self._prompts_heard()))
        assert [mark for mark, times in heard.items() if times > 1] == []
        written = Counter((sandbox.project / "written").read_text().split())
        assert set(written.values()) == {1}

        begun = set(_marks_in(journal.column("SELECT text FROM pieces WHERE kind = 'prompt'")))
        notes = journal.column("SELECT text FROM pieces WHERE text LIKE 'Not sent: task-%'")
        set_aside = set(_marks_in(note.removeprefix("Not sent: ") for note in notes))
        assert heard.keys() <= begun, "something was sent, and is not on record"
        assert self._marks <= begun | set_aside, "something was acknowledged, and is not on record"
        assert not set_aside & heard.keys()
        for run in runs:
            if run.state == "COMPLETED" and run.turns == 1:
                assert set(_marks_in([run.prompt])) <= heard.keys()
        return {
            "acknowledged": dict(self.acknowledged),
            "heard": len(heard),
            "written": len(written),
            "diffs_delayed": len(delayed := journal.column(_CHANGES_NOT_RECORDED)),
            "diffs_lost": sum(run.id in delayed and run.diff is None for run in runs),
            "runs": dict(Counter(run.reason or run.state for run in runs)),
            "problems": dict(self.problems),
        }

    def _prompts_heard(self):
        lines = self._log.read_text().split("\n")[:-1]
        prompts = (json.loads(line)["params"] for line in lines if '"session/prompt"' in line)
        told = [one["prompt"][-1]["text"] for one in prompts]
        return told + [conversation.prompt for conversation in self._server.requests]

    def _script(self, conversation):
        number = next(self._numbers)
        time.sleep(number % 5 / 50)
        if conversation.prompt.startswith("Review the work below again"):
            return verdict("verified")
        if conversation.prompt.startswith("Review the work"):
            return verdict(
                "partial", findings=[{"severity": "major", "detail": f"finding-{number}"}]
            )
        return Reply([f"answer {number} ", "in two pieces"])

    def _keep_asking(self, number, stop):
        kinds = [self._delegate, self._follow_up, self._review, self._plan, self._write]
        lots = random.Random(f"{self._seed}/{number}")
        work = kinds[number]
        while not stop.is_set():
            try:
                work()
            except Problem as problem:
                self.problems[problem.reason] += 1
                time.sleep(0.05 * (not isinstance(problem, Refusal)))
            else:
                work = lots.choice(kinds)

    def _ask(self, request, mark=None):
        accepted = self._sandbox.context().client.request(request)
        if "id" in accepted:
            self.acknowledged[type(request).__name__] += 1
            self._ids.add(accepted["id"])
            self._marks.update(filter(None, [mark]))
        return accepted.get("id")

    def _mark(self, kind="task"):
        return f"{kind}-{next(self._numbers)}"

    def _start(self, route, steps="", permission="readonly"):
        mark, scope = self._mark(), Scope(cwd=str(self._sandbox.project), permission=permission)
        prompt = f"{mark} {steps.format(mark=mark)}"
        return self._ask(
            requests.Delegate(prompt=prompt, scope=scope, pin=RouteOverride(route=route)), mark
        )

    def _finish(self, name):
        self._ask(requests.Wait(id=name))
        journal = self._sandbox.context().views.local.journal
        with contextlib.closing(journal.database):
            if (run := journal.get(Run, name)) and run.state == "COMPLETED":
                self._answers[name] = run.output
        return name

    def _delegate(self):
        return self._finish(self._start("author"))

    def _follow_up(self):
        name = self._start("agent" if next(self._numbers) % 2 else "author", "DO:stream 5 0.02")
        for mark in (self._mark(), self._mark()):
            self._ask(requests.Send(id=name, prompt=f"{mark} DO:stream 5 0.02"), mark)
        self._finish(name)

    def _review(self):
        terms = {
            "pin": RouteOverride(route="judge"),
            "to_reviewer": self._mark("judge"),
            "cycles": 2,
        }
        self._finish(self._ask(requests.StartReview(subject=self._delegate(), **terms)))

    def _plan(self):
        first, left, right = (self._mark() for _ in range(3))
        spec = plan(stage(first), stage(left, first), stage(right, first))
        name = self._ask(requests.CreatePlan(spec=spec))
        # Run again after a break, it must keep the stages that have had their turn.
        with contextlib.suppress(Problem):
            self._finish(self._ask(requests.RunPlan(id=name, cwd=str(self._sandbox.project))))
        self._finish(self._ask(requests.RunPlan(id=name, cwd=str(self._sandbox.project))))

    def _write(self):
        stray = "DO:run setsid sleep 600 > /dev/null 2>&1 &"
        steps = f"DO:run echo {{mark}} >> written {stray} DO:stream 3 0.02"
        self._finish(self._start("agent", steps, "full"))


def _marks_in(prompts):
    return (found[found.lastindex] for found in map(_MARK.search, prompts) if found)


def _said(journal, run):
    return "".join(piece.text for _, piece in journal.pieces(run.id) if piece.kind == "text")

"""Races, landings and waits for a quota on another host, while its engine and its link are cut."""

import contextlib
import itertools
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.config.settings import HostSettings
from routedeck.core.model import requests
from routedeck.core.model.records.decisions import LandTerms
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.runs import RouteOverride, Run, Scope
from routedeck.tui.services.hosts import open_host
from tests.kit.git import git
from tests.kit.hosts import Hosts
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import eventually
from tests.toughness.load import engines_of, processes_of
from tests.toughness.test_kills import kill

BREAKS = 40


class Work:
    def __init__(self, host, far):
        self.host, self.far = host, far
        self.numbers, self.stop = itertools.count(), threading.Event()
        self.acknowledged = set()
        self.begun, self.limited, self.problems = Counter(), set(), Counter()

    def reply(self, conversation):
        mark = re.search(r"task-\d+", conversation.said("user")[0])[0]
        if conversation.model == "metered" and mark not in self.limited:
            self.limited.add(mark)
            return Reply(status=429, headers={"Retry-After": "3"})
        if conversation.results:
            return "Done."
        self.begun[mark, conversation.model] += 1
        if "write" not in conversation.tools:
            return "Done."
        return Reply(calls=[Call("write", {"path": mark, "content": conversation.model})])

    def keep_doing(self, work):
        while not self.stop.is_set():
            try:
                work(f"task-{next(self.numbers)}")
            except Problem as problem:
                self.problems[problem.reason] += 1
                time.sleep(0.1)

    def race_and_land(self, mark):
        scope, routes = Scope(cwd=str(self.far.project), permission="edit"), ("one", "two")
        self._finish(
            requests.Delegate(prompt=mark, scope=scope, race=requests.RaceTerms(routes=routes))
        )
        (race,) = (race for race in self._all(Race) if self._prompt(race.attempts[0]) == mark)
        self.host.request(requests.Land(terms=LandTerms(ids=race.attempts[:1])))

    def wait_for_quota(self, mark):
        scope, pin = Scope(cwd=str(self.far.project)), RouteOverride(route="metered")
        self._finish(requests.Delegate(prompt=mark, scope=scope, pin=pin, on_limit="wait"))

    def _finish(self, request):
        self.acknowledged.add(name := self.host.request(request)["id"])
        self.host.request(requests.Wait(id=name))

    def _prompt(self, name):
        return next(run.prompt for run in self._all(Run) if run.id == name)

    def _all(self, kind):
        journal = self.far.context().views.local.journal
        with contextlib.closing(journal.database):
            return journal.select(kind, "1")


@pytest.mark.long
@pytest.mark.unforked
@pytest.mark.timeout(3600)
def test_nothing_is_lost_or_done_twice(sandbox, model_server, seed):
    lots = random.Random(seed)
    with Hosts(sandbox) as hosts:
        far = hosts.add("build")
        for name in ("one", "two", "metered"):
            far.add_api(name, model_server, name)
        far.limit(retry_seconds=1)  # A longer pause is a used-up quota.
        (far.user / ".gitconfig").write_text("[user]\nname = a\nemail = a@b\n")
        git(far, "init", "-q")
        git(far, "commit", "--allow-empty", "-qm", "Start")
        host = open_host(sandbox.context(), "build", HostSettings(ssh="build"))
        hosts.callback(host.link.close)
        assert host.session.wait_for("connected", seconds=30)
        work = Work(host, far)
        host.request(requests.Qualify(routes=("one", "two", "metered")))
        model_server.script = work.reply

        with ThreadPoolExecutor() as pool:
            kinds = (work.race_and_land, work.race_and_land, work.wait_for_quota)
            clients = [pool.submit(work.keep_doing, kind) for kind in kinds]
            try:
                for _ in range(BREAKS):
                    enough = work.begun.total() + lots.randint(1, 6)
                    eventually(lambda enough=enough: work.begun.total() >= enough, 120)
                    time.sleep(lots.uniform(0, 1.5))
                    if lots.random() < 0.6:
                        kill(engines_of(far))
                    else:
                        with contextlib.suppress(psutil.NoSuchProcess):
                            hosts.cut("build")
                        hosts.serve("build", far)
                        host.link.retry_now()
            finally:
                work.stop.set()
        for client in clients:
            client.result()

        journal = far.context().views.local.journal
        host.request(requests.Status())
        eventually(lambda: not journal.unfinished(Run), 120)
        host.link.close()
        far.run("engine", "stop")
        eventually(lambda: not processes_of(far))
        assert far.json("verify")["unsealed"] == []
        runs = journal.select(Run, "1")
        assert work.acknowledged <= set(journal.column("SELECT id FROM records"))
        assert set(Counter((run.prompt, run.route.id) for run in runs).values()) == {1}
        assert set(work.begun.values()) == {1}

        git(far, "fsck", "--strict")
        assert git(far, "status", "--porcelain") == ""
        landed = {run.commit: run.prompt for run in runs if run.fate == "landed"}
        assert set(git(far, "rev-list", "--min-parents=1", "HEAD").split()) == set(landed)
        assert sorted(git(far, "ls-files").split()) == sorted(landed.values())
        waited = [run for run in runs if run.route.id == "metered" and run.state == "COMPLETED"]
        endings = Counter(run.reason or run.state for run in runs)
        print(f"{len(landed)} landed, {len(waited)} waited", endings, work.problems)
        assert landed and waited and "INTERNAL_ERROR" not in endings | work.problems

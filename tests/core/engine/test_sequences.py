"""What holds after any sequence of requests, answers, faults and restarts."""

import asyncio
import contextlib
import itertools
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem
from routedeck.core.model import requests
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.routes import Evidence
from routedeck.core.model.records.runs import RouteOverride, Run, Scope
from routedeck.core.rules.prompts import CONTINUE_PROMPT
from tests.core.engine.in_process import Rig
from tests.kit.sandbox import verdict

CAP = 3
PROVIDERS = {"a": "claude", "b": "openai", "c": "anthropic", "d": None}
MAKERS = {"a": 1, "b": 2, "c": 1, "d": None, "claude-x": 1, "gpt-x": 2}
PROSE = ["Verified. It is all fine.", "verdict: verified", ""]
VERDICTS = {verdict(one): one for one in ("verified", "partial", "failed")}
FAULTS = ["RATE_LIMITED", "BACKEND_ERROR", "AGENT_EXITED", "token-limit"]

which = st.integers(0, 5)
routes = st.sampled_from(list(PROVIDERS))
served = st.sampled_from([None, None, "claude-x", "gpt-x"])
delegating = st.tuples(
    st.just("delegate"),
    st.sampled_from(["readonly", "full"]),
    st.sampled_from(["", "x", "y"]),
    st.none() | routes,
    st.booleans(),
)
texts = st.sampled_from([*PROSE, *VERDICTS])
steps = st.one_of(
    delegating,
    st.tuples(st.just("complete"), which, texts, served),
    st.tuples(st.just("complete"), which, st.just(verdict("partial")), served),
    st.tuples(st.just("complete"), which, st.just(verdict("verified")), served),
    st.tuples(st.just("fail"), which, st.sampled_from(FAULTS), texts, st.booleans()),
    st.tuples(st.just("fail"), which, st.just("RATE_LIMITED"), st.just(""), st.just(False)),
    st.tuples(st.sampled_from(["send", "fork", "review", "resume", "cancel"]), which),
    st.tuples(st.just("overturn"), routes) | st.just(("restart",)),
)
# Few turns of the loop between two steps make them race.
pauses = st.sampled_from([60, 60, 60, 0, 1, 3, 8])


class Story:
    def __init__(self, rig):
        self.rig, self.faults, self.requests = rig, [], []
        self._numbers = itertools.count()
        rig.on_asked = lambda asked: self.faults.extend(self._faults_at_dispatch(asked))

    async def delegate(self, permission, folder, route, reviewed):
        (self.rig.project / folder).mkdir(exist_ok=True)
        request = requests.Delegate(
            prompt=self._prompt(),
            scope=Scope(cwd=str(self.rig.project / folder), permission=permission),
            pin=RouteOverride(route=route),
            failover=True,
            review=requests.ReviewTerms() if reviewed else None,
        )
        self._send(request)

    async def complete(self, at, text, served_by):
        for asked in _pick(self.rig.waiting, at):
            asked.say(text, served_by=served_by).end()

    async def fail(self, at, how, text, tool):
        for asked in _pick(self.rig.waiting, at):
            asked.say(text, tool=tool).end(how)

    async def send(self, at):
        self._about(at, lambda run: requests.Send(id=run, prompt=self._prompt()))

    async def fork(self, at):
        self._about(at, lambda run: requests.Fork(source=run, prompt=self._prompt()))

    async def review(self, at):
        self._about(at, lambda run: requests.StartReview(subject=run))

    async def resume(self, at):
        self._about(at, lambda run: requests.Resume(id=run))

    async def cancel(self, at):
        for record in _pick(self._all(Run) + self._all(Review), at):
            self._send(requests.Cancel(id=record.id))

    async def overturn(self, route):
        self.rig.probes_fail[route] = "AUTH_FAILED"
        self._send(requests.Qualify(routes=(route,)))

    async def restart(self):
        await asyncio.gather(*self.requests)
        await self.rig.restart()

    async def finish(self):
        await self.rig.settle()
        while self.rig.waiting:
            await self.rig.answer(verdict("verified"))
        await asyncio.gather(*self.requests)

    def _all(self, kind):
        return self.rig.journal.select(kind, "1 ORDER BY rowid")

    def _prompt(self):
        return f"Task {next(self._numbers)}."

    def _about(self, at, request):
        for run in _pick(self._all(Run), at):
            self._send(request(run.id))

    def _send(self, request):
        async def send():
            with contextlib.suppress(Problem):
                await self.rig.engine.handle(request, self.rig.caller())

        self.requests.append(asyncio.create_task(send()))

    def _faults_at_dispatch(self, asked):
        run, journal = asked.run, self.rig.journal
        evidence = journal.get(Evidence, run.evidence_id)
        if run.state != "RUNNING" or asked.spec.model != run.route.model:
            yield f"{run.id} was sent before it was on record"
        if (evidence.route, evidence.probes["tools"]) != (asked.spec.model, True):
            yield f"{run.id} runs on evidence that is not its route's pass"
        if not evidence.issued_at <= now() < evidence.expires_at:
            yield f"{run.id} runs on lapsed evidence"
        if len(self.rig.waiting) > CAP:
            yield "the cap was passed"
        folders = [one.spec.cwd for one in self.rig.waiting if one.spec.permission != "readonly"]
        if any(one.is_relative_to(other) for one, other in itertools.permutations(folders, 2)):
            yield "two writers share a folder"

    def check_the_record(self):
        assert not self.faults
        assert not self.rig.engine.working
        runs = {run.id: run for run in self._all(Run)}
        for record in (*runs.values(), *self._all(Review)):
            assert not record.active
            assert "Unexpected" not in (record.message or "")
        self._check_nothing_is_repeated()
        for review in self._all(Review):
            for cycle in review.cycles:
                turns = [one for one in self.rig.asked if one.run.id == cycle.review]
                if cycle.independent and turns and cycle.decision:
                    authors = self._makers_behind(runs[runs[cycle.review].subject], runs)
                    assert None not in authors | _makers_of(turns)
                    assert authors.isdisjoint(_makers_of(turns))
                if cycle.decision in ("VERIFIED", "REVISING", "UNCONVERGED"):
                    declared = VERDICTS[turns[-1].said]
                    assert (declared == "verified") == (cycle.decision == "VERIFIED")
                    assert turns[-1].ending.result() == "completed"
            assert review.stop != "VERIFIED" or review.cycles[-1].decision == "VERIFIED"

    def _check_nothing_is_repeated(self):
        sent = Counter()
        for asked in reversed(self.rig.asked):
            key = asked.run.thread_id, asked.run.review and asked.run.id, asked.prompt
            if asked.prompt == CONTINUE_PROMPT:
                assert asked.spec.permission == "readonly"
            elif sent[key]:
                assert asked.spec.permission == "readonly"
                assert not asked.acted
            sent[key] += 1

    def _makers_behind(self, run, runs):
        """From what the backend saw, and not from the record."""
        turns = [one for one in self.rig.asked if one.run.id == run.id and one.acted]
        reviewed = [one for one in self.rig.asked if one.run.subject == run.id]
        before = self.rig.asked.index(reviewed[0]) if reviewed else 0
        makers = _makers_of(one for one in turns if self.rig.asked.index(one) < before)
        origin = run.continues or run.forked_from
        return makers | (self._makers_behind(runs[origin], runs) if origin else set())


def _makers_of(turns):
    return {MAKERS[name] for one in turns for name in (one.spec.model, *one.served_by)}


def _pick(items, at):
    return [items[at % len(items)]] if items else []


@settings(max_examples=max(40, settings().max_examples // 10))
@given(
    st.lists(delegating, min_size=1, max_size=4), st.lists(st.tuples(steps, pauses), min_size=12)
)
def test_the_rules_hold_whatever_happens(opening, script):
    async def play(folder):
        async with Rig(folder, PROVIDERS, limits={"max_concurrent": CAP}) as rig:
            story = Story(rig)
            for (name, *arguments), pause in [*((step, 60) for step in opening), *script]:
                await getattr(story, name)(*arguments)
                await rig.settle(pause)
            await story.finish()
            story.check_the_record()

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(play(Path(folder)))

"""Whichever commit fails, the journal stays sound and nothing reads as working for ever."""

import asyncio
import contextlib
import itertools
import sqlite3

import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.journal.verify import verify_journal
from routedeck.core.model import requests
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from tests.core.engine.in_process import Rig
from tests.core.plans.specs import plan, stage
from tests.kit.sandbox import verdict
from tests.toughness.forms import only_long


async def follow_ups(rig):
    rig.configure(limits={"idle_seconds": 0.001})
    await rig.delegate("job")
    await rig.request(requests.Send(id="job", prompt="More."))
    await answer_all(rig)
    await asyncio.sleep(0.002)  # for its session to end
    await rig.request(requests.Send(id="job", prompt="Again."))


async def review(rig):
    await rig.delegate("job", review=requests.ReviewTerms(cycles=2))


async def batch(rig):
    tasks = tuple(requests.BatchItem(id=name, prompt=f"Do {name}.") for name in "ab")
    await rig.request(requests.StartBatch(cwd=str(rig.project), tasks=tasks))


async def reviewed_plan(rig):
    spec = plan(stage("a", review=True), stage("b", "a"), budget={"maxRounds": 1})
    await rig.request(requests.CreatePlan(id="plan", spec=spec))
    await rig.request(requests.RunPlan(id="plan", cwd=str(rig.project)))


async def answer_all(rig):
    while rig.waiting:
        asked = rig.waiting[0]
        declared = "verified" if asked.run.workflow or asked.run.continues else "failed"
        findings = [{"severity": "major", "detail": "Wrong."}] * (declared == "failed")
        # A backend meets the fault too, if it is the record of its usage that fails.
        with contextlib.suppress(sqlite3.Error):
            said = verdict(declared, findings=findings) if asked.run.kind == "review" else "Done."
            asked.say(said, served_by=asked.spec.model)
        asked.end()
        await rig.settle()


class FailingRig(Rig):
    """Refuses the commits whose numbers are in `failing`."""

    commits = 0

    def fail(self, failing):
        def authorize(action, statement, *_):
            if (action, statement) != (sqlite3.SQLITE_TRANSACTION, "COMMIT"):
                return sqlite3.SQLITE_OK
            self.commits += 1
            return sqlite3.SQLITE_DENY if self.commits in failing else sqlite3.SQLITE_OK

        self.journal.database.set_authorizer(authorize)


@pytest.mark.parametrize("lasting", [1, *only_long(1000)])
@pytest.mark.parametrize("work", [review, batch, *only_long(follow_ups, reviewed_plan)])
async def test_each_commit_in_turn(tmp_path, caplog, work, lasting):
    for first in itertools.count(1):
        async with FailingRig(tmp_path / str(first), {"a": "north", "b": "south"}) as rig:
            rig.fail(range(first, first + lasting))
            with contextlib.suppress(Problem, sqlite3.Error):
                await work(rig)
            await rig.settle()
            await answer_all(rig)
            rig.fail(())
            rig.engine.tick()
            assert not rig.engine.working, first
            for kind in (Run, Review, Batch, Workflow):
                assert rig.journal.unfinished(kind) == [], first
            assert verify_journal(rig.journal).unsealed == []
            runs = rig.journal.select(Run, "1")
            assert len(rig.asked) <= sum(run.turns for run in runs)
            assert {run.reason for run in runs} <= {None, "JOURNAL_UNAVAILABLE", "CANCELLED"}, first
        assert not caplog.records, first
        if rig.commits < first:
            assert first > 10 and {run.state for run in runs} == {"COMPLETED"}
            return

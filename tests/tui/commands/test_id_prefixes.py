"""The start of an id stands for it, and an unknown id has one exit status."""

import json
from typing import get_args

import msgspec
import pytest

from routedeck.core.base.errors import BadInput
from routedeck.core.engine.access.named_ids import _NAMES_OLD_WORK_BY_ID
from routedeck.core.journal.ids import full_id
from routedeck.core.model import requests
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.tasks import Task
from tests.core.engine.shop import Shop
from tests.kit.command_lines import invoke
from tests.kit.harness_files import Log
from tests.kit.journals import Scribe


@pytest.fixture
def journal(sandbox):
    with Scribe(sandbox.home) as scribe:
        route = scribe.route("atlas")
        by = route, scribe.evidence(route)
        for name in ("fix", "fix-2", "job-10", "run-3f2a91", "run-3e0000", "rounding"):
            scribe.run(name, *by)
        scribe.run("rounds-of-layoffs", *by, task=Task(data_class="restricted"))
        about = {"subject": "fix", "final_subject": "fix", "created_at": 1, "max_cycles": 1}
        scribe.journal.add("reviewed", Review(id="rev-77aa01", stop="CANCELLED", **about))
        scribe.run("rev-77aa01-review-1", *by, kind="review", review="rev-77aa01", subject="fix")
        yield scribe.journal


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("fix", "fix"),
        ("fix-", "fix-2"),
        ("run-3f", "run-3f2a91"),
        ("run-3f2a9", "run-3f2a91"),
        ("job", "job-10"),
        ("job-1", "job-1"),
        ("rev", "rev-77aa01"),
        ("rev-77aa01-", "rev-77aa01-review-1"),
        ("rev-7.2", "rev-77aa01.2"),
        ("%", "%"),
        ("", ""),
    ],
)
def test_what_a_start_stands_for(journal, typed, meant):
    assert full_id(journal, typed) == meant


def test_commands_take_a_start_and_refuse_an_ambiguous_one(sandbox, journal, monkeypatch):
    monkeypatch.setattr("os.environ", sandbox.env)
    Log(sandbox.user / ".dsh", "jo")
    Log(sandbox.user / ".dsh", "session-5f0c")

    def answer(*words, status=0):
        done = invoke(*words, "--json")
        assert done.exit_code == status, done.output
        return json.loads(done.stdout)

    assert answer("show", "run-3f")["id"] == "run-3f2a91"
    assert answer("show", "session-5")["id"] == "session-5f0c"
    refused = answer("discard", "job", "run-3", status=2)
    assert refused["candidates"] == ["run-3e0000", "run-3f2a91"]
    assert "run-3e0000, run-3f2a91" in refused["message"]
    # The harness's whole id is not the start of one of ours.
    assert answer("discard", "jo", status=3)["reason"] == "VIEW_ONLY"


def test_a_destructive_command_prints_the_whole_id_and_unknown_ids_exit_alike(sandbox):
    sandbox.add_stand_in("one", "north")
    sandbox.run("ask", "Hi.", "--id", "greeting")
    assert "greeting: " in sandbox.run("cancel", "gr").out
    assert "Forgot greeting." in sandbox.run("forget", "gr", "--yes").out
    lines = "show,logs,export,wait,cancel,diff,undo,apply,discard,land,land greeting,reconcile"
    lines += ",resume,review,fix,forget,approve,deny,revoke,explain --reviews,trial --resume"
    lines = [f"{line} nobody" for line in (*lines.split(","), "plan run", "plan edit")]
    lines += ["send nobody Go", "fork nobody Go", "answer nobody So", "dismiss nobody.1 --reason X"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.environ", sandbox.env)
        statuses = {line: invoke(*line.split()) for line in lines}
    assert {line: done.output for line, done in statuses.items() if done.exit_code != 2} == {}
    assert all("nobody" in done.output for done in statuses.values())


async def test_the_engine_completes_old_ids_and_never_a_new_one(tmp_path):
    async with Shop(tmp_path) as shop:
        await shop.delegate("rounding")
        await shop.answer()
        await shop.request(requests.Wait(id="r", timeout=20))
        forked = await shop.request(requests.Fork(source="round", id="round", prompt="Go."))
        assert forked["id"] == "round"
        assert shop.journal.get(Run, "round").forked_from == "rounding"
        with pytest.raises(BadInput, match="round, rounding"):
            await shop.request(requests.Cancel(id="r"))


def test_no_request_that_needs_an_id_is_left_out():
    def needs_one(kind):
        return any(one.name == "id" and one.required for one in msgspec.structs.fields(kind))

    needing = set(filter(needs_one, get_args(requests.AnyRequest)))
    assert needing ^ set(_NAMES_OLD_WORK_BY_ID) == {requests.Revoke, requests.Forget}

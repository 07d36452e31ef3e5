"""Which model saw what, and how each route's work has gone."""

import json
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from routedeck.core.base.clock import HOUR_MS
from routedeck.core.model import requests
from routedeck.core.model.records.reviews import Cycle, Review
from routedeck.core.model.records.runs import Failover, Scope
from routedeck.core.model.tasks import Task
from routedeck.core.model.usage import Usage
from tests.core.journal.asking import done, job
from tests.kit.command_lines import invoke
from tests.kit.harness_files import TERRA, Journal, Log
from tests.kit.journals import Scribe
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import verdict

NOON = int(datetime(2026, 3, 10, 12, tzinfo=UTC).timestamp() * 1000)


@pytest.fixture
def listed(sandbox, monkeypatch):
    """In this process, since there are many questions."""

    def ids(*options):
        monkeypatch.setattr("os.environ", sandbox.env)
        answer = invoke("runs", "--json", *options)
        assert answer.exit_code == 0, answer.output
        return {run["id"] for run in json.loads(answer.stdout)}

    return ids


def test_filters_on_both_sources(sandbox, listed):
    with Scribe(sandbox.home, at=NOON) as scribe:
        atlas, birch = (scribe.route(name, model=f"{name}-1") for name in ("atlas", "birch"))
        on_atlas, on_birch = ((route, scribe.evidence(route)) for route in (atlas, birch))
        old = {"ago": 50 * HOUR_MS, "task": Task(data_class="confidential")}
        scribe.run("old", *on_atlas, said=[("tool", "read src/cart.py")], **old)
        scribe.run("fork", *on_birch, forked_from="old", under="old", ago=40 * HOUR_MS)
        moved = Failover(route="atlas", evidence_id=on_atlas[1].id, code="", reason="", to="birch")
        near = ["read src/cart.pyc", "read other/src/cart.py", "read cart.py"]
        scribe.run("moved", *on_birch, failovers=(moved,), said=[("tool", one) for one in near])
        shell = [("tool", "bash wc -l './cart.py' && ls")]
        scribe.run("deep", *on_birch, scope=Scope(cwd="/srv/shop/src"), said=shell)
        scribe.run("beside", *on_birch, scope=Scope(cwd="/srv/shopping"))
    dsh = sandbox.user / ".dsh"
    theirs = Journal(dsh / "portable-multi-agent-state", at=NOON - 100 * HOUR_MS)
    theirs.qualify()
    rounds = [{"number": 1, "state": "error", **TERRA}, {"number": 2, "state": "completed"}]
    other = {"provider": "north", "model": "n-1", "effort": "low"}
    theirs.assignment("draft", route=other, rounds=rounds)
    lead = Log(dsh, theirs.owner, at=NOON - 101 * HOUR_MS, cwd="/srv/shop").start()
    lead.call("read", path="/srv/shop/src/cart.py").result("").end()
    (terra,) = (row["id"] for row in sandbox.json("routes") if row["source"] == "harness")

    assert listed("--folder", "/srv/shop/") == {"old", "fork", "moved", "deep", "draft", lead.id}
    assert listed("--folder", "/srv/shop/src") == {"deep"}
    assert listed("--file", "/srv/shop/src/cart.py") == {"old", "fork", "deep", lead.id}
    assert listed("--route", "atlas") == {"old", "moved"}
    assert listed("--route", terra) == listed("--route", "n-1") == {"draft"}
    assert listed("--data-class", "confidential") == {"old"}
    assert listed("--data-class", "public", "--route", "atlas") == {"moved"}
    assert listed("--since", "2026-03-10T10:00Z") == {"moved", "deep", "beside"}
    assert listed("--until", "2026-03-08T11:00Z") == {"old", "draft", lead.id}
    assert listed("--route", "birch-1", "--filter", "shopping") == {"beside"}
    assert listed("--since", "99999d", "--filter", "harness") == {"draft", lead.id}
    one_day = sandbox.json("runs", "--since", "2026-03-08", "--until", "2026-03-08")
    assert [run["id"] for run in one_day] == ["old", "fork"]
    assert sandbox.json("runs", "--since", "soon", status=2)["reason"] == "INVALID_TIME"
    sandbox.as_monitor("runs --file /srv/shop/src/cart.py", "--metadata-only", status=3)


def test_a_reviewer_saw_the_file_whose_diff_it_got(repo, model_server, listed):
    def script(conversation):
        if conversation.model == "judge":
            return verdict("verified")
        shell = Call("shell", {"command": "echo 'total = 1' > car''t.py"})
        return "Done." if conversation.results else Reply(calls=[shell])

    model_server.script = script
    repo.add_api("author", model_server, "north")
    repo.add_api("judge", model_server, "south")
    done(repo, job(repo, "fix", "Go.", permission="full", worktree=True))
    done(repo, requests.StartReview(subject="fix", id="rev"))
    assert {run["id"] for run in repo.json("runs", "--file", "cart.py")} == {"fix", "rev-review-1"}
    assert listed("--file", repo.project / "other.py") == set()


def test_a_routes_record(sandbox):
    def review(name, subject, declared, decision):
        cycles = (Cycle(review=subject, independent=True, declared=declared, decision=decision),)
        ended = {"created_at": NOON, "max_cycles": 1, "stop": decision, "cycles": cycles}
        scribe.journal.add(
            "review.ended", Review(id=name, subject=subject, final_subject=subject, **ended)
        )

    with Scribe(sandbox.home, at=NOON) as scribe:
        atlas, _ = scribe.route("atlas"), scribe.route("unused")
        on_atlas = atlas, scribe.evidence(atlas)
        for name, took, cost in (("a", 1000, 0.25), ("b", 2000, 0.5), ("c", 9000, None)):
            ended = {"finished_at": NOON + took, "usage": Usage(9, 9, cost_usd=cost)}
            scribe.run(name, *on_atlas, ago=0, **ended)
        scribe.run("d", *on_atlas, state="FAILED", usage=Usage(9, 9, subscription=True))
        scribe.run("earlier-model", replace(atlas, identity="another"), on_atlas[1])
        review("outage", "a", None, "REVIEW_UNAVAILABLE")
        review("first", "a", "verified", "VERIFIED")
        review("strict", "b", "verified", "CHECK_FAILED")
        review("again", "b", "verified", "VERIFIED")

    used, unused = (route["record"] for route in sandbox.as_monitor("routes --json").json)
    assert used == {
        "runs": 4,
        "measured": 4,
        "reviewed": 2,
        "verified_first": 1,
        "verified_first_share": 0.5,
        "median_ms": 2000,
        "cost_usd": 0.75,
        "unpriced": 1,
    }
    assert (unused["runs"], unused["cost_usd"], unused["verified_first_share"]) == (0, None, None)
    told = "4 runs · 1 of 2 verified at first review · median 2.0 s · $0.75 · 1 of unknown cost"
    assert told in sandbox.as_monitor("show atlas").out

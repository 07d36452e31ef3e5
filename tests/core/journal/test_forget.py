"""Forgotten text leaves the disk, and the rest of the record stays whole."""

import contextlib
import random

import pytest

from routedeck.core.base.home import Home
from routedeck.core.journal.reader import connect_read_only
from routedeck.core.model import requests
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import Forget
from tests.core.journal.asking import done, files_with, job, refusal, verified
from tests.core.plans.desk import Desk
from tests.core.plans.specs import plan, stage
from tests.kit.journals import Scribe
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import batch_result, eventually, verdict

MARK = "zqmark"


def test_a_run_goes_with_its_reviews_revisions_and_forks(repo, model_server, terminal):
    def script(conversation):
        if conversation.model == "judge":
            again = len(conversation.said("user")) > 1
            findings = [{"severity": "major", "detail": MARK}] * (not again)
            return verdict("verified" if again else "failed", summary=MARK, findings=findings)
        if conversation.results or "Write" not in conversation.prompt:
            return f"{MARK}-answer" if MARK in str(conversation.messages) else "Kept answer."
        return Reply(calls=[Call("write", {"path": f"{MARK}.py", "content": MARK})])

    model_server.script = script
    repo.add_api("author", model_server, "north")
    repo.add_api("judge", model_server, "south")
    done(repo, job(repo, "other", "Kept prompt."))
    aims = {"intent": MARK, "objective": MARK, "persona": MARK, "worktree": True}
    done(repo, job(repo, "fix", f"Write {MARK}", "author", "edit", **aims))
    assert done(repo, requests.StartReview(subject="fix", id="rev")).stop == "VERIFIED"
    done(repo, requests.Fork(source="fix", prompt="And?", id="twin", permission="readonly"))
    before = repo.json("show", "fix")
    console = terminal("watch")
    console.wait_for(f"{MARK}-answer")

    assert refusal(repo, Forget(id="fix")) == "ASSIGNMENT_REFERENCED_BY_REVIEW"
    assert refusal(repo, Forget(id="rev-review-1")) == "ASSIGNMENT_REFERENCED_BY_REVIEW"
    assert refusal(repo, Forget(id="fix", force=True)) == "WORKTREE_IN_USE"
    repo.context().client.request(requests.Dispose(id="fix", how="apply"))
    result = repo.json("forget", "fix", "--force")

    steps = {"rev-review-1", "rev-revise-1", "rev-review-2"}
    assert set(result["forgotten"]) == {"fix", "rev", "twin", *steps}
    assert "the provider behind route judge" in [copy["where"] for copy in result["copies"]]
    assert files_with(repo, MARK) == []
    assert not (repo.home / "changes" / "fix").exists()
    assert (repo.project / f"{MARK}.py").read_text() == MARK
    assert verified(repo).unsealed == []
    after = repo.json("show", "fix")
    for name in ("route", "cwd", "evidence_id", "state", "usage", "permission"):
        assert after[name] == before[name]
    assert (after["forgotten"], after["prompt"], after["evidence_link"]) == (True, "", "sound")
    assert repo.json("show", "other")["output"] == "Kept answer."
    for command in ("runs", "reviews", "show fix", "show rev", "logs fix"):
        outcome = repo.run(*command.split())
        assert "forgotten" in outcome.out + outcome.err, command
    console.wait_for("Its text was forgotten.")
    console.wait_for_gone(MARK)
    assert refusal(repo, requests.Send(id="fix", prompt="More.")) == "RUN_IS_CLOSED"
    assert refusal(repo, requests.Fork(source="fix", prompt="More.")) == "NOTHING_TO_FORK"
    assert refusal(repo, requests.StartReview(subject="fix")) == "REVIEW_SUBJECT_EMPTY"


def test_children_approvals_and_questions_go_too_and_a_parent_is_named(sandbox, terminal):
    sandbox.add_stand_in("atlas", "north")
    client = sandbox.context().client
    client.request(job(sandbox, "asker", f"DO:ask {MARK} DO:exit 1 {MARK}", permission="ask"))
    (asked,) = eventually(sandbox.context().views.requests)
    assert refusal(sandbox, Forget(id="asker", force=True)) == "RUN_IS_ACTIVE"
    client.request(requests.Answer(id=asked.id, allow=True))
    sandbox.until_state("asker", "INTERRUPTED_UNKNOWN")
    assert [row.kind for row in sandbox.context().views.requests()] == ["reconcile"]

    person = terminal("forget", "asker")
    person.wait_for("Delete permanently?")
    person.press("n", "enter")
    assert (person.wait_for_exit(), sandbox.row("asker").forgotten) == (3, False)
    person = terminal("forget", "asker")
    person.wait_for("Delete permanently?")
    person.press("y", "enter")
    person.wait_for("Forgot asker.", "the store of atlas, as session")
    assert (files_with(sandbox, MARK), sandbox.context().views.requests()) == ([], [])

    spawn = "DO:run " + "; ".join(f"routedeck ask {MARK} --id {name}" for name in ("one", "two"))
    done(sandbox, job(sandbox, "lead", f"{spawn}; routedeck forget one 2>&1", permission="full"))
    assert "OPERATOR_ONLY" in sandbox.json("show", "lead")["output"]
    result = client.request(Forget(id="one"))
    assert (result["forgotten"], result["copies"][0]["id"]) == (["one"], "lead")
    assert set(client.request(Forget(id="lead"))["forgotten"]) == {"lead", "one", "two"}
    client.request(job(sandbox, "later", MARK, plan_only=True))
    client.request(Forget(id="later"))
    assert refusal(sandbox, requests.Resume(id="later")) == "NOTHING_TO_RESUME"
    assert files_with(sandbox, MARK) == []
    assert verified(sandbox)


def test_batches_reviews_and_images(repo, model_server):
    repo.add_api("one", model_server, "north")
    client = repo.context().client
    model_server.script = lambda _: batch_result(summary=MARK)
    tasks = tuple(requests.BatchItem(id=name, prompt=name) for name in "ab")
    done(repo, requests.StartBatch(id="scan", cwd=str(repo.project), tasks=tasks, brief=MARK))
    assert refusal(repo, Forget(id="scan-a")) == "ASSIGNMENT_REFERENCED_BY_BATCH"
    result = client.request(Forget(id="scan-a", force=True))
    assert (result["forgotten"], result["copies"][0]["id"]) == (["scan-a"], "scan")
    client.request(Forget(id="scan"))
    assert "forgotten" in repo.run("batches").out
    assert "forgotten" in repo.run("show", "scan").out

    (repo.project / "cart.py").write_text(MARK)
    model_server.script = lambda _: verdict("needs-clarification", clarifications=[MARK])
    terms = requests.ReviewTerms(id="of-mine", objective=MARK)
    assert (
        done(repo, requests.ReviewChanges(cwd=str(repo.project), terms=terms)).status == "waiting"
    )
    client.request(Forget(id="of-mine"))
    assert refusal(repo, requests.Clarify(id="of-mine", answer="So.")) == "UNKNOWN_REQUEST"

    (picture := repo.project / "a.png").write_text(MARK)
    model_server.script = lambda _: "A picture."
    done(repo, job(repo, "look", "What is it?", images=(str(picture),)))
    assert files_with(repo, MARK)
    done(repo, requests.StartReview(subject="look", id="second-look"))
    assert "look" not in client.request(Forget(id="second-look"))["forgotten"]
    client.request(Forget(id="look"))
    assert files_with(repo, MARK) == []
    assert verified(repo)
    assert refusal(repo, Forget(id="nobody")) == "UNKNOWN_ASSIGNMENT"
    assert refusal(repo, Forget()) == "SPECIFY_EXACTLY_ONE_TARGET"


def test_forgotten_evidence_qualifies_nothing_and_a_write_is_remembered(sandbox):
    sandbox.add_stand_in("careless", "north", "--careless")
    client = sandbox.context().client
    client.request(requests.Qualify(routes=("careless",)))
    done(sandbox, job(sandbox, "work", "Go.", permission="full"))
    assert client.request(Forget(qualifications="expired"))["forgotten"] == []
    assert sandbox.run("forget", "--qualifications", "all").out == "Forgot 1 probe result.\n"

    (route,) = sandbox.json("routes")
    assert (route["state"], route["probes"]) == ("unprobed", {"readonly": False})
    again = requests.Send(id="work", prompt="More.", probe=False)
    assert refusal(sandbox, again) == "MISSING_EXACT_QUALIFICATION"
    reading = job(sandbox, "read", "Go.", "careless")
    assert refusal(sandbox, reading) == "WROTE_WHILE_READ_ONLY"
    assert sandbox.row("work").evidence_link == "superseded"
    assert verified(sandbox)


def test_a_reader_that_holds_the_old_text_is_not_passed_over(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    done(sandbox, job(sandbox, "work", MARK))
    with contextlib.closing(connect_read_only(Home(sandbox.home).journal)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM pieces").fetchall()
        assert refusal(sandbox, Forget(id="work")) == "FORGET_INCOMPLETE"
    sandbox.context().client.request(Forget(id="work"))
    assert files_with(sandbox, MARK) == []


@pytest.mark.parametrize("seed", range(3))
def test_no_copy_stays_in_pages_that_rows_have_moved_out_of(sandbox, seed):
    chance = random.Random(seed)
    with Scribe(sandbox.home) as scribe:
        route, journal = scribe.route("atlas"), scribe.journal
        with journal.transaction():
            evidence = scribe.evidence(route)
            runs = [scribe.run(f"r{n}", route, evidence, state="RUNNING") for n in range(30)]
            for run in chance.choices(runs, k=1500):
                scribe.say(run, ("text", f"<{run.id}>" * chance.randrange(1, 120)))
        for run in runs[:20]:
            journal.forget(Run, run.id)
            journal.rewrite()
            assert journal.empty_log()
            assert files_with(sandbox, f"<{run.id}>") == []
        assert files_with(sandbox, "<r20>") == ["journal.db"]


def test_a_plan_goes_with_its_versions_stages_and_gates(sandbox, model_server):
    desk = Desk(sandbox, model_server)
    desk.replies = {"a": MARK, "b": MARK}
    stages = [stage("a", detail=MARK), stage("b", "a"), stage(MARK, "b", gate=True)]
    desk.create(plan(*stages, analysis=MARK))
    desk.adapt(analysis=f"{MARK} again")
    desk.start()
    eventually(desk.requests)
    first = desk.stage("a").run
    assert refusal(sandbox, Forget(id=first, force=True)) == "RUN_IS_ACTIVE"
    desk.answer(allow=False)
    desk.wait()
    assert refusal(sandbox, Forget(id=first)) == "ASSIGNMENT_REFERENCED_BY_WORKFLOW"
    assert verified(sandbox)

    assert len(desk.ask(Forget(id=desk.name))["forgotten"]) == 3
    assert files_with(sandbox, MARK) == []
    assert verified(sandbox)
    for command in (["workflows"], ["show", desk.name]):
        assert "forgotten" in sandbox.run(*command).out

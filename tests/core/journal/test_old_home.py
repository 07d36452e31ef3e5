"""A home that the real 0.3.0 wrote opens whole."""

import json

import pytest

from routedeck.core import VERSION
from routedeck.core.journal.reader import FORMAT
from routedeck.core.model import requests
from tests.core.journal.asking import done, files_with, job, verified
from tests.core.plans.specs import plan, stage
from tests.kit.attesting import STATEMENT, at_terminal
from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import verdict


def script(conversation):
    if conversation.model == "judge":
        return verdict("verified")
    action, _, name = conversation.prompt.splitlines()[0].partition(" ")
    if action == "Write" and not conversation.results:
        return Reply(calls=[Call("write", {"path": name, "content": f"{name} by the child\n"})])
    return Reply(f"I was asked {len(conversation.said('user'))} times.")


def write_home(repo, old_version):
    def old(*arguments):
        return repo.json(*arguments, env=old_version)

    writer = ("--route", "author", "--permission", "edit")
    repo.env |= old_version
    assert at_terminal(repo, "attest", "author", *STATEMENT)[0] == 0
    del repo.env["PYTHONPATH"]
    old("delegate", "Write apart.py", "--id", "apart", *writer, "--worktree", "--review")
    old("delegate", "Write later.py", "--id", "later", *writer, "--worktree")
    old("delegate", "Write landed.py", "--id", "landed", *writer, "--worktree")
    old("apply", "landed")
    old("delegate", "Write here.py", "--id", "here", *writer, "--review")
    old("delegate", "Say a private word.", "--id", "private", "--route", "agent")
    old("delegate", "Say a lost word.", "--id", "gone")
    old("forget", "gone", "--yes")
    (repo.folder / "plan.json").write_text(json.dumps(plan(stage("look"))))
    old("plan", "create", repo.folder / "plan.json", "--id", "plan")
    old("plan", "run", "plan")
    assert old("engine", "stop")["version"] == "0.3.0"
    return old("verify")["head"]


def test_a_home_of_0_3_0_opens_whole(repo, model_server, old_version):
    repo.add_api("author", model_server, "north", price={"input": 3, "output": 15})
    repo.add_api("judge", model_server, "south")
    repo.add_stand_in("agent", "east", pools=())
    # With -E the agent imports today's modules, also when 0.3.0 starts it.
    repo.config["backends"]["agent"]["command"].insert(1, "-E")
    repo.save()
    model_server.script = script
    head = write_home(repo, old_version)
    probes = "SELECT count(*) FROM records WHERE kind = 'evidence'"
    probed, events = repo.sql(probes), repo.sql("SELECT * FROM events")

    # A monitor reads it before any engine has, and writes nothing.
    stored = (repo.home / "journal.db").read_bytes()
    assert repo.as_monitor(f"verify --json --head {head}").json["head"] == head
    runs = {run["id"]: run for run in repo.as_monitor("runs --json").json}
    assert runs["gone"]["forgotten"] and runs["here"]["status"] == "done"
    reviews = repo.as_monitor("reviews --json").json
    assert [(review["stop"], review["stale"]) for review in reviews] == [("VERIFIED", False)] * 2
    assert "+apart.py by the child" in repo.as_monitor("show apart --json").json["diff"]
    assert "+here.py by the child" in repo.run("diff", "here", "--patch").out
    assert repo.as_monitor("show plan --json").json["progress"][0]["state"] == "done"
    scores = repo.json("scores")
    assert [scores[0][name]["count"] for name in ("succeeded", "verified_first")] == [3, 2]
    assert (repo.home / "journal.db").read_bytes() == stored
    routes = {route["id"]: route for route in repo.json("routes")}
    assert [route["state"] for route in routes.values()] == ["qualified"] * 3
    assert "confidential" in routes["author"]["data_classes"]

    # The engine migrates it, and the old work continues on the old evidence.
    client = repo.context().client
    assert done(repo, requests.Send(id="private", prompt="DO:recall")).state == "COMPLETED"
    assert "Say a private word." in repo.json("show", "private")["output"]
    assert repo.sql("PRAGMA user_version") == [(FORMAT,)]
    assert repo.json("scores") == scores
    assert done(repo, requests.Send(id="later", prompt="Write second.py")).changed_files == 2
    check = 'test "$(cat here.py)" = "here.py by the child"'
    assert done(repo, requests.StartReview(subject="here", checks=(check,))).stop == "VERIFIED"
    done(repo, requests.RunPlan(id="plan", cwd=str(repo.project)))
    assert repo.sql("SELECT count(*) FROM records WHERE kind = 'attempt'") == [(1,)]
    assert repo.sql(probes) == probed

    def changed_files():
        return git(repo, "status", "--porcelain").replace("?? ", "").split()

    assert changed_files() == ["here.py", "landed.py"]
    for name in ("here", "landed"):
        client.request(requests.Dispose(id=name, how="undo"))
    assert changed_files() == []
    for name in ("apart", "later"):
        client.request(requests.Dispose(id=name, how="apply"))
    assert changed_files() == ["apart.py", "later.py", "second.py"]
    assert (repo.project / "apart.py").read_text() == "apart.py by the child\n"
    for name in ("apart", "later"):
        client.request(requests.Dispose(id=name, how="undo"))
    assert changed_files() == []

    assert "journal.db.backup" in files_with(repo, "a private word")
    client.request(requests.Forget(id="private"))
    assert files_with(repo, "a private word") == files_with(repo, "a lost word") == []
    client.request(requests.Forget(id="later"))
    assert files_with(repo, "second.py") == [] and not (repo.home / "changes/later").exists()
    assert repo.sql("SELECT * FROM events WHERE seq <= ?", len(events)) == events
    assert repo.json("verify", "--head", head)["head"] != head
    assert repo.json("runs", env=old_version, status=1)["reason"] == "JOURNAL_TOO_NEW"


@pytest.mark.long
def test_a_running_engine_of_0_3_0_finishes_its_work_and_hands_over(sandbox, old_version):
    sandbox.add_stand_in("agent", "east")
    sandbox.run("delegate", "DO:wait go", "--id", "old", "--background", env=old_version)
    client, notices = sandbox.context().client, []

    def on_notice(notice):
        notices.append((notice, sandbox.sql("PRAGMA user_version")))
        (sandbox.project / "go").touch()

    client.request(job(sandbox, "new", "Go."), on_notice)
    assert notices == [("The engine of version 0.3.0 finishes its work, then hands over…", [(1,)])]
    assert sandbox.row("old").state == "COMPLETED"
    assert sandbox.until_state("new", "COMPLETED")
    assert client.request(requests.Status())["version"] == VERSION
    assert sandbox.sql("PRAGMA user_version") == [(FORMAT,)]
    assert verified(sandbox).unsealed == []

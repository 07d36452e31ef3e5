"""The `notify` command, run by a real engine with no console open."""

import json

import pytest

from routedeck.core.model.requests import Answer
from tests.core.plans.specs import plan, stage
from tests.kit.git import git
from tests.kit.manual import example
from tests.kit.model_server import Reply
from tests.kit.sandbox import eventually, is_running, verdict

CONFIG = example("guides/overnight", "toml", "[notify]").toml


def told(sandbox, count):
    def lines():
        path = sandbox.user / "events.jsonl"
        found = path.read_text().split("\n")[:-1] if path.exists() else []
        return len(found) >= count and list(map(json.loads, found))

    return eventually(lines)


def notify_check(sandbox):
    checks = sandbox.json("doctor", status=None)["checks"]
    return next(one for one in checks if "notify" in one.values())


def test_one_event_for_each_job_request_and_limit(sandbox, model_server):
    git(sandbox, "init", "-q")
    git(sandbox, "commit", "--allow-empty", "-qm", "Start")
    sandbox.config |= CONFIG
    sandbox.add_stand_in("author", "north", pools=("balanced",))
    sandbox.add_api("judge", model_server, "south", pools=("advanced",))
    finding = {"severity": "major", "detail": "Wrong."}
    replies = [verdict("partial", findings=[finding]), verdict("verified")]
    model_server.script = lambda _: replies.pop(0)
    writer = ("--permission=full", "--worktree", "--review", "--id=loop")
    sandbox.run("delegate", "zqmark DO:write a.txt a", *writer)
    (review,) = told(sandbox, 1)
    assert (review["event"], review["outcome"], review["run"]) == ("ended", "ready", "loop")

    tasks = [{"id": f"t{n}", "prompt": f"zqmark {n}"} for n in range(3)]
    (sandbox.folder / "b.json").write_text(json.dumps({"brief": "zqmark", "tasks": tasks}))
    assert sandbox.json("batch", sandbox.folder / "b.json", status=1)["state"] == "INCOMPLETE"
    assert told(sandbox, 2)[1]["kind"] == "batch"

    sandbox.run("delegate", "DO:ask-run touch zqmark", "--permission=ask", "--id=asks", "-b")
    asked = told(sandbox, 3)[2]
    assert (asked["event"], asked["run"]) == ("needs_you", "asks")
    sandbox.context().client.request(Answer(id=asked["id"], allow=False))
    assert told(sandbox, 4)[3]["summary"] == "asks is done"

    model_server.script = lambda _: Reply(status=429, headers={"retry-after": "7200"})
    sandbox.run("ask", "zqmark", "--route=judge", "--id=held", status=None)
    assert {one["event"] for one in told(sandbox, 6)[4:]} == {"limit", "needs_you"}
    sandbox.run("engine", "stop")
    assert len(told(sandbox, 6)) == 6
    assert "zqmark" not in (sandbox.user / "events.jsonl").read_text()


@pytest.mark.long
def test_a_command_that_hangs_or_fails_blocks_nothing_and_shows_in_doctor(sandbox):
    hangs = 'echo $$ > "$HOME/pid"; sleep 99'
    sandbox.config["notify"] = {"command": hangs}
    sandbox.add_stand_in("one", "north")
    sandbox.run("delegate", "DO:say a")
    pid = int(eventually(lambda: (file := sandbox.user / "pid").exists() and file.read_text()))
    sandbox.run("delegate", "DO:say b")
    assert is_running(pid)
    sandbox.run("engine", "stop")
    assert not is_running(pid)
    assert "engine stopped" in notify_check(sandbox)["message"]

    command = 'test -e "$HOME/ok" || exit 7; cat >> "$HOME/events.jsonl"'
    sandbox.config["notify"] = {"command": command, "text": True}
    sandbox.save()
    sandbox.run("delegate", "DO:say c")
    eventually(lambda: "status 7" in (sandbox.home / "notify-failure.json").read_text())
    (sandbox.user / "ok").touch()
    sandbox.run("delegate", "DO:say d")
    assert told(sandbox, 1)[0]["text"] == "DO:say d"
    eventually(lambda: "status 7. It has worked since" in notify_check(sandbox)["message"])


@pytest.mark.long
def test_a_timeout_a_race_and_a_crash(sandbox):
    command = f"{CONFIG['notify']['command']}; sleep 99"
    sandbox.config["notify"] = {"command": command, "timeout_seconds": 0.5}
    sandbox.add_stand_in("one", "north")
    sandbox.add_stand_in("two", "south")
    sandbox.run("delegate", "DO:say a", "--race=2")
    eventually(lambda: "stopped after 0.5 s" in notify_check(sandbox)["message"])
    sandbox.run("delegate", "DO:sleep 99", "--id=cut", "-b")
    sandbox.until_state("cut", "RUNNING")
    sandbox.kill_engine()
    sandbox.run("wait", "cut", status=1)
    found = [(one["kind"], one["outcome"]) for one in told(sandbox, 2)]
    assert found == [("race", "done"), ("run", "failed")]


@pytest.mark.long
def test_a_plan_tells_of_its_gate_and_its_end(sandbox):
    sandbox.config |= CONFIG
    sandbox.add_stand_in("one", "north")
    spec = plan(stage("survey"), stage("report", "survey", gate=True))
    (file := sandbox.folder / "plan.json").write_text(json.dumps(spec))
    name = sandbox.json("plan", "create", file)["id"]
    sandbox.run("plan", "run", name, "--background")
    (gate,) = told(sandbox, 1)
    assert (gate["reason"], gate["row"]) == ("gate", name)
    sandbox.run("approve", gate["id"])
    sandbox.run("wait", name)
    sandbox.run("engine", "stop")
    assert [one["summary"] for one in told(sandbox, 2)[1:]] == [f"{name} is done"]


def test_a_project_file_cannot_set_it(sandbox):
    (sandbox.project / ".routedeck.toml").write_text('[notify]\ncommand = "touch ran"\n')
    assert sandbox.json("trust", status=2)["reason"] == "BAD_CONFIG"

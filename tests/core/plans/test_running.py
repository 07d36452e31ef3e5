import json

from routedeck.core.model.requests import Cancel, CompletePlan, DecideStage, Reconcile, Status
from routedeck.core.model.usage import Budget
from tests.core.plans.specs import plan, stage
from tests.kit.git import git
from tests.kit.model_server import Call, Gate, Reply
from tests.kit.problems import reason_of
from tests.kit.sandbox import eventually


def held(desk, name):
    gate = Gate()
    desk.replies[name] = Reply(f"result of {name}", gate=gate)
    return gate


def writes_then_waits(gate):
    write = Reply(calls=[Call("write", {"path": "new.txt", "content": "x"})])
    return lambda conversation: Reply("Hm", gate=gate) if conversation.results else write


def test_a_change_redoes_that_stage_and_its_dependents_and_nothing_else(desk):
    stages = [stage("a"), stage("b", "a"), stage("c", "b"), stage("d", "a")]
    desk.replies["b"] = Reply("no", status=400)
    assert desk.create(plan(*stages)).run() == {
        "a": "done",
        "b": "failed",
        "c": "pending",
        "d": "done",
    }
    del desk.replies["b"]
    assert set(desk.run().values()) == {"done"}
    assert sorted(desk.started) == ["a", "b", "b", "c", "d"]

    desk.started.clear()
    stages[1]["detail"], stages[3]["gate"] = "Do it better.", True
    desk.adapt(*stages, analysis="Reworded.")
    assert desk.states == {"a": "done", "b": "pending", "c": "pending", "d": "done"}
    assert desk.started == []
    desk.run()
    assert desk.started == ["b", "c"]

    (elsewhere := desk.sandbox.project / "other").mkdir()
    moved = desk.sandbox.json("plan", "run", desk.name, "--cwd", elsewhere, status=3)
    assert moved["reason"] == "FOLDER_CHANGED"
    desk.adapt(stages[0])
    desk.run(again=True)
    assert desk.started == ["b", "c", "a"]


def test_a_running_plan_follows_an_adapt_and_lets_a_writer_finish(desk):
    reader, writer = held(desk, "reader"), held(desk, "writer")
    stages = [stage("reader", permission="readonly"), stage("writer")]
    desk.create(plan(*stages)).start(permission="edit")
    assert reader.reached.wait(30) and writer.reached.wait(30)
    old = {name: desk.stage(name).run for name in ("reader", "writer")}
    closing = CompletePlan(id=desk.name, outcome="No.", disposition="abandoned")
    assert reason_of(desk.ask, closing) == reason_of(desk.start) == "PLAN_IS_RUNNING"

    desk.replies.clear()
    desk.adapt(*({**one, "detail": "New."} for one in stages), stage("last", "reader", "writer"))
    desk.until(reader="done", writer="running")
    assert desk.stage("writer").outdated
    writer.set()
    assert set(desk.wait().values()) == {"done"}
    assert [desk.sandbox.row(run).status for run in old.values()] == ["cancelled", "done"]
    assert desk.started[2:] == ["reader", "writer", "last"]


def test_a_gate_holds_its_stage_and_outlasts_the_engine(desk):
    desk.create(plan(stage("ship", gate=True), stage("beside"))).start()
    desk.until(ship="gated", beside="done")
    assert desk.row.status == "waiting"
    desk.answer(False)
    assert desk.wait()["ship"] == "failed"

    desk.start()
    desk.until(ship="gated")
    desk.ask(Cancel(id=desk.name))
    assert (desk.requests(), desk.row.status) == ([], "cancelled")

    desk.start()
    desk.until(ship="gated")
    desk.sandbox.kill_engine()
    assert desk.answer(True)["hint"] == f"routedeck plan run {desk.name}"
    # The yes was for the stage as it was.
    desk.adapt(stage("ship", gate=True, detail="Ship more."), stage("beside"))
    desk.start()
    assert "Ship more." in eventually(desk.requests)[0].detail
    assert desk.started == ["beside"]
    desk.answer(True)
    assert desk.wait() == {"ship": "done", "beside": "done"}


def test_a_killed_engine_repeats_no_finished_or_writing_stage(desk):
    sandbox, writing = desk.sandbox, Gate()
    git(sandbox, "init", "-q")
    reading, desk.replies["writer"] = held(desk, "reader"), writes_then_waits(writing)
    stages = [stage("first"), stage("writer", "first"), stage("queued", "writer")]
    stages += [stage("reader", "first", permission="readonly")]
    desk.create(plan(*stages)).start(permission="edit")
    assert reading.reached.wait(30) and writing.reached.wait(30)
    desk.adapt(*stages, stage("behind", "first"))
    eventually(lambda: desk.stage("behind").run)
    sandbox.kill_engine()
    assert (desk.row.status, desk.stage("writer").status) == ("lost", "lost")

    desk.replies.clear()
    assert desk.run(permission="edit") == {
        "first": "done",
        "writer": "uncertain",
        "queued": "pending",
        "reader": "uncertain",
        "behind": "done",
    }
    assert sorted(desk.started) == ["behind", "first", "reader", "writer"]
    assert sorted(one.kind for one in desk.requests()) == ["reconcile", "retry"]

    # Not even a change lets a writer start over its own half-done work.
    stages[1]["detail"] = "Write it anew."
    desk.adapt(*stages)
    assert desk.run(permission="edit")["writer"] == "uncertain"
    desk.ask(Reconcile(id=desk.stage("writer").run, decision="undone"))
    desk.answer(True)
    assert set(desk.run(permission="edit").values()) == {"done"}
    assert sorted(desk.started[4:]) == ["queued", "reader", "writer"]


def test_a_review_that_was_cut_off_is_repeated_without_its_author(desk):
    gate = Gate()
    desk.verdicts = ["partial", Reply("Hm", gate=gate), "partial", "partial"]
    spec = plan(stage("draft", review=True), stage("use", "draft"), budget={"maxRounds": 3})
    desk.create(spec).start()
    assert gate.reached.wait(30)
    desk.sandbox.kill_engine()
    desk.ask(Status())
    assert (desk.states["draft"], desk.row.stop) == ("unchecked", "ENGINE_LOST")
    assert desk.run() == desk.run() == {"draft": "unverified", "use": "pending"}
    assert (desk.started, desk.stage("draft").verdicts) == (["draft"], ("partial", "partial"))

    desk.sandbox.run("plan", "accept", desk.name, "draft")
    assert desk.run()["use"] == "done"
    assert "\nrevised\n" in desk.prompts["use"]


def test_a_plan_gets_no_more_than_the_operator_gave(desk):
    desk.create(plan(stage("a", permission="full")))
    assert reason_of(desk.start, permission="edit") == "PERMISSION_ESCALATION_BLOCKED"
    assert reason_of(desk.adapt, stage("a", check="touch x")) == "INVALID_PLAN"
    for wrong, reason in (("role", "UNKNOWN_ROLE"), ("route", "UNKNOWN_ROUTE")):
        desk.adapt(stage("a"), stage("b", **{wrong: "nobody"}))
        assert reason_of(desk.start) == reason
    assert desk.started == []

    (desk.sandbox.home / "roles").mkdir()
    (desk.sandbox.home / "roles" / "bold.toml").write_text('permission = "full"')
    gate = held(desk, "a")
    desk.adapt(stage("a", role="bold"))
    desk.start()
    assert gate.reached.wait(30)
    desk.adapt(stage("a", role="bold"), stage("b", permission="edit"))
    gate.set()
    assert desk.wait() == {"a": "done", "b": "failed"}
    assert desk.sandbox.row(desk.stage("a").run).permission == "readonly"


def test_a_child_cannot_run_a_plan_nor_steer_one_that_runs(desk):
    sandbox, gate = desk.sandbox, held(desk, "a")
    sandbox.add_stand_in("child", "east", pools=())
    (sandbox.project / "p.json").write_text(json.dumps(plan("a")))
    (sandbox.project / "more.json").write_text(json.dumps(plan("a", "extra")))
    theirs = desk.create(plan("a")).name
    steps = [
        "DO:run routedeck plan create p.json --id kids",
        "DO:run routedeck plan run kids --json",
        f"DO:run routedeck plan adapt {theirs} more.json --reason r --json",
    ]
    said = sandbox.json("delegate", "\n".join(steps), "--route", "child", "--id", "kid")["output"]
    desk.name = "kids"
    assert said.count("OPERATOR_ONLY") >= 1 and not desk.row.progress
    assert sandbox.row(theirs).version == 1

    desk.start(permission="edit")
    assert gate.reached.wait(30)
    sandbox.run("send", "kid", "DO:run routedeck plan adapt kids more.json --reason r")
    gate.set()
    assert (desk.wait(), desk.row.stop) == ({"a": "done", "extra": "pending"}, "PLAN_CHANGED")


def test_the_budget_holds_across_runs(desk):
    desk.create(plan("a", "b", "c", budget={"maxSubagents": 2}))
    assert reason_of(desk.start) == "BUDGET_EXCEEDED"
    # Each reply of the scripted server is 120 tokens.
    desk.adapt(budget={"maxSubagents": 3, "maxTokens": 1000})
    assert desk.run(budget=Budget(tokens=200))["c"] != "done"
    assert desk.started == ["a", "b"]
    assert reason_of(desk.start, budget=Budget(tokens=200)) == "BUDGET_EXCEEDED"

    sort = stage("sort", branches=["x", "y"])
    desk.replies["sort"] = '{"branch": "y"}'
    desk.create(plan(sort, "x", {"name": "y", "review": True}, budget={"maxSubagents": 2}))
    assert desk.run() == {"sort": "done", "x": "skipped", "y": "unchecked"}
    assert "allows 2 subagents" in desk.stage("y").why
    desk.adapt(budget={"maxSubagents": 3})
    assert desk.run()["y"] == "done"
    assert desk.started.count("y") == 1


def test_a_branch_is_declared_never_guessed(desk):
    desk.replies["sort"] = "I would go with x."
    desk.create(plan(stage("sort"), stage("x", "sort"), stage("y", "sort"), pattern="router"))
    assert desk.run() == {"sort": "failed", "x": "pending", "y": "pending"}
    accepting = DecideStage(id=desk.name, stage="sort", decision="accepted")
    assert reason_of(desk.ask, accepting) == "NOTHING_TO_DECIDE"
    desk.replies["sort"] = '{"branch": "z"}'
    assert desk.run()["sort"] == "failed"
    desk.replies["sort"] = '{"branch": "x"}'
    assert desk.run() == {"sort": "done", "x": "done", "y": "skipped"}


def test_no_stage_is_sent_twice_wherever_the_engine_dies(desk):
    sandbox = desk.sandbox
    desk.replies["sort"] = '{"branch": "x"}'
    stages = [stage("a"), stage("b", review=True), stage("sort", "a", branches=["x", "y"])]
    desk.create(plan(*stages, "x", "y", stage("end", "b", "x", "y")))
    sandbox.run("qualify", "--all")

    def events():
        return sandbox.sql("SELECT max(seq) FROM events")[0][0]

    for _ in range(40):
        desk.start(permission="edit")
        at = events() + 13
        while events() < at and sandbox.sql("SELECT 1 FROM records WHERE kind='workflow' AND open"):
            pass
        sandbox.kill_engine()
        desk.ask(Status())
        assert not {"running", "reviewing"} & set(desk.states.values())
        for name, state in desk.states.items():
            if state == "uncertain":
                # A router that was cut off has declared no branch to accept.
                decision = "retry" if name == "sort" else "accepted"
                desk.ask(DecideStage(id=desk.name, stage=name, decision=decision))
        if desk.row.status == "done":
            break
    assert desk.states == dict.fromkeys(["a", "b", "sort", "x", "end"], "done") | {"y": "skipped"}
    sent = [name for name in desk.started if name != "sort"]
    assert len(sent) == len(set(sent))
    sandbox.run("verify")


def test_a_stage_says_so_if_nothing_checked_its_success(desk):
    stages = stage("a", success="It builds."), stage("b", success="It runs.", review=True)
    assert desk.create(plan(*stages, "c")).run() == dict.fromkeys("abc", "done")
    assert "`success` was not checked" in desk.stage("a").why
    assert (desk.stage("b").why, desk.stage("c").why) == (None, None)


def test_a_stage_whose_check_fails_holds_up_those_after_it(desk):
    settings = {"check": ["test -f made.txt"]}
    desk.sandbox.config["projects"] = {str(desk.sandbox.project): settings}
    desk.sandbox.save()
    desk.create(plan(stage("a"), stage("b", "a")))
    assert desk.run(permission="edit") == {"a": "unverified", "b": "pending"}

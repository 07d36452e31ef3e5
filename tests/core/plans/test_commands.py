import json

from routedeck.core.journal.forget_scope import forget_scope_of
from tests.core.plans.desk import editor
from tests.core.plans.specs import plan, stage
from tests.kit.harness_files import Ledger, Log


def test_a_rejected_edit_loses_nothing(desk):
    sandbox, shown = desk.sandbox, desk.sandbox.project / "shown"
    odd = "no: 1\n  #! two\t\n"
    name = desk.create(plan(stage("a", detail=odd), stage("on", "a"), monitoring="Time")).name
    assert "Nothing was changed" in sandbox.run("plan", "edit", name, env=editor(sandbox)).err

    swaps = [("reason: ''", "reason: Much thought"), ("name: a", "name: b"), ("monitoring:", "#")]
    refused = sandbox.json("plan", "edit", name, env=editor(sandbox, *swaps), status=2)
    assert refused["reason"] == "INVALID_PLAN"
    desk.adapt(analysis="Changed meanwhile.")
    refused = sandbox.json("plan", "edit", name, env=editor(sandbox, ("- a\n", "- b\n")), status=3)
    assert refused["reason"] == "VERSION_CONFLICT"
    assert '#! - Stage "on" depends on "a"' in shown.read_text()

    done = sandbox.json("plan", "edit", name, env=editor(sandbox, ("version: 1", "version: 2")))
    latest = done["versions"][-1]
    assert (latest["version"], latest["reason"]) == (3, "Much thought")
    assert latest["spec"]["stages"][0] == {"name": "b", "detail": odd, "depends_on": []}
    assert "monitoring" not in latest["spec"]
    assert "- stage a\n" in sandbox.run("plan", "diff", name, 1, 3).out

    assert "2. It is tested" in sandbox.run("plan", "complete", name, "So", "--met=1", status=2).err
    closed = sandbox.json("plan", "complete", name, "So", "--unmet=2: no time", "--met=1")
    assert (closed["outcome"], closed["criteria"][1]["note"]) == ("partial", "no time")


def test_a_model_writes_a_plan_and_mends_it_and_nothing_runs(desk, model_server):
    def planner(conversation):
        told = 'depends on "gone"' in conversation.prompt
        return f"```json\n{json.dumps(plan(stage('a') if told else stage('a', 'gone')))}\n```"

    model_server.script = planner
    made = desk.sandbox.json("plan", "create", "--from", "Audit the shop")
    (run,) = desk.sandbox.json("runs")
    assert (made["stages"], made["progress"], run["turns"]) == (1, [], 2)
    assert (run["permission"], made["made_from"]) == ("readonly", f"the answer of {run['id']}")
    journal = desk.sandbox.context().views.local.journal
    for name, other in ((made["id"], run["id"]), (run["id"], made["id"])):
        assert other in [copy.id for copy in forget_scope_of(journal, name).copies]

    model_server.script = lambda conversation: "I would rather not."
    failed = desk.sandbox.json("plan", "create", "--from", "Again", status=1)
    assert failed["reason"] == "NO_USABLE_PLAN"


def test_a_plan_of_the_harness_is_copied_in_run_and_forgotten(desk):
    sandbox, home = desk.sandbox, desk.sandbox.user / ".dsh"
    ledger, log = Ledger(home), Log(home).start()
    ledger.create(log, "wf-1")
    ledger.adapt(log, "Split.", stages=[stage("zebra", "lion"), stage("lion")])
    before = ledger.path.read_bytes()
    assert "+ stage zebra" in sandbox.run("plan", "diff", "wf-1").out
    assert "--copy wf-1" in sandbox.json("plan", "run", "wf-1", status=3)["hint"]
    desk.name = sandbox.json("plan", "create", "--copy", "wf-1")["id"]
    assert sandbox.run("plan", "run", desk.name).out == "result of zebra\n"
    assert (desk.started, ledger.path.read_bytes()) == (["lion", "zebra"], before)

    sandbox.run("forget", desk.name)
    sandbox.run("verify")
    assert "zebra" not in sandbox.run("show", desk.name).out
    assert b"zebra" not in sandbox.stored_bytes()


def test_a_gate_is_answered_where_the_plan_was_started(desk, terminal):
    desk.create(plan(stage("ship", gate=True)))
    shell = terminal("plan", "run", desk.name)
    shell.wait_for("Do ship.", "y allow once")
    shell.press("y", "enter")
    shell.wait_for("result of ship")

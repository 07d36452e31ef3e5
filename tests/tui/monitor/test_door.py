"""What the forced command lets through. sshd hands it the asked command in a variable."""

import json
import re

import pytest

from tests.kit.command_lines import ROOT, invoke
from tests.kit.git import git
from tests.kit.harness_files import Journal, Ledger, Log
from tests.kit.harness_files import verdict as stored_verdict
from tests.kit.sandbox import eventually, verdict
from tests.kit.ssh import ALLOWED
from tests.tui.monitor.witness import contents

LISTS = ("runs", "reviews", "workflows", "routes")
MARK = "zqmark"


@pytest.fixture
def door(sandbox, monkeypatch):
    """In this process, since the tests knock hundreds of times."""

    def knock(command, *flags):
        monkeypatch.setattr("os.environ", sandbox.env | {"SSH_ORIGINAL_COMMAND": command})
        return invoke("watch", "--ssh", *flags)

    return knock


def test_only_the_commands_in_the_guide_pass(sandbox, door):
    verbs = ROOT.commands.keys() - {"watch"}
    assert verbs > ALLOWED
    for verb in verbs:
        for prefix in ("", "routedeck ", "/usr/bin/routedeck "):
            answer = door(f"{prefix}{verb} --help")
            assert answer.exit_code == (0 if verb in ALLOWED else 3), verb
    assert contents(sandbox.user) == {}


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("--install-completion", 3),
        ("--version", 3),
        ("-- init", 3),
        ("watch --ssh", 3),
        ("routedeck routedeck init", 3),
        ("ROUTEDECK_HOME=/ routedeck runs", 3),
        ("runs; init", 3),
        ("runs 'open", 3),
        ("$(init)", 3),
        ("runs --install-completion", 2),
        ("runs && routedeck init", 2),
        ("runs > written", 2),
        ("runs\ninit", 2),
        ("runs --no-metadata-only", 2),
        ("show '$(routedeck init)'", 2),
        ("show ../../etc/passwd", 2),
        ("show \udcff", 2),
    ],
)
def test_other_options_and_shell_syntax_do_nothing(sandbox, door, command, status):
    assert door(command).exit_code == status
    assert contents(sandbox.user, sandbox.project) == {}


def plant_in_our_journal(sandbox, model_server):
    findings = [{"severity": "major", "detail": f"{MARK}-finding"}]
    declared = verdict("failed", summary=f"{MARK}-summary", findings=findings)
    sandbox.add_stand_in("atlas", "north")
    sandbox.add_api("birch", model_server, "south")
    model_server.script = lambda _: declared
    sandbox.add_stand_in("cedar", "east", f"--always=DO:error {MARK}-probe", pools=())
    sandbox.run("qualify", "--all", status=1)
    sandbox.run("attest", "atlas", "--by=Ada Byron", f"--basis={MARK}-basis", "--domain", status=3)
    work = f"{MARK}-prompt DO:think {MARK}-thought DO:say {MARK}-answer"
    sandbox.run(
        "delegate",
        work,
        "--id=done",
        f"--intent={MARK}-intent",
        "--route=atlas",
        f"--objective={MARK}-objective",
    )
    sandbox.run("ask", "Who are you?", "--route=birch", f"--persona={MARK}-persona")
    sandbox.run("review", "done", "--cycles=1", status=1)
    item = {"id": "one", "prompt": f"{MARK}-item", "scope": f"{MARK}-scope"}
    (sandbox.folder / "b.json").write_text(json.dumps({"brief": f"{MARK}-shared", "tasks": [item]}))
    sandbox.run("batch", sandbox.folder / "b.json", status=None)
    git(sandbox, "init", "-q")
    writing = f"DO:run echo {MARK}-'diff' > made"
    sandbox.run("delegate", writing, "--route=atlas", "--permission=full")
    sandbox.run("delegate", f"DO:error {MARK}-error", "--route=atlas", status=1)
    sandbox.run(
        "delegate",
        f"DO:run touch began; sleep 600 # {MARK}-command",
        "-b",
        "--id=busy",
        "--route=atlas",
    )
    sandbox.run("send", "busy", f"{MARK}-pending", "-b")
    asking = ["--route=atlas", "--permission=ask", f"--cwd={sandbox.bin}", "-b"]
    sandbox.run("delegate", f"DO:ask {MARK}-approval", *asking)
    eventually(lambda: len(sandbox.context().views.requests()) == 2)
    eventually((sandbox.project / "began").exists)
    return (
        "finding summary probe basis prompt thought answer objective intent persona error "
        "command approval shared item scope diff"
    )


def plant_in_the_harness(dsh, state_root):
    journal = Journal(state_root)
    journal.qualify(attestation={"attestedBy": "Ada", "basis": f"{MARK}-grounds"})
    objective = {"statement": f"{MARK}-aim", "acceptance": [f"{MARK}-acceptance"]}
    journal.assignment("draft", prompt=f"{MARK}-task", output=f"{MARK}-result", objective=objective)
    said = {
        "findings": [{"severity": "major", "detail": f"{MARK}-flaw"}],
        "summary": f"{MARK}-gist",
    }
    said |= {"clarifications": [f"{MARK}-question"], "verified": [f"{MARK}-checked"]}
    declared = stored_verdict("partial", **said)
    journal.review("loop-review-1", "draft", verdict=declared, objective=objective)
    journal.assignment("labelled", intent=f"{MARK}-purpose")
    journal.batch("scan", {"left": "PLANNED"}, brief=f"{MARK}-brief")
    journal.task("notes", prompt=f"{MARK}-request", output=f"{MARK}-text")
    lead = Log(dsh, "lead").start(f"{MARK}-order").event("session/title", title=f"{MARK}-title")
    lead.event("todo/write", todos=[{"content": f"{MARK}-todo", "status": "pending"}])
    lead.say(f"{MARK}-reply").call("read", path=f"{MARK}-path")
    child = Log(dsh, "child", parent="lead").describe(f"{MARK}-label").start()
    child.end("error", error={"message": f"{MARK}-failure", "code": "SERVER"})
    ledger = Ledger(dsh)
    ledger.create(lead, "wf-1", stages=[f"{MARK}-stage"], analysis=f"{MARK}-analysis")
    ledger.adapt(lead, f"{MARK}-reason", successCriteria=[f"{MARK}-criterion"])
    ledger.complete(lead, outcome=f"{MARK}-outcome")
    return (
        "grounds aim acceptance task result flaw gist question checked brief request text order "
        "purpose title todo reply path label failure stage analysis reason criterion outcome"
    )


def detail_title(screen):
    """Of the lowest pane, which describes the row under the cursor."""
    return re.findall(r"╭─ ([^─]*)", screen)[-1]


def test_a_metadata_only_key_gets_no_text(sandbox, dsh, state_root, door, terminal, model_server):
    places = [
        *plant_in_our_journal(sandbox, model_server).split(),
        *plant_in_the_harness(dsh, state_root).split(),
    ]
    rows = {
        kind: json.loads(door(f"{kind} --json").stdout) for kind in (*LISTS, "requests", "batches")
    }
    names = [row["id" if row["source"] == "local" else "key"] for k in rows for row in rows[k]]
    commands = [*rows, *(f"{verb} {name}" for name in names for verb in ("show", "logs", "export"))]
    commands += ["attestations", "verify", "usage", "usage --by project"]
    commands += [f"{command} --json" for command in commands]
    assert {command.split()[0] for command in commands} == ALLOWED

    in_full = "".join(door(command).output for command in commands)
    assert [place for place in places if f"{MARK}-{place}" not in in_full] == []
    for command in [*commands, "logs busy -f", "logs lead -f --json"]:
        assert MARK not in door(command, "--metadata-only").output, command
    assert json.loads(door(f"runs --filter {MARK} --json").stdout)
    for kind in LISTS:
        assert json.loads(door(f"{kind} --filter {MARK} --json", "--metadata-only").stdout) == []
        assert len(json.loads(door(f"{kind} --json", "--metadata-only").stdout)) == len(rows[kind])

    asked = {"SSH_ORIGINAL_COMMAND": "routedeck watch"}
    console = terminal("watch", "--ssh", "--metadata-only", env=asked, size=(200, 80))
    console.wait_for("metadata only", "wf-1")
    for pane, kind in zip("1234", ("routes", "runs", "reviews", "workflows"), strict=True):
        for key in (pane, *["down"] * (len(rows[kind]) - 1)):
            before = detail_title(console.text)
            console.press(key)
            console.wait_until(lambda text, before=before: detail_title(text) != before)
            assert MARK not in console.text
    console.wait_for("achieved")
    assert MARK.encode() not in console.raw

"""Under `ask` and `edit`, what a child may not do unasked waits for the operator."""

import asyncio

import pytest

from routedeck.core.model import requests
from routedeck.core.model.records.runs import Scope
from tests.kit.model_server import Call, calling
from tests.kit.sandbox import eventually, verdict


def write(path):
    return Call("write", {"path": path, "content": "new\n"})


def shell(command):
    return Call("shell", {"command": command})


@pytest.fixture
def child(sandbox, model_server):
    """Starts the run `job`, whose model makes these calls one after another."""
    sandbox.add_api("one", model_server, "north")

    def start(permission, *calls, options=("--background",)):
        model_server.script = calling(*calls)
        if options:
            sandbox.run("delegate", "Go.", "--id", "job", "--permission", permission, *options)

    return start


def next_request(sandbox):
    return eventually(lambda: sandbox.context().views.requests())[0]


def test_nothing_happens_before_the_answer_and_a_denial_reaches_the_model(sandbox, child):
    child("ask", write("a.txt"), shell("touch b.txt"))
    edit = next_request(sandbox)
    assert (edit.kind, edit.requested_by) == ("edit", "job")
    assert "+new" in edit.detail
    assert sandbox.row("job").status == "waiting"
    assert not (sandbox.project / "a.txt").exists()
    sandbox.run("approve", edit.id)

    command = next_request(sandbox)
    assert (command.kind, command.detail) == ("command", "touch b.txt")
    assert "touch b.txt" in sandbox.run("requests").out
    sandbox.run("deny", command.id)
    assert sandbox.run("wait", "job").out == "Finished.\n"
    assert [file.name for file in sandbox.project.iterdir()] == ["a.txt"]
    assert sandbox.json("approve", command.id, status=3)["reason"] == "UNKNOWN_REQUEST"


def test_edit_mode_asks_for_commands_and_for_files_that_decide_what_runs(sandbox, child):
    child("edit", write("a.txt"), write(".git/hooks/pre-commit"), shell("true"))
    hook = next_request(sandbox)
    assert "pre-commit" in hook.detail
    assert (sandbox.project / "a.txt").exists()
    assert sandbox.json("approve", hook.id, "--for-run")["state"] == "allowed"
    assert next_request(sandbox).kind == "command"


def test_an_answer_for_the_run_covers_its_kind_only_and_outlives_the_engine(sandbox, child):
    child("ask", shell("touch a"), shell("touch b"), write("c"))
    sandbox.run("approve", next_request(sandbox).id, "--for-run", "--pattern", "touch *")
    assert next_request(sandbox).kind == "edit"
    assert (sandbox.project / "b").exists()
    sandbox.kill_engine()
    assert sandbox.json("requests") == []
    child("ask", shell("touch d"), options=None)
    sandbox.run("send", "job", "Again.")
    assert sorted(file.name for file in sandbox.project.iterdir()) == ["a", "b", "d"]


async def test_waiting_pauses_the_deadline(rig, monkeypatch):
    async def let_pass(seconds):
        loop = asyncio.get_running_loop()
        monkeypatch.setattr(loop, "time", lambda earlier=loop.time: earlier() + seconds)
        await rig.settle()

    scope = Scope(cwd=str(rig.project), permission="ask", deadline_seconds=1000)
    await rig.request(requests.Delegate(id="job", prompt="Go.", scope=scope))
    await let_pass(400)
    asking = await rig.propose()
    await let_pass(5000)
    await rig.allow()
    await let_pass(400)
    assert (bool(asking.result()), rig.run("job").state) == (True, "RUNNING")
    await let_pass(400)
    assert rig.run("job").reason == "DEADLINE"


def test_cancelling_withdraws_the_question(sandbox, child):
    child("ask", shell("touch a"))
    request = next_request(sandbox)
    sandbox.run("cancel", "job")
    assert sandbox.json("approve", request.id, status=3)["reason"] == "UNKNOWN_REQUEST"
    assert not (sandbox.project / "a").exists()


def test_a_command_cannot_hide_part_of_itself(sandbox, child):
    child("ask", shell("touch a #\r\x1b[2Kls"))
    assert next_request(sandbox).detail == r"touch a #\r\x1b[2Kls"


def test_a_child_cannot_answer_for_itself(sandbox, child):
    sandbox.add_stand_in("two", "south")
    child("ask", shell("touch a"))
    steps = f"DO:run routedeck approve {next_request(sandbox).id} 2>&1"
    said = sandbox.run(
        "delegate", steps, "--route", "two", "--permission", "full", "--cwd", sandbox.user
    ).out
    assert "OPERATOR_ONLY" in said


def test_a_foreground_command_asks_inline_and_ignores_keys_typed_earlier(sandbox, child, terminal):
    child("ask", shell("touch a"), shell("touch b"), options=None)
    person = terminal("delegate", "Go.", "--permission", "ask")
    person.press("y", "enter")
    for asked, answer in enumerate("ny", 1):
        person.wait_until(lambda text, asked=asked: text.count("allow once") == asked)
        person.press(answer, "enter")
    assert person.wait_for_exit() == 0
    person.wait_for("touch a", "touch b", "Finished")
    assert [file.name for file in sandbox.project.iterdir()] == ["b"]


async def test_what_is_allowed_for_a_run_holds_for_its_revision_but_not_for_a_fork(rig):

    await rig.delegate("job", "ask", review=requests.ReviewTerms(cycles=2))
    await rig.propose()
    await rig.allow(for_run=True)
    await rig.answer()
    await rig.answer(verdict("partial"))
    assert (await rig.propose()).result()
    await rig.answer()
    await rig.answer(verdict("verified"))
    await rig.request(requests.Fork(source="job", prompt="Again."))
    assert not (await rig.propose()).done()

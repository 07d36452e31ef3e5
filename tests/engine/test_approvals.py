"""Under `ask` and `edit`, what a child may not do unasked waits for the operator."""

import time

import pexpect
import pytest

from tests.kit.model_server import Call, calling
from tests.kit.sandbox import ROUTEDECK, eventually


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
    return eventually(lambda: sandbox.seat().views.requests())[0]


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
    sandbox.run("approve", next_request(sandbox).id, "--for-run")
    assert next_request(sandbox).kind == "edit"
    assert (sandbox.project / "b").exists()
    sandbox.kill_engine()
    assert sandbox.json("requests") == []
    child("ask", shell("touch d"), options=None)
    sandbox.run("send", "job", "Again.")
    assert sorted(file.name for file in sandbox.project.iterdir()) == ["a", "b", "d"]


def test_waiting_pauses_the_deadline(sandbox, child):
    child("ask", write("a"), options=("--background", "--deadline", "3"))
    request = next_request(sandbox)
    time.sleep(3.2)
    sandbox.run("approve", request.id)
    sandbox.run("wait", "job")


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


def test_a_foreground_command_asks_inline_and_ignores_keys_typed_earlier(sandbox, child):
    child("ask", shell("touch a"), shell("touch b"), options=None)
    arguments = ["delegate", "Go.", "--permission", "ask"]
    person = pexpect.spawn(
        ROUTEDECK, arguments, env=sandbox.env, cwd=sandbox.project, encoding="utf-8"
    )
    person.sendline("y")
    for name, answer in (("a", "n"), ("b", "y")):
        person.expect(f"touch {name}")
        person.expect("allow once")
        person.sendline(answer)
    person.expect("Finished")
    person.expect(pexpect.EOF)
    assert [file.name for file in sandbox.project.iterdir()] == ["b"]

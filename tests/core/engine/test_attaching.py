"""A person in a writer's session: the folder is theirs, and what changes there is recorded."""

import sys

import pytest

from routedeck.core.model import requests
from tests.kit.git import git
from tests.kit.sandbox import eventually


@pytest.mark.parametrize("ending", ["leaves", "is killed", "outlasts the engine"])
def test_an_attached_writer_holds_its_folder_and_its_changes_count(sandbox, terminal, ending):
    git(sandbox, "init", "-q")
    sandbox.add_stand_in("one", "north")
    interface = sandbox.folder / "agent"
    backend = sandbox.config["backends"]["one"]
    interface.write_text(
        f'#!/bin/sh\ncase "$*" in *--own*) echo mine > theirs.txt; echo Open; read line;;\n'
        f'*) exec {sys.executable} "$@";; esac\n'
    )
    interface.chmod(0o700)
    backend["command"][0] = str(interface)
    backend["modes"]["full"] = {"attach_args": ["--own", "{session}"]}
    sandbox.save()
    sandbox.run("delegate", "DO:write first.txt", "--id", "job", "--permission", "full")

    screen = terminal("attach", "job")
    screen.wait_for("Open")
    if ending == "outlasts the engine":
        sandbox.kill_engine()
    sandbox.run("delegate", "DO:write other.txt", "--id=next", "--permission=full", "--background")
    eventually(lambda: sandbox.row("next").reason == "FOLDER_BUSY")
    screen.signal(9) if ending == "is killed" else screen.press("enter")
    sandbox.context().client.request(requests.Wait(id="next"))
    diff = sandbox.run("diff", "job").out
    assert ["first.txt" in diff, "theirs.txt" in diff, "other.txt" in diff] == [True, True, False]
    assert sandbox.row("job").session == "released"

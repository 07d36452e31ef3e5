"""Checking the set-up and editing its files, without leaving the console."""

import pytest

from tests.kit.sandbox import eventually
from tests.tui.console.scene import configure


@pytest.fixture
def editor(sandbox):
    """Makes $EDITOR a shell script, which has the file as $1."""

    def becomes(script):
        (sandbox.bin / "edit").write_text(f"#!/bin/sh\n{script}\n")
        (sandbox.bin / "edit").chmod(0o755)

    sandbox.env["EDITOR"] = "edit"
    return becomes


def test_a_first_config_is_kept_only_if_it_is_saved(sandbox, terminal, editor):
    config = sandbox.home / "config.toml"
    console = terminal()
    console.wait_for("describe your own endpoint")
    editor('cat "$1"; read _')
    console.press(",")
    console.wait_for("# max_concurrent")
    console.press("enter")
    eventually(lambda: not config.exists())
    console.wait_for("Nothing was saved")

    editor("no-such-editor")
    console.press(",")
    console.wait_for("was not found")
    assert not config.exists()

    uncomment = "read _; read _; read _; while read -r line; do echo ${line#?}; done"
    editor(f"{{ {uncomment}; }} < $1 > $1.new; cat $1.new > $1")
    console.press(",")
    console.wait_for("Found 1 route", "· small")
    assert sandbox.json("routes")[0]["model"] == "qwen3-coder"


def test_a_slip_in_either_file_is_opened_by_the_mend_key(sandbox, terminal, editor):
    configure(sandbox)
    good = (config := sandbox.home / "config.toml").read_text()
    (sandbox.user / "config.toml").write_text(good)
    (sandbox.user / "console.toml").write_text('[keys]\ndelegate = "I"')
    config.write_text(f"nonsense\n{good}")
    (sandbox.home / "console.toml").write_text("theme = 3")
    editor('cat "$HOME/${1##*/}" > "$1"')
    console = terminal()
    for name in ("config.toml", "console.toml"):
        console.wait_for(f"{name} has an error", f"F5 edit {name}")
        console.press("f5")
    assert "has an error" not in console.wait_for("Found 4 routes", "I delegate")


def test_a_slip_is_the_reason_given_and_its_mending_reaches_an_open_dialog(sandbox, terminal):
    sandbox.save()
    (config := sandbox.home / "config.toml").write_text("nonsense")
    console = terminal()
    console.wait_for("config.toml has an error")
    console.press("d")
    console.wait_until(lambda text: text.count("F5 edit config.toml") == 2)
    configure(sandbox)
    console.wait_for("Found 4 routes")
    console.press("d")
    console.wait_for("probes atlas first")
    config.write_text("nonsense")
    console.wait_for_gone("probes atlas first")
    sandbox.save()
    console.wait_for("probes atlas first")


def test_a_refusal_that_names_the_config_is_mended_and_the_task_is_kept(sandbox, terminal, editor):
    sandbox.add_stand_in("one", "north")
    (sandbox.user / "good").write_text((sandbox.home / "config.toml").read_text())
    sandbox.config["pools"] = {}
    sandbox.save()
    editor('cat "$HOME/good" > "$1"')
    console = terminal()
    console.wait_for("Found 1 route")
    console.type("dDO:say kept-task")
    console.wait_for("F5 edit config.toml")
    console.press("f5")
    console.wait_for("probes one first", "DO:say kept-task")
    console.press("enter")
    console.wait_for("  kept-task")


def test_the_sheet_shows_what_the_commands_print(sandbox, terminal, editor):
    configure(sandbox)
    (sandbox.home / "roles").mkdir()
    (sandbox.home / "roles" / "odd.toml").write_text('description = "See [/src/x]"')
    console = terminal(size=(200, 70))
    console.wait_for("Found 4 routes")
    console.press("H")
    for command in ("doctor", "backends", "roles", "capacity"):
        printed = sandbox.run(command).out.splitlines()
        console.wait_for(f"● {command}", *printed[:40])
        console.press("right")
    editor('echo nonsense >> "$1"')
    console.wait_for("● doctor")
    console.press(",")
    console.wait_for("✗ config", "is not valid TOML")
    assert not (sandbox.home / "journal.db").exists()

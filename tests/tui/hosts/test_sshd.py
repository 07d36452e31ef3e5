"""Other hosts through real OpenSSH, each in its own network namespace."""

import getpass
import re
import tomllib

import pytest

from tests.kit.git import git
from tests.kit.manual import example
from tests.kit.sandbox import ROUTEDECK, eventually
from tests.kit.terminal import Terminal
from tests.tui.monitor.witness import Trace, contents, press_every_key

pytestmark = pytest.mark.real
CONFIG, SCRIPT = example("guides/hosts", "toml", "ssh"), example("guides/hosts", "sh", "--host")


def with_a_run(far, name, prompt="DO:say Hello"):
    far.add_stand_in("atlas", "north")
    far.run("delegate", prompt, f"--id={name}", f"--intent={name}", "-b")
    return far


def as_a_repository(far):
    (far.user / ".gitconfig").write_text("[user]\nname=Test\nemail=test@example.com\n")
    git(far, "init", "-qb", "main")
    git(far, "commit", "--allow-empty", "-qm", "Begin")


def test_delegate_approve_read_and_land_by_keys_across_a_cut_link(sandbox, ssh_hosts, terminal):
    build = ssh_hosts.add("build")
    build.add_stand_in("atlas", "north")
    build.config["projects"] = {"~/shop": {"worktree": True}}
    build.save()
    as_a_repository(build)
    ssh_hosts.add("spare")
    team = with_a_run(ssh_hosts.add("team", "monitor"), "theirs")
    sandbox.project = sandbox.user / "shop"
    sandbox.project.mkdir()
    go = build.folder / "go"

    console = terminal()
    console.wait_for("hosts 3/3", re.compile(r"theirs +team +shop"))
    console.type("/host:build\r")
    steps = f"DO:ask-write note.txt Rounded. DO:say ' so far. ' DO:wait {go} DO:say 'And on.'"
    console.type(f"d{steps}\x0frounding")
    console.press("shift+tab", "shift+tab")
    console.wait_for("Delegate · on build", "probe")
    console.press("right")
    console.wait_for("It asks you before")
    console.press("enter")
    console.wait_for("1 needs you")
    console.press("n")
    console.wait_for("allow once", "Rounded.")
    console.press("y")
    console.wait_for("1 working", "allowed so")

    ssh_hosts.cut("build")
    screen = console.wait_for("hosts 2/3", re.compile("rounding +✗ build .* last seen"))
    assert "working" not in screen
    go.touch()
    eventually(lambda: build.context().views.listing("runs").rows(0, 1)[0].status == "done")
    ssh_hosts.plug_in("build")
    console.wait_for("hosts 3/3", "allowed so far. And on.", "✓ rounding")

    console.press("i")
    console.wait_for("note.txt", re.compile(r"\+ +Rounded\."), "esc back")
    console.press("L")
    console.wait_for("One commit goes on main")
    console.press("enter")
    eventually(lambda: (build.project / "note.txt").exists())
    console.wait_for("landed")
    assert len(git(build, "log", "--oneline").splitlines()) == 2
    assert len(team.context().views.listing("runs")) == 1
    assert not (sandbox.home / "journal.db").exists()


@pytest.mark.long
def test_a_link_that_goes_silent_is_noticed_and_comes_back(ssh_hosts, terminal):
    build = with_a_run(ssh_hosts.add("build"), "job", "DO:wait go DO:say Finished")
    console = terminal()
    console.wait_for("1 working", "● job")
    ssh_hosts.unplug("build")
    assert "working" not in console.wait_for("hosts 0/1", "last seen")
    (build.project / "go").touch()
    ssh_hosts.plug_in("build")
    console.wait_for("✓ job", "Finished", seconds=60)


@pytest.mark.long
def test_what_ssh_really_says_is_explained(sandbox, ssh_hosts):
    ssh_hosts.add_dead("dead")
    for name in ("locked", "new", "changed", "hung", "jumped", "gate", "bare"):
        far = ssh_hosts.add(name)
    (far.user / ".profile").write_text(f"PATH={far.bin}")
    (ssh_hosts.folder / "locked.host" / "authorized_keys").write_text("")
    other = ssh_hosts.folder / "other_hosts"
    other.write_text(f"* {(ssh_hosts.folder / 'user.pub').read_text()}")
    ssh_hosts.set_option("new", "UserKnownHostsFile /dev/null")
    ssh_hosts.set_option("changed", f"UserKnownHostsFile {other}")
    ssh_hosts.set_option("gate", "HostName 10.77.7.2")
    ssh_hosts.set_option("jumped", "ProxyJump gate\nHostName 127.0.0.1")
    ssh_hosts.freeze("hung")
    found = {host["name"]: host["reason"] for host in sandbox.json("hosts")}
    assert found.pop("hung") in ("HOST_SILENT", "HOST_UNREACHABLE")
    assert found == {
        "dead": "HOST_UNREACHABLE",
        "locked": "HOST_LOGIN_REFUSED",
        "new": "HOST_KEY_UNKNOWN",
        "changed": "HOST_KEY_CHANGED",
        "jumped": "NO_ROUTES",
        "gate": "NO_ROUTES",
        "bare": "HOST_NO_ROUTEDECK",
    }


@pytest.mark.long
def test_attesting_takes_a_person_at_a_terminal(sandbox, ssh_hosts, terminal):
    build = ssh_hosts.add("build")
    build.add_stand_in("atlas", "north")
    words = ["attest", "atlas", "--basis=Read it.", "--domain", "--host=build"]
    sandbox.run(*words, "--by=A script", status=None)
    command = terminal(*words, "--by=Ada")
    command.wait_for("Record this statement?")
    command.type("y\r")
    assert command.wait_for_exit() == 0

    def states():
        return {row["by"]: row["state"] for row in build.json("attestations")}

    assert states() == {"A script": "requested", "Ada": "attested"}
    console = terminal()
    console.wait_for("1 needs you")
    console.press("n")
    console.wait_for("confirm in my name")
    console.press("y")
    console.wait_for("0 need you")
    console.type("1aGrace\tRead it too.\r")
    eventually(lambda: states() == dict.fromkeys(("A script", "Ada", "Grace"), "attested"))


@pytest.mark.long
def test_the_guides_commands_run(sandbox, ssh_hosts):
    build = with_a_run(ssh_hosts.add("build"), "rounding")
    sandbox.config |= tomllib.loads(CONFIG.text.replace("me@", f"{getpass.getuser()}@"))
    sandbox.save()
    with Terminal(["/bin/sh", "-ec", SCRIPT.text], env=sandbox.env, cwd=sandbox.project) as shell:
        assert shell.wait_for_exit(60) == 0, shell.text
    assert len(build.context().views.listing("runs")) == 2


@pytest.mark.long
def test_no_key_of_an_operators_console_does_anything_on_a_monitored_host(sandbox, ssh_hosts):
    team = with_a_run(ssh_hosts.add("team", "monitor"), "job")
    team.run("wait", "job")
    team.run("engine", "stop")
    trace = Trace(team.folder)
    team.program.unlink()
    team.program.symlink_to(trace.program)
    before = contents(team.user)
    for words in ([], ["watch"]):
        with Terminal([ROUTEDECK, *words], env=sandbox.env, cwd=sandbox.project) as console:
            console.wait_for("✓ job")
            if words:
                press_every_key(console)
                continue
            console.type("/host:team\r")
            for key in "rsfFdPaKQ":
                console.press("2", key)
                console.wait_for("this key can only monitor it")
    assert contents(team.user) == before
    assert trace.acts() == []

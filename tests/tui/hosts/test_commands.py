"""`--host`, `hosts` and `doctor`, through a stand-in for ssh."""

import contextlib
import signal

import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.config.settings import HostSettings
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import Attest, Delegate
from routedeck.tui.services.hosts import open_host
from tests.kit.command_lines import ROOT
from tests.kit.sandbox import eventually
from tests.kit.ssh import ALLOWED

GREETING = """echo 'routedeck-link {"protocol": %d, "version": "9.0"}'"""
BROKEN = {
    "dead": ("echo 'ssh: connect: Connection refused' >&2; exit 255", "HOST_UNREACHABLE", "true"),
    "locked": (
        "echo 'Permission denied (password).' >&2; exit 255",
        "HOST_LOGIN_REFUSED",
        "ssh-add",
    ),
    "new": ("echo 'Host key verification failed.' >&2; exit 255", "HOST_KEY_UNKNOWN", "ssh new"),
    "bare": ("exit 127", "HOST_NO_ROUTEDECK", "program"),
    "old": (
        "echo 'This key can only monitor. [MONITOR_ONLY]' >&2; exit 3",
        "HOST_TOO_OLD",
        "there",
    ),
    "ahead": (GREETING % 2, "HOST_VERSION", "on this machine"),
    "behind": (GREETING % 0, "HOST_VERSION", "on behind"),
    "flood": ("exec cat /dev/zero", "HOST_PROTOCOL", "same version"),
}


def test_work_with_tools_needs_a_folder_that_the_host_has(sandbox, build):
    sandbox.project = sandbox.user / "elsewhere"
    sandbox.project.mkdir()
    writer = ("--host=build", "delegate", "DO:write a.txt one", "--permission=edit")
    refused = sandbox.run(*writer, status=2)
    assert "build has no ~/elsewhere" in refused.err and "--cwd" in refused.err
    assert not (build.user / "a.txt").exists()
    assert sandbox.json(*writer, "--cwd=~/shop")["cwd"] == str(build.project)
    sandbox.run("--host=build", "ask", "DO:say Hello")


def test_a_command_runs_there_with_the_environment_of_a_login(sandbox, build):
    sandbox.project = sandbox.user / "shop"
    sandbox.project.mkdir()
    run = sandbox.json("delegate", "--host", "build", "-", stdin=b"DO:env FROM_LOGIN")
    assert (run["output"], run["cwd"]) == ("on-build", str(build.project))
    assert build.row(run["id"]).status == "done"
    assert sandbox.row(run["id"]) is None
    refused = sandbox.run("--host=build", "show", "it's $(gone)", status=2)
    assert '"it\'s $(gone)"' in refused.err
    assert "`routedeck --host build runs`" in refused.err
    assert "Welcome" not in refused.out + refused.err


def test_hosts_and_doctor_say_what_is_wrong_and_how_to_fix_it(sandbox, hosts, build):
    for name, (script, _, _) in BROKEN.items():
        hosts.script(name, script)
    hosts.add("team", "metadata")
    found = {host["name"]: host for host in sandbox.json("hosts")}
    for name, (_, reason, fix) in BROKEN.items():
        assert (found[name]["state"], found[name]["reason"]) == ("down", reason)
        assert fix in found[name]["hint"]
    connected = {name: host["access"] for name, host in found.items() if not host["reason"]}
    assert connected == {"build": "operator", "team": "metadata-only"}
    assert all("-oBatchMode=yes" in call for call in hosts.calls())

    sandbox.config["hosts"] = {"locked": {"ssh": "locked"}}
    sandbox.save()
    assert "ssh-copy-id locked" in sandbox.run("doctor", status=1).out
    assert sandbox.json("runs", "--host", "locked", status=1)["reason"] == "HOST_LOGIN_REFUSED"
    assert sandbox.json("runs", "--host", "nowhere", status=2)["reason"] == "UNKNOWN_HOST"


@pytest.mark.long
@pytest.mark.parametrize("table", [{"ssh": "-oProxyCommand=x"}, {"ssh": "a", "program": "/a'b"}])
def test_a_host_cannot_be_an_option_or_a_script(sandbox, hosts, table):
    sandbox.config["hosts"] = {"odd": table}
    sandbox.save()
    assert sandbox.json("hosts", status=2)["reason"] == "BAD_CONFIG"
    assert not hosts.calls()


@pytest.mark.long
def test_the_program_can_be_named(sandbox, build):
    (build.user / ".profile").write_text("")
    assert sandbox.json("hosts")[0]["reason"] == "HOST_NO_ROUTEDECK"
    build.program.rename(build.user / "my deck")
    sandbox.config["hosts"]["build"]["program"] = "~/my deck"
    sandbox.save()
    assert sandbox.json("hosts")[0]["state"] == "connected"


def test_what_a_host_prints_cannot_control_the_terminal(sandbox, hosts):
    hosts.script("odd", GREETING % 1 + r"; printf 'a\033]52;c;eA==\007\033[2J\033[31mb' >&2")
    assert sandbox.run("runs", "--host", "odd").err == "a\x1b[31mb"


@pytest.mark.long
def test_only_the_operator_reaches_a_host(sandbox, hosts, build):
    sandbox.add_stand_in("atlas", "north")
    bare = f"env -i HOME={sandbox.user} PATH={sandbox.bin} routedeck"
    for command in ("routedeck runs --host build", f"{bare} runs --host build", f"{bare} hosts"):
        run = sandbox.json("delegate", f"DO:run {command}", "--permission", "full")
        assert "OPERATOR_ONLY" in run["output"]
    assert "OPERATOR_ONLY" in sandbox.run("mcp", "--host", "build", status=3).err
    for command in ("runs --host build", "--host build runs", "hosts"):
        assert sandbox.as_monitor(command, status=None).status in (2, 3)
    assert not hosts.calls()


@pytest.mark.long
def test_a_monitor_key_runs_only_the_reading_commands(sandbox, hosts):
    hosts.add("team", "monitor")
    for verb in ROOT.commands.keys() - {"watch"} | {"link"}:
        sandbox.run("--host", "team", verb, "--help", status=0 if verb in ALLOWED else 3)


@pytest.mark.long
def test_a_script_cannot_attest_there(sandbox, build):
    words = ["attest", "atlas", "--by=Ada", "--basis=Read it.", "--domain", "--host=build"]
    sandbox.run(*words, status=None)
    assert [row["state"] for row in build.json("attestations")] == ["requested"]
    host = open_host(sandbox.context(), "build", HostSettings(ssh="build"))
    with contextlib.closing(host.link):
        host.session.wait_for("connected")
        claimed = Attest(route="atlas", by="Grace", basis="Read it.", domain=True, confirmed=True)
        waiting = host.request(claimed)
    assert waiting["state"] == "requested"
    refused = sandbox.json("approve", waiting["id"], "--host=build", status=3)
    assert refused["reason"] == "TERMINAL_REQUIRED"


@pytest.mark.long
@pytest.mark.unforked
@pytest.mark.parametrize("key", ["usual", "monitor"])
def test_version_0_3_is_told_to_upgrade(sandbox, hosts, old_version, key):
    far = hosts.add("old")
    far.env |= old_version
    hosts.serve("old", far, key)
    assert sandbox.json("hosts")[0]["reason"] == "HOST_TOO_OLD"


@pytest.mark.long
def test_ctrl_c_reaches_the_far_command(sandbox, build):
    command = sandbox.start("delegate", "DO:sleep 60", "--id=job", "--host=build")
    build.until_state("job", "RUNNING")
    command.send_signal(signal.SIGINT)
    command.communicate()
    assert command.returncode == 130
    eventually(lambda: build.row("job").status == "cancelled")


def test_an_engine_carries_out_each_id_once(sandbox):
    sandbox.add_stand_in("atlas", "north")
    client, request = sandbox.context().client, Delegate(prompt="Go.", scope=Scope(cwd="/"))
    first = client.request(request, once="a" * 32)
    assert client.request(request, once="a" * 32) == first
    sandbox.kill_engine()
    with pytest.raises(Problem) as refused:
        client.request(request, once="a" * 32)
    assert refused.value.reason == "ALREADY_RECEIVED"
    assert len(sandbox.context().views.listing("runs")) == 1

"""Through a real OpenSSH server, with the lines of docs/guides/monitoring.md in authorized_keys."""

import re
import shlex
import socket

import psutil
import pytest

from tests.kit.harness_files import Journal
from tests.kit.journals import Scribe
from tests.kit.manual import example
from tests.kit.sandbox import eventually, is_running
from tests.manual import reader
from tests.tui.monitor.witness import Trace, choose_every_palette_entry, contents, press_every_key

pytestmark = pytest.mark.real
WITH_A_USUAL_KEY = example("guides/monitoring", "sh", "routedeck watch").script
WITH_A_MONITOR_KEY = example("guides/monitoring", "sh", "# the monitor").script


def test_the_monitor_shows_changes_as_they_happen(sandbox, busy, state_root, ssh):
    console = ssh.terminal("monitor")
    console.wait_for("watch: read-only", re.compile("job .*working"), "wf-1")
    (sandbox.project / "go").touch()
    console.wait_for(re.compile("job .*done"))
    Journal(state_root).assignment("later", intent="just-written")
    console.wait_for("just-written")


def test_the_guides_commands_run(sandbox, ssh):
    def typed(key, line):
        client = shlex.join(map(str, [ssh.bin / "ssh", *ssh.options(key)]))
        reader.put_on_path(sandbox, "ssh", f'exec {client} "$@"')
        return reader.shell(sandbox, line.replace("you@host", "127.0.0.1"))

    with Scribe(sandbox.home) as scribe:
        evidence = scribe.evidence(route := scribe.route("atlas", "north"))
        scribe.run("auth-scan", route, evidence, "Scan the sign-in.")
    monitor, listing, following = WITH_A_MONITOR_KEY.splitlines()
    for key, line in ("usual", WITH_A_USUAL_KEY), ("monitor", monitor):
        with typed(key, line) as console:
            console.wait_for("watch: read-only", "Scan the sign-in.")
    for line, shown in (listing, b'"id":"auth-scan"'), (following, b"Scan the sign-in."):
        with typed("monitor", line) as command:
            assert (command.wait_for_exit(), shown in command.raw) == (0, True), command.text


@pytest.mark.long
def test_no_key_or_palette_entry_does_anything(sandbox, busy, dsh, ssh):
    trace = Trace(sandbox.folder)
    ssh.program.unlink()
    ssh.program.symlink_to(trace.program)
    before = contents(sandbox.user, sandbox.project), sandbox.sql("SELECT * FROM events")

    def start():
        console = ssh.terminal("monitor")
        console.wait_for("Working", "wf-1")
        return console

    press_every_key(start())
    assert choose_every_palette_entry(start) > 0
    assert trace.acts() == []
    assert (contents(sandbox.user, sandbox.project), sandbox.sql("SELECT * FROM events")) == before
    assert is_running(busy)


def test_the_keys_read_and_do_nothing_else(sandbox, busy, ssh):
    before = contents(sandbox.user, sandbox.project)
    assert "DO:say Working" in ssh.run("monitor", "routedeck show job --json").json["prompt"]
    assert "prompt" not in ssh.run("metadata", "show job --json").json
    assert ssh.run("metadata", "logs job --json").json["reason"] == "METADATA_ONLY"
    ssh.terminal("metadata", "watch").wait_for("metadata only")
    made = sandbox.project / "made"
    for key in ("monitor", "metadata"):
        assert ssh.run(key, "runs --all --json").json[0]["id"] == "job"
        for command in ("cancel job", "engine stop", f"touch {made}", f"runs; touch {made}", "sh"):
            outcome = ssh.run(key, command)
            assert (outcome.status, "MONITOR_ONLY" in outcome.err) == (3, True), command
        for command in (f"runs > {made}", f"runs $(touch {made})", f"runs | touch {made}", ""):
            assert ssh.run(key, command).status == 2, command
    assert contents(sandbox.user, sandbox.project) == before
    assert is_running(busy)


@pytest.mark.parametrize(("key", "passes"), [("usual", 1), ("monitor", 0), ("metadata", 0)])
def test_only_a_usual_key_copies_files_and_forwards(sandbox, busy, ssh, key, passes):
    copy = sandbox.folder / "copy"
    fetch = f"get {sandbox.home}/config.toml {copy}\n".encode()
    ssh.run(key, program="sftp", flags=["-S", ssh.bin / "ssh", "-b", "-"], stdin=fetch)
    assert copy.exists() == passes

    back = ssh.run(key, "runs", flags=["-R", f"{ssh.spare_port()}:127.0.0.1:{ssh.port}"])
    assert ("forwarding failed" not in back.err) == passes
    engine = sandbox.folder / "e"
    engine.symlink_to(sandbox.home / "engine.sock")
    for target in (f"127.0.0.1:{ssh.port}", engine):
        port = ssh.spare_port()
        ssh.start(key, flags=["-N", "-L", f"127.0.0.1:{port}:{target}"])
        with socket.socket() as near:
            eventually(lambda near=near, port=port: near.connect_ex(("127.0.0.1", port)) == 0)
            assert _greeted(near) == passes


def _greeted(connection):
    try:
        return bool(connection.recv(1))
    except ConnectionResetError:
        return False


@pytest.mark.parametrize("command", ["watch", "logs -f job", "logs -f job, with no terminal"])
def test_a_dropped_link_ends_the_command_and_not_the_run(sandbox, busy, ssh, command):
    asked, _, no_terminal = command.partition(",")
    if no_terminal:
        client = ssh.start("monitor", asked)
        client.stdout.readline()
    else:
        client = ssh.terminal("monitor", asked)
        client.wait_for("Working")
    (monitor,) = ssh.monitors()
    psutil.Process(client.pid).kill()
    eventually(lambda: not is_running(monitor.pid))
    assert is_running(busy)
    assert sandbox.row("job").state == "RUNNING"

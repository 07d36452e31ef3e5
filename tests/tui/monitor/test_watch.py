"""`routedeck watch` on homes that it cannot write, or that are not there yet."""

import os
import sys

import pytest

from tests.kit.sandbox import ROUTEDECK, eventually, is_running
from tests.kit.terminal import Terminal
from tests.tui.monitor.witness import Trace, contents

# Root ignores permissions, so it becomes an ordinary user who owns the same files.
ORDINARY = ["/usr/bin/unshare", "--map-user=1000", "--map-group=1000"] * (os.geteuid() == 0)


@pytest.mark.parametrize(
    ("engine", "shown"), [("running", "working"), ("stopped", "cut off"), ("killed", "lost")]
)
def test_it_works_on_a_home_that_it_cannot_write(sandbox, busy, dsh, engine, shown):
    if engine == "stopped":
        pid = sandbox.engine_pid()
        sandbox.run("engine", "stop")
        eventually(lambda: not is_running(pid))
        assert (sandbox.home / "journal.db-wal").stat().st_size == 0
    elif engine == "killed":
        sandbox.kill_engine()
    modes = {path: path.stat().st_mode for path in [sandbox.user, *sandbox.user.rglob("*")]}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        probe = [*ORDINARY, sys.executable, "-c", f"open('{sandbox.home}/journal.db-shm', 'a')"]
        with Terminal(probe, env=sandbox.env) as writer:
            writer.wait_for("PermissionError")
        with Terminal([*ORDINARY, ROUTEDECK, "watch"], env=sandbox.env) as console:
            console.wait_until(lambda text: shown in _line_of("job ", text) and "wf-1" in text)
            if engine == "running":
                (sandbox.project / "go").touch()
                console.wait_until(lambda text: "done" in _line_of("job ", text))
            console.press("q")
            assert console.wait_for_exit() == 0
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def _line_of(name, text):
    return next((line for line in text.splitlines() if name in line), "")


def test_it_creates_nothing_for_a_missing_home_and_shows_one_that_appears(sandbox):
    trace = Trace(sandbox.folder)
    with Terminal([trace.program, "watch"], env=sandbox.env) as console:
        console.wait_for("watch: read-only")
        console.press("q")
        assert console.wait_for_exit() == 0
    assert contents(sandbox.user, sandbox.folder / "tmp") == {}
    with Terminal([trace.program, "watch"], env=sandbox.env) as console:
        console.wait_for("watch: read-only")
        sandbox.add_stand_in("atlas", "north")
        sandbox.run("delegate", "DO:say Hello", "--intent=greeting")
        console.wait_for("greeting")
    assert trace.acts() == []


def test_the_trace_does_see_a_command_that_acts(sandbox):
    trace = Trace(sandbox.folder)
    with Terminal([trace.program, "init"], env=sandbox.env) as console:
        assert console.wait_for_exit() == 0
    assert any("config.toml" in line for line in trace.acts())

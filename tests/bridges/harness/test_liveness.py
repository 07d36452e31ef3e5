"""Real processes stand in for the harness."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from routedeck.bridges.harness.sessions.liveness import LivenessCheck
from routedeck.core.model.records.status import QUIET_AFTER_MS
from tests.kit.harness_files import Log

STAND_IN = """
import fcntl, sys
for lock in map(open, sys.argv[1:]):
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
print(flush=True)
sys.stdin.read()
"""
RESTLESS = """
import fcntl, itertools, sys, time
lock = open(sys.argv[1])
print(flush=True)
for change in itertools.cycle([fcntl.LOCK_EX, fcntl.LOCK_UN]):
    fcntl.flock(lock, change)
    time.sleep(0.0001)
"""
sees_locks = pytest.mark.skipif(not Path("/proc/locks").exists(), reason="no lock table here")


@contextmanager
def running(script, *locks, program=STAND_IN, **env):
    script.write_text(program)
    command = [sys.executable, script, *locks]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline()
            yield child
        finally:
            child.kill()


def standing(reader, log):
    return reader.run(log.id).state, reader.run(log.id).status, reader.live


@sees_locks
def test_the_lock_tells_working_from_quiet_waiting_and_crashed(home, reader, tmp_path):
    log = Log(home).start()
    with running(tmp_path / "holder", log.lock):
        assert standing(reader.settle(), log) == ("running", "working", True)
        assert reader.later(QUIET_AFTER_MS * 2)
        assert standing(reader, log) == ("running", "quiet", True)
        reader.refresh([log.event("approval/asked", id="1").path])
        assert standing(reader, log) == ("running", "waiting", True)
    assert reader.refresh(())
    assert standing(reader, log) == ("crashed", "crashed", False)
    with running(tmp_path / "holder", log.lock):
        reader.refresh([log.end("interrupted").start().path])
        assert standing(reader, log) == ("running", "quiet", True)


@sees_locks
def test_a_loaded_session_is_live_between_turns(home, reader):
    with Log(home).start().end().held() as log:
        assert standing(reader.settle(), log) == ("completed", "done", True)


@sees_locks
def test_a_turn_closed_just_before_the_lock_went_is_never_shown_as_crashed(home, reader):
    with Log(home).start().held() as log:
        reader.settle()
        log.end()
    seen = set()
    for _ in range(2):
        reader.refresh(())
        seen.add(reader.run(log.id).status)
    assert seen <= {"working", "done"}
    assert "done" in seen


def test_without_a_lock_a_harness_process_on_this_home_decides(home, reader, tmp_path):
    with (
        running(tmp_path / "dsh", DSH_HOME=str(tmp_path / "another")),
        running(tmp_path / "editor", DSH_HOME=str(home)),
    ):
        with running(tmp_path / "dsh", DSH_HOME=str(home)):
            log, earlier = Log(home, version=0).start(), Log(home, "old", version=0, at=1).start()
            assert standing(reader.settle(), log) == ("running", "working", True)
            assert reader.run(earlier.id).status == "crashed"
        assert reader.refresh(())
        assert standing(reader, log) == ("crashed", "crashed", False)


def test_a_log_that_grows_with_no_writer_in_sight_is_not_called_crashed(home, reader):
    log = Log(home).start()
    assert standing(reader.settle(), log) == ("crashed", "crashed", False)
    reader.refresh([log.say("Still here.").path])
    assert standing(reader, log) == ("open", "working", False)
    reader.later(QUIET_AFTER_MS * 2)
    assert standing(reader, log) == ("open", "unknown", False)


@sees_locks
def test_no_lock_is_missed_in_a_long_table_that_changes_while_it_is_read(tmp_path):
    with ExitStack() as stack:
        logs = [stack.enter_context(Log(tmp_path, f"s{number}").held()) for number in range(150)]
        locks = [(status.st_dev, status.st_ino) for status in (log.lock.stat() for log in logs)]
        script = tmp_path / "restless"
        stack.enter_context(running(script, script, program=RESTLESS))
        for _ in range(500):
            assert all(map(LivenessCheck().holds, locks))

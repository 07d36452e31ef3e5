"""Real process trees, each of which hides from one way of finding descendants."""

import asyncio
import os
import secrets
import signal
import subprocess
import sys

import psutil
import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.base.process_id import ProcessId
from routedeck.core.base.processes import MARK_VARIABLE, ChildProcess, end_tree, with_descendants
from tests.kit.sandbox import eventually, is_running, until

ENV = {"PATH": os.defpath}
TREE = """
import os, signal, sys, time
tricks = sys.argv[1:]
if os.fork():
    sys.stdin.read()
    os._exit(7)
if "group" in tricks: os.setpgid(0, 0)
if "session" in tricks: os.setsid()
if "deaf" in tricks: signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "orphan" in tricks:
    parent = os.getpid()
    if os.fork(): os._exit(0)
    while os.getppid() == parent: time.sleep(0.001)
script = "echo $$; exec /bin/sleep 600"
os.execve("/bin/sh", ["sh", "-c", script], {} if "bare" in tricks else os.environ)
"""


@pytest.fixture
def mark():
    mark = secrets.token_hex(8)
    yield mark
    end_tree(mark, [])


@pytest.fixture
async def grow(tmp_path, mark):
    """Starts a child, which exits when its input closes, and returns it with its descendant."""
    made = []

    async def grow(tricks="", suffix=""):
        argv = [sys.executable, "-c", TREE, *tricks.split()]
        child = await ChildProcess.start(argv, cwd=tmp_path, env=ENV, mark=mark + suffix)
        made.append((child, ProcessId.of(psutil.Process(int(await child.stdout.readline())))))
        return made[-1]

    yield grow
    for child, descendant in made:
        if process := descendant.find():
            process.kill()
        await child.end()


@pytest.mark.parametrize(
    "tricks", ["group", "session bare", "session orphan", "group orphan bare", "session deaf"]
)
async def test_ending_a_child_ends_its_descendants(grow, tricks):
    child, descendant = await grow(tricks)
    await child.end()
    assert child.returncode == -signal.SIGTERM
    assert not descendant.find()


@pytest.mark.parametrize("tricks", ["session", "group bare"])
async def test_descendants_are_found_after_the_child_has_exited(grow, tricks):
    child, descendant = await grow(tricks)
    child.stdin.close()
    assert await child.exited() == 7
    assert descendant.find()
    await child.end()
    assert not descendant.find()


async def test_a_descendant_that_escapes_cannot_keep_a_reader_or_writer_waiting(grow):
    child, _ = await grow("session orphan bare")
    (root,) = child.members
    root.find().kill()
    child.stdin.write(b"x" * 1_000_000)
    writing = asyncio.gather(child.stdin.drain(), return_exceptions=True)
    await child.end()
    await writing
    assert await child.stdout.read() == b""


async def test_a_tracked_descendant_is_ended_with_no_parent_session_or_mark(grow, mark):
    child, descendant = await grow("session bare")
    (known,) = with_descendants([child.members])
    child.stdin.close()
    await child.exited()
    await asyncio.to_thread(end_tree, mark, known)
    assert not descendant.find()


async def test_ending_goes_on_when_its_caller_is_cancelled(grow):
    child, descendant = await grow("deaf")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(child.end(), 0.01)
    await until(lambda: child.ended)
    assert not descendant.find()


async def test_a_child_spares_a_longer_mark_and_a_prefix_ends_both(grow, mark):
    first, _ = await grow(suffix="-1")
    _, tenth = await grow(suffix="-10")
    await first.end()
    assert tenth.find()
    await asyncio.to_thread(end_tree, mark, [])
    assert not tenth.find()


async def test_a_reused_pid_is_left_alone(grow):
    _, stranger = await grow()
    earlier = stranger._replace(born=stranger.born - 1)
    assert earlier.find() is None
    await asyncio.to_thread(end_tree, secrets.token_hex(8), [earlier])
    assert stranger.find()


async def test_trees_that_overlap_are_each_complete(grow):
    child, descendant = await grow()
    outer, inner, again = with_descendants(
        [[ProcessId.of(psutil.Process())], child.members, [ProcessId.of(psutil.Process())]]
    )
    assert inner == {*child.members, descendant}
    assert inner < outer & again


def test_a_process_that_carries_the_mark_does_not_end_itself(mark):
    code = f"from routedeck.core.base.processes import end_tree; end_tree({mark!r}, [])"
    assert subprocess.run([sys.executable, "-c", code], env={MARK_VARIABLE: mark}).returncode == 0


async def test_stderr_keeps_its_end_and_no_part_of_a_word(tmp_path, mark):
    code = "import sys; sys.exit('k' * 1_000_000 + ' the end')"
    child = await ChildProcess.start([sys.executable, "-c", code], cwd=tmp_path, env=ENV, mark=mark)
    await child.exited()
    await child.end()
    assert child.stderr == "the end"


@pytest.mark.parametrize("argv", [["no-such-program"], ["/"], ["true", "a\0b"]])
async def test_a_program_that_cannot_start_is_a_problem(tmp_path, mark, argv):
    with pytest.raises(Problem) as raised:
        await ChildProcess.start(argv, cwd=tmp_path, env=ENV, mark=mark)
    assert raised.value.reason == "PROGRAM_NOT_STARTED"


async def test_a_start_that_is_cancelled_halfway_ends_and_leaves_nothing(tmp_path, mark):
    noted, others = tmp_path / "pid", psutil.Process().children()
    argv = ["sh", "-c", "sleep 600 & echo $! > pid; wait"]
    starting = asyncio.create_task(ChildProcess.start(argv, cwd=tmp_path, env=ENV, mark=mark))
    while set(psutil.Process().children()) <= set(others):
        await asyncio.sleep(0)
    # This holds up the loop, as a busy engine would, before the pipes are connected.
    sleeper = int(eventually(lambda: noted.exists() and noted.read_text()))
    starting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await starting
    assert not is_running(sleeper)

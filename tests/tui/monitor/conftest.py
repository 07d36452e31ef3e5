import pytest

from tests.kit.harness_files import Journal, Ledger, Log
from tests.kit.real_harness import real_harness
from tests.kit.sandbox import eventually
from tests.kit.ssh import ssh

__all__ = ["real_harness", "ssh"]


@pytest.fixture
def dsh(sandbox):
    """The harness's default home, which does not exist yet."""
    return sandbox.user / ".dsh"


@pytest.fixture
def state_root(dsh):
    return dsh / "portable-multi-agent-state"


@pytest.fixture
def busy(sandbox, dsh, state_root):
    """A row in every pane, and the pid of a stand-in that works until the file `go` exists."""
    sandbox.add_stand_in("atlas", "north")
    sandbox.run(
        "delegate", "DO:say Working DO:pid pid DO:wait go", "-b", "--id=job", "--intent=job"
    )
    journal = Journal(state_root)
    journal.qualify()
    journal.assignment("draft")
    journal.review("check", "draft")
    Ledger(dsh).create(Log(dsh, "lead").start().end(), "wf-1")
    pid = sandbox.pid_in("pid")
    eventually(lambda: "Working" in sandbox.run("logs", "job").out)
    return pid

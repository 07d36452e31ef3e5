"""Runs one fork server for each pytest worker."""

import contextlib
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from select import select

import pytest

from tests.kit.forking.seams import fork_engines_and_tool_servers, through_server

_PADDING = " " * 16384
_ROOT = Path(__file__).parents[3]
_SERVER = pytest.StashKey[str]()
_address = None


def forked(argv):
    """The command line that runs this `routedeck` command as a fork, if this test allows it."""
    return through_server(_address, argv) if _address else list(argv)


@contextlib.contextmanager
def fork_server():
    """Yields its address. The process starts at the first request, which many tests never make."""
    with (
        tempfile.TemporaryDirectory(prefix="forks-", dir="/tmp") as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener,
    ):
        listener.bind(address := f"{folder}/socket")
        listener.listen(512)
        ours, theirs = socket.socketpair()
        thread = threading.Thread(target=_serve_on_demand, args=[listener, theirs], daemon=True)
        thread.start()
        with ours:
            yield address
        thread.join()


def _serve_on_demand(listener, lifeline):
    # Closing the listener makes the waiting clients fail if the server crashes.
    with listener, lifeline:
        if lifeline not in select([listener, lifeline], [], [])[0]:
            arguments = [str(listener.fileno()), listener.getsockname(), _PADDING]
            subprocess.run(
                [sys.executable, "-m", "tests.kit.forking.server", *arguments],
                cwd=_ROOT,
                env={"LANG": "C.UTF-8", "HOME": "/nonexistent", "PADDING": _PADDING},
                stdin=lifeline,
                stdout=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )


def pytest_addoption(parser):
    parser.addoption("--unforked", action="store_true", help="start every process from scratch")


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session):
    if sys.platform != "linux" or session.config.getoption("--unforked"):
        return (yield)
    with fork_server() as session.stash[_SERVER]:
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    address = item.session.stash.get(_SERVER, None)
    with pytest.MonkeyPatch.context() as patch:
        if address and not item.get_closest_marker("unforked"):
            patch.setitem(globals(), "_address", address)
            fork_engines_and_tool_servers(address, patch.setattr)
        return (yield)

"""Finds the programs that tests/install-real installed, and keeps them off the network.

A test marked `real` runs only under tests/with-real, and there it may not skip.
"""

import os
from pathlib import Path

import pytest

# Read once, since tests scrub the environment.
_FOLDER = os.environ.get("ROUTEDECK_REAL")
_STRICT = os.environ.get("ROUTEDECK_REAL_STRICT") == "1"


def installed(program):
    """The folder of node, opencode, llama, smollm, harness or openssh. Commands are in bin/."""
    _require_isolation()
    folder = Path(_FOLDER, program)
    if not (folder / ".recipe").exists():
        pytest.skip(f"{program} is not installed: run tests/install-real {program}")
    return folder


def _require_isolation():
    if not _FOLDER or not _STRICT:
        pytest.skip("real programs run only under tests/with-real")
    # A new network namespace has no route to anywhere; the variables alone prove nothing.
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    if routes:
        pytest.skip("this is not the private network of tests/with-real")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("real"):
        _require_isolation()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    skipped = report.skipped and not hasattr(report, "wasxfail")
    if _STRICT and skipped and item.get_closest_marker("real"):
        report.outcome = "failed"
        report.longrepr = f"A real test may not skip under tests/with-real. {report.longrepr[2]}"
    return report

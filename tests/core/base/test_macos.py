"""The branches for macOS, forced on Linux, with stand-ins for what its kernel and psutil do."""

import os
import sys
from pathlib import Path

import psutil
import pytest

from routedeck.core.base.process_id import ProcessId
from routedeck.core.base.system import folded, real_path
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.model.records.runs import Scope
from tests.kit.attesting import STATEMENT, at_terminal
from tests.kit.sandbox import eventually, is_running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other tests cover a real Mac")

AS_ON_MACOS = """
import socket, struct, sys
from routedeck.core.base import system

system.IS_LINUX = False
if "routedeck.tui.engine_main" in sys.orig_argv:
    import psutil

    def environ(process):
        if process.pid % 2:
            raise SystemError("returned a result with an exception set")
        return {}

    def getsockopt(self, *option, real=socket.socket.getsockopt):
        if option != (0, 2):
            return real(self, *option)
        return struct.unpack("3i", real(self, socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]

    psutil.Process.environ, socket.socket.getsockopt = environ, getsockopt
"""


def test_the_engine_probes_attests_and_ends_children(sandbox, terminal):
    (sandbox.folder / "sitecustomize.py").write_text(AS_ON_MACOS)
    sandbox.env["PYTHONPATH"] = str(sandbox.folder)
    sandbox.add_stand_in("one", "north")
    steps = "DO:grandchild pid DO:hang"
    sandbox.run("delegate", steps, "--permission=full", "--id=job", "-b")
    grandchild = sandbox.pid_in("pid")
    assert psutil.Process(sandbox.engine_pid()).cmdline()[-1] == "--detached"

    # The terminal is opened after the engine's first request.
    assert at_terminal(sandbox, "attest", "one", *STATEMENT)[0] == 0
    sandbox.run("cancel", "job")
    eventually(lambda: not is_running(grandchild))

    console = terminal(controlling=False)
    console.wait_for("job")
    console.hang_up()
    console.wait_for_exit()


def test_a_process_is_found_after_the_clock_is_set(monkeypatch):
    ours = ProcessId.of(psutil.Process())
    create_time = psutil.Process.create_time
    monkeypatch.setattr(psutil.Process, "create_time", lambda process: create_time(process) + 3600)
    assert ours.find()


@pytest.fixture
def disk_ignores_case(monkeypatch):
    def stat(path, *, real=os.stat, **options):
        found = Path("/")
        for name in Path(path).absolute().parts[1:]:
            found /= next((one for one in os.listdir(found) if folded(one) == folded(name)), name)  # noqa: PTH208
        return real(found, **options)

    monkeypatch.setattr(os, "stat", stat)


@pytest.mark.parametrize("typed", ["CAF\u00c9/Shop", "cafe\u0301/shop"])
def test_a_project_keeps_its_data_class_in_any_spelling(sandbox, disk_ignores_case, typed):
    (shop := sandbox.project / "Caf\u00e9" / "shop").mkdir(parents=True)
    sandbox.config["projects"] = {str(sandbox.project / typed): {"data_class": "confidential"}}
    sandbox.save()
    catalog = RouteCatalog(sandbox.context().home, sandbox.env, {})
    for folder in (shop, Path(str(shop).upper())):
        assert catalog.min_data_class(Scope(cwd=str(folder))) == "confidential"


def test_names_that_differ_in_case_stay_apart_on_a_disk_that_tells_them_apart(tmp_path):
    for name in ("shop", "SHOP"):
        (tmp_path / name).mkdir()
    assert [real_path(tmp_path / name).name for name in ("shop", "SHOP", "Shop")] == [
        "shop",
        "SHOP",
        "Shop",
    ]

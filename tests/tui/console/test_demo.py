import contextlib
import re
import signal

import psutil
import pytest

from tests.kit.sandbox import eventually


def left_behind(sandbox):
    """Files, and processes that were given the demo's folder."""
    scratch, processes = sandbox.folder / "tmp", []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if str(scratch) in " ".join([*process.cmdline(), process.environ().get("HOME", "")]):
                processes.append(process.cmdline())
    return [*scratch.iterdir(), *sandbox.user.iterdir(), *sandbox.project.iterdir(), *processes]


def check_gone(sandbox, demo):
    assert demo.wait_for_exit() == 0
    assert b"Traceback" not in demo.raw
    eventually(lambda: not left_behind(sandbox), 5)


def test_the_opening_and_then_the_things_to_try(sandbox, terminal):
    demo = terminal("demo")
    demo.wait_for("demo: the agents are scripted stand-ins", "auth failed")
    demo.wait_for("no tool call", "partial ▸ verified", "Your turn", seconds=90)
    demo.wait_for("version 2   stock.py was left out", re.compile("✓ stock +done"), "4/4")
    demo.press("3")
    assert b"Let me see" in demo.raw, "the author's words were shown while it worked"
    assert left_behind(sandbox)

    demo.wait_for("✓ VERIFIED", "asks: edit auth.py", "± cart.py  +3 -1")
    demo.press("n")
    demo.wait_for("+def password_hash(password, salt):", "y allow once")
    demo.press("y")
    demo.wait_for("done, to land")

    demo.type("dRead the payroll.\x0fpayroll\t\t\t")
    demo.press("right", "right", "enter")
    demo.wait_for("did not go through", "routedeck attest")
    demo.press("escape")
    demo.type("aAda Byron\tIt is a script that I have read.\r")
    demo.wait_for(re.compile("✓ atlas .* attested"))
    demo.wait_for_gone("Attest a route")
    demo.type("dRead the payroll.\x0fpayroll\t\t\t")
    demo.press("right", "right", "enter")
    # The row can show before the dialog has closed, and the footer cannot.
    demo.wait_for(re.compile("[●✓] payroll"), "q quit")
    demo.press("q")
    check_gone(sandbox, demo)


@pytest.mark.long
def test_without_git_the_child_asks_all_the_same(sandbox, terminal):
    (sandbox.bin / "git").unlink()
    demo = terminal("demo")
    demo.wait_for("partial ▸ verified", seconds=90)
    demo.press("3")
    demo.wait_for("✓ VERIFIED", "needs a git repository", "asks: edit auth.py")
    demo.press("q")
    check_gone(sandbox, demo)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_nothing_behind(sandbox, terminal, number):
    demo = terminal("demo")
    demo.wait_for(" working")
    demo.signal(number)
    check_gone(sandbox, demo)


def test_nor_does_leaving_at_the_first_frame(sandbox, terminal):
    demo = terminal("demo")
    demo.wait_for("Routes")
    demo.press("q")
    check_gone(sandbox, demo)


def test_nor_does_a_signal_before_it(sandbox, terminal):
    demo = terminal("demo")
    eventually(lambda: any((sandbox.folder / "tmp").glob("routedeck-demo-*")))
    demo.signal(signal.SIGTERM)
    check_gone(sandbox, demo)

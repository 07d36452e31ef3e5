"""Input methods, and pastes that the terminal does not mark."""

import pytest
from textual._xterm_parser import XTermParser

from routedeck.tui.console.keyboard import PASTE_VARIABLE, is_paste


@pytest.mark.parametrize("sent", ["Plan", "a\rb", "one line\r", "检查，登录", "ok\x1b[0m\x07 then"])
def test_text_that_arrives_at_once_is_a_paste(sent):
    assert is_paste(list(XTermParser().feed(sent)))


@pytest.mark.parametrize("sent", ["d", "x\r", "j" * 40 + "k\r", "teh\x7f\x7fhe\r", "dgo\t\x1b[C\r"])
def test_keys_that_a_slow_link_held_up_are_keys(sent):
    assert not is_paste(list(XTermParser().feed(sent)))


def test_a_paste_is_text_in_a_box_and_nothing_elsewhere(sandbox, terminal, model_server):
    sandbox.add_api("one", model_server, "north")
    console = terminal(env={PASTE_VARIABLE: ""})
    console.wait_for("Found 1 route")
    assert b"\x1b[>1u" in console.raw and b"\x1b[>25u" not in console.raw, "text comes as text"
    console.type("Please quit\rdelete it\r")
    console.wait_for("Pasted text is ignored here")
    console.press("f10")
    console.wait_for("Actions")
    console.type("give a task\r")
    console.wait_for("give a task", "Actions")
    console.press("enter")
    console.wait_for("What should the agent do?")
    # Longer than the terminal delivers at once.
    text = "检查登录流程\n\tthen\n" + "line\n" * 1500 + "the end\n"
    console.type(text.replace("\n", "\r"))
    console.wait_for("the end")
    console.press("ctrl+o")
    console.wait_for("Intent")
    console.type("two\r\nlines\r\n")
    console.wait_for("Intent       two lines")
    assert not (sandbox.home / "journal.db").exists(), "nothing was started"
    console.press("enter")
    console.wait_for("✓ two lines")
    (run,) = sandbox.json("runs")
    assert sandbox.json("show", run["id"])["prompt"].rstrip() == text.rstrip()

"""Requests are answered by keys, in a real terminal, and only once they could have been read."""

import re

from routedeck.core.model.records.decisions import Approval
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import Answer, ReviewTerms
from tests.kit.git import git
from tests.kit.sandbox import eventually, verdict
from tests.tui.console.scene import delegate, write_unsettled_work


def waiting(sandbox, count):
    return eventually(lambda: len(rows := sandbox.context().views.requests()) == count and rows)


def bells(console):
    """The same byte also ends the sequence that sets the pointer's shape."""
    return re.sub(rb"\x1b\]22;\w*\x07", b"", console.raw).count(b"\a")


def states(sandbox):
    return [one.state for one in sandbox.context().views.local.journal.select(Approval, "1")]


def wait_out_the_pause(terminal):
    """Returns once a console that was opened later offers its keys, however busy the machine is."""
    later = terminal()
    later.wait_for("n needs you")
    later.press("n")
    later.wait_for("y allow once")


def test_once_denied_and_for_the_run(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    console = terminal(size=(80, 24))
    console.wait_for("Found 1 route")
    long = "".join(f"line-{number}\n" for number in range(60))
    (sandbox.project / "long.txt").write_text(long)
    steps = "DO:ask-run touch once DO:wait 1 DO:ask-write long.txt short DO:wait 2"
    steps += " DO:ask-run touch a DO:ask-run touch b"

    def open_the_next(gate, asked):
        console.wait_for("Children")
        (sandbox.project / gate).touch()
        console.wait_for(asked)
        console.press("n")

    delegate(sandbox, "job", steps)
    console.wait_for("! 1 needs you", "asks: touch once", "$ touch once")

    console.type("nyyy a day")
    console.wait_for("y allow once")
    assert states(sandbox) == ["requested"]
    console.press("y")
    open_the_next("1", "asks: edit long.txt")
    assert "+short" not in console.wait_for("--- long.txt", "-line-0", "↓ more", "d deny")
    console.press("end")
    console.wait_until(lambda text: "+short" in text and "↓ more" not in text)
    console.press("d")
    open_the_next("2", "asks: touch a")
    console.wait_for("$ touch a", "pattern  touch a", "a pattern for this run", "A always")
    console.press("A")
    console.wait_for("Allow without asking")
    console.press("backspace", "*", "enter")
    console.wait_for("✓ job")

    assert states(sandbox) == ["allowed", "denied", "allowed-always"]
    assert 'allow = ["touch *"]' in sandbox.context().home.config.read_text()
    assert all((sandbox.project / name).exists() for name in ("once", "a", "b"))
    assert (sandbox.project / "long.txt").read_text() == long
    eventually(lambda: bells(console) == 4)  # three requests, and the end


def test_one_answered_elsewhere_closes_and_the_next_does_not_take_its_place(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    for count, name in enumerate(("first", "second"), 1):
        delegate(sandbox, name, f"DO:ask-run touch {name}", folder=name)
        rows = waiting(sandbox, count)
    console = terminal()
    console.wait_for("2 need you")
    console.press("1", "n")
    console.wait_for("$ touch first", "y allow once")
    sandbox.context().client.request(Answer(id=rows[0].id, allow=False))
    console.wait_for("answered elsewhere")
    wait_out_the_pause(terminal)
    console.press("y", "tab")
    console.wait_for("$ touch second", "y allow once")
    assert states(sandbox) == ["denied", "requested"]
    sandbox.context().client.request(Answer(id=rows[1].id, allow=False))
    console.wait_for("Children", "answered elsewhere")
    assert b"asks to" not in console.raw, "they were there before the console was"


def test_a_question_is_answered_and_a_cut_off_writer_undone(sandbox, terminal):
    judges = "DO:quiet-run cat ../verdict"
    sandbox.add_stand_in("author", "north")
    sandbox.add_stand_in("judge", "south", f"--script={judges}")
    declared = sandbox.folder / "verdict"
    declared.write_text(verdict("needs-clarification", clarifications=["Which colour?"]))
    git(sandbox, "init", "-q")
    console = terminal()
    delegate(sandbox, "paint", "Paint it.", "readonly", review=ReviewTerms(id="loop"))
    console.wait_for("1 needs you")
    console.press("n")
    console.wait_for("Which colour?", "enter answer")
    declared.write_text(verdict("verified"))
    console.type("\rBlue, and quite dark.\r")
    console.wait_for("needs-clarification ▸ verified", "✓ verified")
    assert b"Blue, and quite dark." in sandbox.stored_bytes()

    delegate(sandbox, "cut", "DO:write half.txt unfinished DO:exit", "full")
    console.wait_for("1 needs you")
    console.press("n")
    console.wait_for("cut was cut off", "+unfinished", "U undo them")
    console.press("U")
    console.wait_for("Children")
    assert not (sandbox.project / "half.txt").exists()
    assert sandbox.context().views.local.journal.get(Run, "cut").decision == "undone"


def test_a_monitor_sees_requests_and_cannot_answer(sandbox, terminal):
    write_unsettled_work(sandbox)
    monitor, blind = terminal("watch"), terminal("watch", "--metadata-only")
    for one, shown in ((monitor, "rm -r .cache"), (blind, "hides what is asked")):
        one.wait_for("n needs you")
        one.press("n")
        one.wait_for("Needs you", shown)
    wait_out_the_pause(terminal)
    assert "allow" not in monitor.raw.decode() + monitor.text
    monitor.press("y", "a", "d", "f2", "delete", "enter", "tab")
    monitor.wait_for("2 of 4")
    blind.press("tab", "tab", "tab")
    blind.wait_for("4 of 4")
    assert not re.search(rb"pytest|subtotal|half up|agent died", blind.raw)
    assert not (sandbox.home / "engine.log").exists(), "no engine was asked"


def test_the_answers_can_have_keys_that_mean_something_else_on_the_panes(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    (sandbox.home / "console.toml").write_text('[keys]\nyes = "j"\nno = "n"\nyes_to_all = "+"')
    delegate(sandbox, "job", " ".join(f"DO:ask-run touch {name}" for name in ("a", "b", "c")))
    console = terminal()
    for name, key in (("a", "j"), ("b", "n"), ("c", "+")):
        console.wait_for(f"$ touch {name}")
        if "Needs you" not in console.text:
            console.press("!")
        console.wait_for(f"$ touch {name}", "j allow once", "n deny", "+ pattern")
        console.press(key)
        console.wait_for_gone(f"$ touch {name}")
    sandbox.until_state("job", "COMPLETED")
    assert sorted(one.name for one in sandbox.project.iterdir()) == ["a", "c"]


def test_no_letter_answers_while_the_keys_cannot_be_read(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    delegate(sandbox, "job", "DO:ask-run touch made")
    waiting(sandbox, 1)
    (sandbox.home / "console.toml").write_text('theme = "ligth"\n[keys]\nyes = "a"\nno = "y"')
    console = terminal(size=(100, 14))
    console.wait_for("n needs you")
    console.press("n")
    console.wait_for("F2 allow once", "del deny", "F3 pattern", "F6 always", "$ touch made")
    # The default letters, and those of the file. Each restarts the pause, and so redraws the keys.
    for letter in "yad":
        drawn = console.raw.count(b"allow once")
        console.press(letter)
        eventually(lambda drawn=drawn: console.raw.count(b"allow once") > drawn)
        assert states(sandbox) == ["requested"]
    console.press("f2")
    eventually(lambda: states(sandbox) == ["allowed"])

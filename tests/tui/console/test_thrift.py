"""What the console loads, and what it sends when little happens."""

import sys

import pytest

from tests.kit.journals import Scribe, fill_journal
from tests.kit.terminal import Terminal
from tests.tui.console.scene import configure, write_harness_work

HEAVY = {"pydantic", "pydantic_ai", "acp", "mcp", "anthropic", "openai"}
TELLING_IMPORTS = """
import atexit, pathlib, sys
atexit.register(lambda: pathlib.Path("imports").write_text(" ".join(sys.modules)))
from routedeck.tui.main import main
main()
"""
TELLING_FIRST_PAINT = """
import os, pathlib, sys
from routedeck.tui.console.app import Console
from routedeck.tui.main import main

Console.on_load = lambda self: setattr(self.stylesheet, "reparse", lambda: sys.exit("parsed twice"))

def tell(self):
    sheets = [pathlib.Path(path).name for path, _ in self.stylesheet.source]
    pathlib.Path("imports").write_text(" ".join([*sys.modules, *sheets]))
    os._exit(0)

Console._after_first_paint = tell
main()
"""
NOT_FOR_THE_FIRST_ROWS = (
    *HEAVY,
    *("psutil", "tomlkit", "pygments", "markdown_it", "watchfiles", "re2", "typer"),
    *("routedeck.bridges.harness", "routedeck.core.engine", "routedeck.core.ipc"),
    *("routedeck.core.rules.prompts", "routedeck.core.text.redaction"),
    *("routedeck.tui.commands", "routedeck.tui.link", "routedeck.tui.services.hosts"),
    *(
        f"routedeck.tui.console.{name}"
        for name in ("dialogs", "pages", "recap", "operator_actions")
    ),
    *(f"routedeck.tui.display.{name}" for name in ("diff", "races", "trials", "transcript")),
    "screens.tcss",
)


@pytest.fixture
def telling(sandbox):
    configure(sandbox)
    fill_journal(sandbox.home, 3)
    write_harness_work(sandbox)
    argv = [sys.executable, "-c", TELLING_IMPORTS]
    return lambda *more: Terminal([*argv, *more], env=sandbox.env, cwd=sandbox.project)


def imports_of(sandbox, program):
    assert program.wait_for_exit() == 0, program.text
    return set((sandbox.project / "imports").read_text().split())


@pytest.mark.parametrize("words", [[], ["watch"]])
@pytest.mark.usefixtures("telling")
def test_the_first_rows_wait_for_nothing_that_they_do_not_need(sandbox, words):
    argv = [sys.executable, "-c", TELLING_FIRST_PAINT, *words]
    with Terminal(argv, env=sandbox.env, cwd=sandbox.project) as console:
        loaded = imports_of(sandbox, console)
    assert "console.tcss" in loaded
    assert {name for name in loaded if name.startswith(NOT_FOR_THE_FIRST_ROWS)} == set()


def test_the_console_and_its_dialogs_load_no_heavy_library(sandbox, telling):
    with telling() as console:
        console.wait_for("wf-3f2a")
        dialogs = {"d": "Delegate", "r": "Written by", "a": "Attest a route", "F": "This deletes"}
        for key, title in dialogs.items():
            console.press(key)
            console.wait_for(title)
            console.press("escape")
        console.press("q")
        assert imports_of(sandbox, console) & {*HEAVY, "textual"} == {"textual"}


@pytest.mark.parametrize(
    "command", ["routes", "runs", "reviews", "workflows", "show run-000000", "logs run-000000"]
)
def test_nor_do_the_reading_commands(sandbox, telling, command):
    with telling(*command.split()) as program:
        assert imports_of(sandbox, program) & {*HEAVY, "textual", "typer"} == {"typer"}


def come_to_rest(console):
    console.wait_until(lambda _: not console.sent_during(0.5))


def test_at_rest_nothing_is_sent_and_quiet_children_cost_little(sandbox, terminal):
    """Both at once, for longer than the console takes between its full looks."""
    configure(sandbox)
    fill_journal(sandbox.home, 50)
    busy_home = sandbox.folder / "busy"
    with Scribe(busy_home) as scribe:
        scribe.pose_as_engine()
        route = scribe.route("one")
        evidence = scribe.evidence(route)
        scribe.at -= 31_000
        for number in range(20):
            scribe.run(f"quiet-{number}", route, evidence, state="RUNNING", ago=number * 10)
    idle = terminal()
    busy = terminal("watch", env={"ROUTEDECK_HOME": str(busy_home)}, size=(132, 72))
    idle.wait_for("auth-scan-0")
    busy.wait_for("◐ quiet-19")
    come_to_rest(idle)
    come_to_rest(busy)
    before, shown = (len(idle.raw), len(busy.raw)), busy.text
    busy.wait_until(lambda text: text != shown, 90)  # the ages move on
    come_to_rest(busy)
    assert len(idle.raw) == before[0]
    # Ages move once in ten seconds at most, and the budget is 300 bytes a second.
    assert len(busy.raw) - before[1] < 3000


def test_a_streamed_word_repaints_one_line(sandbox, terminal):
    with Scribe(sandbox.home) as scribe:
        route = scribe.route("one")
        run = scribe.run("talk", route, scribe.evidence(route), "Go.", said=[("text", "One")])
        console = terminal("watch")
        console.wait_for("One")
        come_to_rest(console)
        before = len(console.raw)
        scribe.say(run, ("text", " more"))
        console.wait_for("One more")
        assert len(console.raw) - before < 600

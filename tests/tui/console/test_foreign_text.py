"""Whatever users and models write is shown as it is, and does nothing to the terminal."""

import json

import pytest
from rich.cells import cell_len

from routedeck.core.base.errors import Problem
from routedeck.tui.console.operator_app import OperatorConsole
from tests.kit import harness_files
from tests.kit.journals import Scribe
from tests.tui.console.hostile import BRACKETS, TEXT, write_everywhere
from tests.tui.console.scene import NOON, configure, screen_lines, seen

SHOWN = " ".join([*BRACKETS, "abc"])
PASTED = f"\x1b[200~{' '.join(BRACKETS)} a\x07b\x00c\x1b[201~"
ROOMY = (330, 50)


def test_our_own_text_in_every_pane_and_dialog(sandbox, terminal):
    write_everywhere(sandbox, TEXT)
    console = terminal(size=ROOMY)
    kinds = ("text", "thought", "tool", "result", "error", "note")
    console.wait_for(f"● {SHOWN}", f"╭─ {SHOWN}", f"/{SHOWN}", *(f"{k}: {SHOWN}" for k in kinds))
    for keys, wanted in (
        ("s", f"Reply to {SHOWN}"),
        ("x", f"Cancel {SHOWN}?"),
        ("Gr", f"Review {SHOWN}"),
        ("n", f"stated by   {SHOWN}"),
        ("n\t", f"$ {SHOWN}"),
        ("F", f"Forget {SHOWN}?"),
        ("f", f"Fork {SHOWN}"),
        ("\r", f"major     {SHOWN}"),
        ("c", f"prompt      {SHOWN}"),
        ("o", f"Go to · {SHOWN}"),
        ("=", f"/{SHOWN}"),
        ("1", f"→ {SHOWN}"),
        ("3", f"review of {SHOWN}"),
        (f"d{PASTED}\x0f{PASTED}", f"Intent       {SHOWN}"),
        (f"/{BRACKETS[0]}", f"Reviews /{BRACKETS[0]}"),
    ):
        console.type(keys)
        console.wait_for(wanted)
        console.press("escape")
    check_harmless(console)


def check_harmless(console):
    console.press("q")
    assert console.wait_for_exit() == 0
    for sequence in (b"\x1b[2J", b"\x1b]0;t", b"\x00"):
        assert sequence not in console.raw


def test_the_harnesss_text_in_every_pane(sandbox, terminal):
    text, shown, home = f"{TEXT} a\ud83db", f"{SHOWN} a\ufffdb", sandbox.user / ".dsh"
    log = harness_files.Log(home).start(text).call("bash", command=text).result(text).say(text)
    log.event("todo/write", todos=[{"content": text, "status": "pending"}]).end()
    ledger = harness_files.Ledger(home)
    ledger.create(log, "wf-1", stages=(text,), analysis=text)
    ledger.adapt(log, text, successCriteria=[text])
    journal = harness_files.Journal(home / "portable-multi-agent-state", at=NOON)
    journal.qualify(harness_files.TERRA | {"model": BRACKETS[0]})
    journal.assignment("work", intent=text, prompt=text, output=text)
    journal.review("loop-review-1", "work", verdict=harness_files.verdict(summary=text))
    console = terminal("watch", size=ROOMY)
    console.wait_for(f"❯ {shown}", f"bash {shown}", f"→ {shown}", f"○ {shown}")
    for key, wanted in (("1", f"╭─ {BRACKETS[0]}"), ("3", f"review of {shown}"), ("4", "stages")):
        console.press(key)
        console.wait_for(wanted)
    console.wait_for(f"+ criterion: {shown}", f"version 2   {shown}")
    check_harmless(console)


def test_an_escape_split_between_pieces(sandbox, terminal):
    with Scribe(sandbox.home) as scribe:
        route = scribe.route("one")
        run = scribe.run("split", route, scribe.evidence(route), "Go.")
        console = terminal("watch")
        console.wait_for("❯ Go.")
        for piece, shown in (("<a\x1b[", "<a"), ("2Jb\x1b]0", "<ab"), (";t\x07c\x00>", "<abc>")):
            scribe.say(run, ("text", piece))
            console.wait_for(shown)
    check_harmless(console)


def test_broken_unicode_from_an_agent_survives_a_restart(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    sandbox.run("delegate", "DO:surrogate DO:split-emoji", "--id", "odd")
    said = sandbox.json("show", "odd")["output"]
    assert said.startswith("a\ufffdb") and said.count("\ufffd") == 1, json.dumps(said)
    for _ in range(2):
        console = terminal("watch")
        console.wait_for(said)
        check_harmless(console)


async def test_a_toast(sandbox, at_noon):
    console = OperatorConsole(sandbox.context())
    async with console.run_test(size=ROOMY, notifications=True) as pilot:
        console.report(Problem("ODD", TEXT, TEXT))
        assert (await seen(pilot, SHOWN)).count(SHOWN) == 2


@pytest.mark.parametrize("columns", [79, 80, 81])
async def test_wide_characters_keep_the_borders_straight(sandbox, at_noon, columns):
    family = "👨\u200d👩\u200d👧"
    text = "审查认证流程" * 30 + family
    route, *_ = configure(sandbox)
    with Scribe(sandbox.home) as scribe:
        scribe.run("zh", route, scribe.evidence(route), "Go.", said=[("text", text)], intent=text)
    console = OperatorConsole(sandbox.context())
    async with console.run_test(size=(columns, 24)) as pilot:
        await seen(pilot, family)
        lines = screen_lines(console)
    assert {cell_len(line) for line in lines} == {columns}
    assert {line[-1] for line in lines[1:-2]} == set("╮│╯")
    below_the_prompt = "".join(lines[:-2]).partition("❯ Go.")[2].partition("It was read-only")[0]
    assert below_the_prompt.translate(dict.fromkeys(map(ord, "│▐ "))) == text

"""Random keys, clicks, pastes and sizes over hostile text. `--long` goes on for longer."""

import random
import string
import sys

import pytest

from routedeck.core.model.records.runs import Run
from tests.kit.journals import Scribe
from tests.kit.sandbox import eventually, is_running
from tests.kit.terminal import KEYS, Terminal
from tests.tui.console import scene
from tests.tui.console.hostile import TEXT, write_everywhere

HOSTILE = f"{TEXT} 审查认证流程 👩‍👩‍👧‍👦 e\u0301\u0301 \u202eabc\t\r \u200b {{0}} %s $accent"
_MARKDOWN = "\n# *a\n> - ```\n| a | b |\n|-|-|\n| 审 |\n\n```py\n'''\n" + "x" * 9000
_LEAVING = {"ctrl+z"}
_SIZES = [(1, 1), (5, 3), (20, 8), (40, 60), (79, 24), (80, 24), (132, 38), (200, 50)]
# The real consoles, but that nothing leaves, and that no random name is written to.
_LAUNCH = """
import os, sys
from routedeck.tui.console.app import Console
from routedeck.tui.console.launch import launch
from routedeck.tui.console.operator_app import OperatorConsole
from routedeck.tui.services.context import OperatorContext, ReadOnlyContext

for kind in (Console, OperatorConsole):
    kind.ACTIONS = [one for one in kind.ACTIONS if one.name not in ("quit", "export")]
context = OperatorContext if sys.argv[1] == "operator" else ReadOnlyContext
sys.exit(launch(context(os.environ, metadata_only=sys.argv[1] == "metadata")))
"""


def gesture(lots):
    x, y = lots.randint(1, 90), lots.randint(1, 30)
    button = lots.choice([0, 0, 2, 64, 65])
    kinds = {
        lots.choice(string.ascii_letters + string.punctuation + "12345审"): 10,
        KEYS[lots.choice(sorted(set(KEYS) - _LEAVING))]: 4,
        KEYS[lots.choice(["enter", "down", "down", "tab", "right"])]: 5,
        KEYS["escape"]: 4,
        f"\x1b[<{button};{x};{y}M\x1b[<{button};{x};{y}m": 3,
        f"\x1b[200~{HOSTILE}\x1b[201~": 0.5,
    }
    return lots.choices(list(kinds), list(kinds.values()))[0]


def answers(console):
    """A refused key drops those behind it, so this may take several tries."""
    assert is_running(console.pid), console.raw[-3000:].decode(errors="replace")
    console.press(*["escape"] * 5, "f1")
    return b"Filter terms" in console.sent_during(1)


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("context", ["operator", "monitor", "metadata"])
def test_nothing_that_a_hand_can_do_crashes_the_console(sandbox, request, context):
    lots = random.Random(f"{context}{request.config.getoption('seed')}")
    write_everywhere(sandbox, HOSTILE)
    scene.write_harness_work(sandbox)
    sandbox.config["routes"].clear()
    sandbox.config["pools"] = {}
    sandbox.add_stand_in("one", "north")
    with Scribe(sandbox.home) as scribe:
        scribe.say(scribe.journal.get(Run, "busy"), ("text", f"{HOSTILE}{_MARKDOWN}"))
        if context == "operator":
            scribe.journal.replace_runtime_rows("engine", [])  # a real one takes over
    argv, env = [sys.executable, "-c", _LAUNCH, context], sandbox.env | {"EDITOR": ":"}
    with Terminal(argv, env=env, cwd=sandbox.project) as console:
        console.wait_for("Children")
        for _ in range(1500 if request.config.getoption("long") else 60):
            if lots.random() < 0.1:
                console.resize(*lots.choice(_SIZES))
            console.type("".join(gesture(lots) for _ in range(lots.randint(1, 6))))
            for _ in range(20):
                if not console.sent_during(0.02):
                    break
            assert is_running(console.pid), console.raw[-3000:].decode(errors="replace")
        console.resize(132, 38)
        eventually(lambda: answers(console), 120)
        assert b"\x1b]0;t" not in console.raw

"""Themes, and keys of one's own."""

import math
import re
from itertools import combinations
from pathlib import Path

import pytest
from textual.color import Color, rgb_to_lab

from routedeck.core.base.errors import BadInput
from routedeck.themes.palettes import PALETTES
from routedeck.tui.console.operator_actions import OperatorActions
from routedeck.tui.console.state import keys
from routedeck.tui.console.state.preferences import read_preferences
from routedeck.tui.console.view_actions import ViewActions
from tests.kit.sandbox import eventually
from tests.tui.console.scene import configure, write_our_work

INKS = ("plain", "strong", "dim", "accent", "info", "ok", "warn", "bad")
# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
EYES = {
    "protanopia": ((0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)),
    "deuteranopia": ((0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)),
    "tritanopia": ((1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)),
}


def linear(colour):
    parts = Color.parse(colour).normalized
    return [one / 12.92 if one <= 0.04045 else ((one + 0.055) / 1.055) ** 2.4 for one in parts]


def weighed(weights, colour):
    return sum(weight * one for weight, one in zip(weights, linear(colour), strict=True))


def contrast(*colours):
    """As WCAG defines it."""
    low, high = sorted(weighed((0.2126, 0.7152, 0.0722), one) + 0.05 for one in colours)
    return high / low


def seen_by(eye, colour):
    parts = (min(max(weighed(row, colour), 0), 1) ** (1 / 2.2) for row in EYES[eye])
    return rgb_to_lab(Color(*(round(255 * one) for one in parts)))


@pytest.mark.parametrize(
    ("name", "least"), [("dark", 4.5), ("light", 4.5), ("colour-blind", 4.5), ("high-contrast", 7)]
)
def test_every_ink_can_be_read_on_every_ground(name, least):
    palette = PALETTES[name]._asdict()
    for ground in ("background", "surface", "cursor"):
        assert [ink for ink in INKS if contrast(palette[ink], palette[ground]) < least] == []


@pytest.mark.parametrize("eye", EYES)
def test_the_colour_blind_theme_keeps_states_apart(eye):
    def nearest(name):
        colours = [seen_by(eye, getattr(PALETTES[name], ink)) for ink in INKS[3:] if ink != "info"]
        return min(math.dist(*pair) for pair in combinations(colours, 2))

    assert nearest("colour-blind") > max(25, nearest("dark"))


def background(console):
    return console.cells[3][1].bg


def test_a_theme_is_tried_chosen_and_remembered(sandbox, terminal):
    configure(sandbox)
    dotfile = sandbox.user / "dotfile.toml"
    dotfile.write_text('# Mine.\n[themes.sepia]\nbase = "light"\nbackground = "#f4ecd8"\n')
    (sandbox.home / "console.toml").symlink_to(dotfile)
    console = terminal()
    console.wait_for("Found 4 routes")
    console.press("T", "down")
    eventually(lambda: background(console) == "fcfcfa")
    console.press("escape")
    eventually(lambda: background(console) == "11151c")
    console.press("T", "up", "enter")
    eventually(lambda: 'theme = "sepia"' in dotfile.read_text())
    assert "# Mine." in dotfile.read_text()
    monitor = terminal("watch")
    eventually(lambda: background(monitor) == background(console) == "f4ecd8")
    dotfile.write_text(dotfile.read_text().replace("f4ecd8", "eee0c0"))
    eventually(lambda: background(console) == "eee0c0")


@pytest.mark.parametrize(
    ("env", "theme", "allowed"),
    [({"NO_COLOR": "1"}, "light", set()), ({}, "ansi", set(range(30, 38)))],
    ids=["NO_COLOR", "ansi"],
)
def test_no_colour_but_the_terminals_own(sandbox, terminal, env, theme, allowed):
    write_our_work(sandbox)
    (sandbox.home / "console.toml").write_text(f'theme = "{theme}"')
    console = terminal(env=env)
    console.wait_for("┃▎◐ auth-scan")
    assert [row[60].reverse for row in console.cells[3:5]] == [True, False]
    for typed, wanted in (("dab", "Task"), ("/ab", "/ab"), (":", "Actions"), ("u", "Select a")):
        console.type(typed)
        console.wait_for(wanted)
        console.press("escape")
    sent = re.findall(rb"\x1b\[([\d;]+)m", console.raw)
    assert {int(code) for one in sent for code in one.split(b";")} <= {*range(10), 39, 49, *allowed}


def test_keys_can_be_remapped_and_every_hint_follows(sandbox, terminal):
    configure(sandbox)
    (sandbox.home / "console.toml").write_text(
        '[keys]\ndelegate = ["ctrl+n", "p"]\nprobe_all = "F2"\nquit = []\ndown = "J"\n'
    )
    console = terminal()
    assert "quit" not in console.wait_for("^n delegate", "F2 probe all", "^n delegates a task")
    console.press("d", "q", "P", "1", "j", "J")
    console.wait_for("▎· birch")
    console.press("p")
    console.wait_for("Permission")
    console.press("escape", "?")
    console.wait_for("^n p     Give a task")
    assert not (sandbox.home / "journal.db").exists()


def test_a_slip_in_the_file_is_shown_and_stops_nothing(sandbox, terminal):
    configure(sandbox)
    (sandbox.home / "console.toml").write_text('[keys]\ndelgate = "x"')
    console = terminal()
    console.wait_for("console.toml has an error", 'Did you mean "delegate"?', "d delegate")
    console.press("T", "down", "enter")
    console.wait_for("▌")
    assert (sandbox.home / "console.toml").read_text() == '[keys]\ndelgate = "x"'
    assert len(sandbox.json("routes")) == 4


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('theme = "ligt"', '"light"'),
        ('[keys]\nzoom = "ctl+z"', "unknown key"),
        ('[keys]\nzoom = "shift+z"', "unknown key"),
        ('[keys]\nzoom = "x"\nhelp = ["x"]', "has the key of zoom"),
        ('[keys]\nyes = "enter"', "which dialogs need"),
        ('[keys]\nyes = "x"\nno = "x"', "has the key of yes"),
        ('[keys]\nyes = ["d", "delete"]', "keys.no is left without a key"),
        ("[keys]\nzoom = 7", "wrong value"),
        ('[themes.a]\nacent = "red"', '"accent"'),
        ('[themes.a]\naccent = "#12"', "is not a colour"),
        ('[themes.a]\nbase = "a"', "base is unknown"),
    ],
)
def test_each_slip_is_named(tmp_path, text, told):
    (file := tmp_path / "console.toml").write_text(text)
    with pytest.raises(BadInput) as refused:
        read_preferences(file)
    assert told in f"{refused.value.message} {refused.value.hint}"


def test_every_action_has_a_key_of_its_own_and_something_that_does_it():
    given = [key for action in keys.ACTIONS.values() for key in action.keys.split()]
    assert len(given) == len(set(given))
    as_written = keys.Keymap({}).keys
    assert list(keys.remapping_issues(as_written)) == []
    undone = set(keys.ACTIONS) - set(vars(OperatorActions)) - set(vars(ViewActions))
    assert undone == {action.name for action in (*keys.MOVES, keys.RECAP)}, "the app does these"


def test_the_manual_names_every_action():
    manual = (Path(__file__).parents[3] / "docs/reference/commands.md").read_text()
    names = [*keys.ACTIONS, *(one.name for one in keys.ANSWERS)]
    assert [name for name in names if f"`{name}`" not in manual] == []

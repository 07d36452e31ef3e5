"""Each pane and dialog, reached by keys. `pytest --snapshot-update` takes new pictures."""

import pytest

from routedeck.themes.palettes import PALETTES
from routedeck.tui.console.app import Console
from routedeck.tui.console.operator_app import OperatorConsole
from routedeck.tui.services import context
from routedeck.tui.services.context import ReadOnlyContext
from tests.tui.console import scene

pytestmark = pytest.mark.usefixtures("at_noon")
WIDE, SMALL = (132, 38), (80, 24)
PICTURES = {
    "children": (WIDE, "", ["grep password", "├ revise 1", "└ review 2", "1 needs you", "$0.03"]),
    "small": (SMALL, "j", ["Totals now round.", "partial ▸ verified", "full permission"]),
    "routes": (WIDE, "1 j j", ["The key was refused.", "→ Set CEDAR_KEY.", "7f3c", "p probe"]),
    "reviews": (WIDE, "3", ["✓ verified", "Discounts over 100.", "by birch · independent"]),
    "workflows": (WIDE, "4", ["version 2", "The scan found more.", "harness, view-only"]),
    "opened": (SMALL, "j j enter", ["verdict     partial", "esc back"]),
    "filtered": (WIDE, "/ a u d i t enter", ["Children /audit", "to do", "One part is done."]),
    "delegate": (SMALL, "d G o tab right", ["Go", "in your files", "✓ atlas · north", "standby b"]),
    "review": (SMALL, "j r", ["Review cart-rounding", "✓ birch · south", "Written by atlas"]),
    "attest": (SMALL, "a", ["Attest a route", "● birch", "in your name"]),
    "send": (SMALL, "s", ["Reply to auth-scan", "▸ grep password"]),
    "cancel": (SMALL, "x", ["Cancel auth-scan?"]),
    "needs-you": (SMALL, "n", ["Ada Byron", "confidential data", "y confirm in my name"]),
    "help": (WIDE, "?", ["Probe every route", "failed, crashed"]),
    "menu": (SMALL, "j f10", ["Actions", "Have it reviewed"]),
    "go-to": (SMALL, "j o", ["evidence", "partial ▸ verified · loop"]),
    "timeline": (SMALL, "w", ["╷", "━"]),
    "usage": (WIDE, "$", ["atlas · 4.4k tokens · $0.03", "█"]),
    "mend": (SMALL, "d ctrl+o tab right right tab tab right right", ["F5 attest birch"]),
}
_EVERY_FIELD = (
    "d tab right right ctrl+o tab right tab tab right right right right right tab tab right"
)
UNSETTLED = {
    "asking": (SMALL, "", ["4 need you", "asks: pytest", "asks: edit car", "$ pytest -q"]),
    "command": (SMALL, "n", ["rm -r .cache", "a patterns for this run"]),
    "edit": (SMALL, "j n", ["2 of 4", "↪", "a allow all edits in this run"]),
    "reconcile": (SMALL, "n left left", ["The agent died.", "+    return (", "U undo them"]),
    "session": (
        WIDE,
        "j j j",
        ["3 turns · 1 reconnect", "atlas-2", "subscription", "sweep/left", "+++ b/"],
    ),
    "checked": (WIDE, "3", ["verified, check failed", "1 failed, 4 passed", "1. Totals round."]),
    "apply": (SMALL, "3 A", ["applied to /srv/shop", "a check failed", "F apply it anyway"]),
    "forget": (SMALL, "j j F", ["text and sessions of cut-off", "y forget permanently"]),
    "revoke": (SMALL, "1 R", ["Ada Byron", "y revoke"]),
    "fork": (SMALL, "j j f", ["Fork cut-off", "● may edit"]),
    "every-field": (SMALL, _EVERY_FIELD, ["● general", "● a worktree", "Check", "review: birch"]),
}


def compare(snap_compare, console, size, keys, wanted, ready="wf-3f"):
    async def reach(pilot):
        await scene.seen(pilot, ready)
        while any(source.pending for source in console.views.external.values()):
            await pilot.pause()
        await pilot.press(*keys.split())
        await scene.seen(pilot, *wanted)
        console.refresh_panes()

    return snap_compare(console, terminal_size=size, run_before=reach)


def operator(sandbox):
    (folder := sandbox.user / "shop").mkdir()
    return OperatorConsole(sandbox.context(), folder)


@pytest.fixture
def busy(sandbox, at_noon):
    scene.write_our_work(sandbox)
    scene.write_harness_work(sandbox)


@pytest.mark.parametrize("name", PICTURES)
def test_console(snap_compare, sandbox, busy, name):
    assert compare(snap_compare, operator(sandbox), *PICTURES[name])


@pytest.mark.parametrize("name", UNSETTLED)
def test_unsettled(snap_compare, sandbox, name):
    scene.write_unsettled_work(sandbox)
    assert compare(snap_compare, operator(sandbox), *UNSETTLED[name], ready="n needs you")


def test_trust_and_a_suggested_check(snap_compare, sandbox, busy):
    console = operator(sandbox)
    (sandbox.user / "shop" / "Cargo.toml").touch()
    (sandbox.user / "shop" / ".routedeck.toml").write_text('check = ["make test"]')

    async def reach(pilot):
        await scene.seen(pilot, "wf-3f")
        await pilot.press("d", "tab", "right", "right")
        await scene.seen(pilot, "is not trusted", "F5 trust")
        await pilot.press("f5")
        await scene.seen(pilot, "Trust .routedeck.toml?", 'check = ["make test"]', "y trust it")
        (sandbox.user / "shop" / ".routedeck.toml").unlink()
        await pilot.press("escape", "left", "right", "ctrl+o", *["tab"] * 6)
        await scene.seen(pilot, "→ takes cargo test")
        await pilot.press("right", "space", "-", "q")
        await scene.seen(pilot, "cargo test -q")
        while console.views.external["harness"].pending:
            await pilot.pause()
        console.refresh_panes()

    assert snap_compare(console, terminal_size=SMALL, run_before=reach)


@pytest.mark.parametrize("theme", PALETTES)
def test_theme(snap_compare, sandbox, busy, theme):
    (sandbox.home / "console.toml").write_text(f'theme = "{theme}"')
    assert compare(snap_compare, operator(sandbox), SMALL, "j", ["Totals now round."])


def test_metadata_only(snap_compare, sandbox, busy):
    console = Console(ReadOnlyContext(sandbox.env, metadata_only=True))
    assert compare(snap_compare, console, WIDE, "", ["metadata only", "hides prompts"])


def test_nothing_found(snap_compare, sandbox, monkeypatch):
    # One known agent, so that the picture outlives additions to the list.
    one_agent = {"opencode": context.known_agents()["opencode"]}
    monkeypatch.setattr(context, "known_agents", lambda: one_agent)
    wanted = ["no route to a model", "your own endpoint", "OPENAI_API_KEY"]
    assert compare(snap_compare, operator(sandbox), SMALL, "", wanted, ready="Welcome")


def test_nothing_run_yet(snap_compare, sandbox):
    scene.configure(sandbox)
    wanted = ["Found 4 routes", "not probed", "Nothing is sent to a model until you ask."]
    assert compare(snap_compare, operator(sandbox), SMALL, "", wanted, ready="Welcome")

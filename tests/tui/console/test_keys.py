"""Keys in bursts, as a slow link delivers them, and where the cursor is meanwhile."""

import re

import pytest

from routedeck.core.base.structs import replace
from routedeck.core.model.records.runs import Run
from routedeck.tui.console.operator_app import OperatorConsole
from routedeck.tui.console.state.keys import ABOUT_A_ROW
from tests.kit.journals import Scribe, fill_journal
from tests.kit.sandbox import eventually
from tests.tui.console.scene import configure, write_our_work, write_unsettled_work


def pointed_at(text):
    """The label under the cursor of the Children pane."""
    found = re.search(r"││▎. ([\w-]+)", text)
    return found and found[1]


def wait_for_cursor(console, label):
    return console.wait_until(lambda text: pointed_at(text) == label and text)


def test_a_burst_reaches_the_fields_that_it_was_typed_for(sandbox, terminal):
    configure(sandbox)
    console = terminal()
    console.wait_for("Found 4 routes")
    console.type("dquit Probing x\nsecond line\t\t\t my label")
    console.press(*["shift+tab"] * 3, "!", "ctrl+p", *["tab"] * 4, "right", "right")
    console.wait_for(
        "Task         quit Probing x", "second line!", "Intent       my label", "● birch"
    )
    assert not (sandbox.home / "journal.db").exists(), "no key reached the console behind"


def test_text_for_a_dialog_that_cannot_open_does_nothing(sandbox, terminal):
    configure(sandbox)
    console = terminal()
    console.wait_for("Found 4 routes")
    console.type("sPlease quit")
    console.wait_for("Select a run")
    console.press("?")
    console.wait_for("Keys")
    assert not (sandbox.home / "journal.db").exists()


def test_a_request_cannot_be_answered_before_it_is_seen(sandbox, terminal):
    write_our_work(sandbox)
    console = terminal()
    console.wait_for("1 needs you")
    console.type("ny")
    console.wait_for("stated by", "y confirm in my name")
    console.press("escape", "?")
    assert "1 needs you" in console.wait_for("Keys")
    assert not (sandbox.home / "engine.log").exists(), "no engine was asked"


def test_a_burst_filters_moves_and_opens(sandbox, terminal):
    fill_journal(sandbox.home, 40)
    console = terminal("watch")
    console.wait_for("auth-scan-0")
    console.type("/docs\rjj\r")
    assert "Children" not in console.wait_for("docs-pass-12 ·", "Too many calls.", "esc back")
    console.press("escape", "escape", "1", "j")
    console.wait_for("▎✗ docs-pass-12", "cart-rounding-11", "birch · birch-1")


def test_the_palette_runs_an_action(sandbox, terminal):
    configure(sandbox)
    console = terminal()
    console.wait_for("Found 4 routes")
    console.press("ctrl+p", *"attest")
    console.wait_until(lambda text: "Vouch for a route" in text and "Give a task" not in text)
    console.press("enter")
    console.wait_for("Attest a route")


def test_the_selection_stays_put_while_rows_come_and_move(sandbox, terminal):
    fill_journal(sandbox.home, 40)
    console = terminal("watch")
    console.wait_for("auth-scan-0")
    console.press(*"j" * 20)
    # On its way there the cursor passes the row that it is to end on.
    console.wait_until(lambda text: (pointed_at(text) or "").endswith("-20"))
    console.press("k", "k")
    wait_for_cursor(console, "flaky-test-18")
    line = next(at for at, text in enumerate(console.lines) if pointed_at(text))
    with Scribe(sandbox.home) as scribe:
        scribe.pose_as_engine()
        route = scribe.route("new")
        evidence = scribe.evidence(route)
        for number in range(3):
            scribe.run(f"fresh-{number}", route, evidence, ago=0)
        console.wait_for("43 rows")
        console.wait_until(lambda _: pointed_at(console.lines[line]) == "flaky-test-18")
        scribe.journal.change(
            "run.started",
            scribe.journal.get(Run, "run-000018"),
            replace(scribe.journal.get(Run, "run-000018"), state="RUNNING"),
        )
        console.wait_for("▎● flaky-test-18", "fresh-0")


@pytest.mark.timeout(400)
@pytest.mark.parametrize("count", [10_000, pytest.param(100_000, marks=pytest.mark.long)])
def test_many_rows_page_to_the_end_and_back(sandbox, terminal, count):
    fill_journal(sandbox.home, count)
    console = terminal("watch")
    console.wait_for(f"{count:,} rows")
    console.press("end")
    screen = wait_for_cursor(console, f"api-audit-{count - 1}")
    numbers = [int(number) for number in re.findall(r"││.. [a-z-]+(\d+)", screen)]
    assert numbers == list(range(count - len(numbers), count))
    console.press("pageup", "pageup")
    console.wait_until(
        lambda text: (pointed_at(text) or "").endswith(f"-{count - 1 - 2 * len(numbers)}")
    )
    console.type(f"/scan-{count // 2 + 4320}\r")
    wait_for_cursor(console, f"auth-scan-{count // 2 + 4320}")
    console.press("escape", "j")
    wait_for_cursor(console, "cart-rounding-1")


def test_a_mended_config_is_taken_in_at_once(sandbox, terminal):
    sandbox.config["routes"]["one"] = {"bakend": "one"}
    sandbox.save()
    console = terminal(size=(200, 50))
    console.wait_for("config.toml has an error", "routes.one.bakend", 'Did you mean "backend"?')
    del sandbox.config["routes"]["one"]
    configure(sandbox)
    assert "has an error" not in console.wait_for("Found 4 routes")


def test_any_size_will_do(sandbox, terminal):
    fill_journal(sandbox.home, 40)
    console = terminal()
    console.wait_for("auth-scan-0")
    for columns, rows in ((3, 2), (20, 8), (200, 50), (80, 24)):
        drawn = len(console.raw)
        console.resize(columns, rows)
        # Textual can skip the full repaint if a key comes between two quick resizes.
        eventually(lambda drawn=drawn: len(console.raw) > drawn)
        if columns > 3:
            console.wait_until(lambda text: text.endswith("q quit "))
        console.press("j")
    console.wait_for("api-audit-4 ·")


async def test_a_small_terminal_names_every_key_that_acts_on_the_row(sandbox, at_noon):
    write_unsettled_work(sandbox)
    console, named = OperatorConsole(sandbox.context(), sandbox.project), set()
    async with console.run_test(size=(80, 24)) as pilot:
        for pane in "2222222223":
            await pilot.press(pane, "j")
            console.show_detail()
            footer = console.query_one("#footer").render_line(0).text
            possible = [one for one in ABOUT_A_ROW if console.can(one.name)]
            named |= {one.name for one in possible}
            unnamed = [one.name for one in possible if console.label_of(one) not in footer]
            # A handover comes first where a limit calls for it, and otherwise last.
            assert set(unnamed) - {"handover"} == {"attest"}, footer
    assert named >= {"apply", "discard", "undo", "cancel", "send", "fork", "forget", "export"}

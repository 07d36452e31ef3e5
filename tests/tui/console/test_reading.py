"""Reading a transcript: folds, pausing, finding, copying and searching, by keys and by mouse."""

import base64
import re

import pytest

from routedeck.core.base.structs import replace
from routedeck.core.model.records.runs import Run
from tests.kit.journals import Scribe, fill_journal
from tests.kit.sandbox import eventually
from tests.tui.console.scene import configure, write_our_work

ANSWER = "It is **sound**.\x1b[2J\n\n```sh\nmake check\n```"


@pytest.fixture
def scribe(sandbox):
    route, *_ = configure(sandbox)
    with Scribe(sandbox.home) as scribe:
        scribe.pose_as_engine()
        said = [("tool", "grep total"), ("result", "cart.py:9\ntax.py:4"), ("text", ANSWER)]
        scribe.run("job", route, scribe.evidence(route), "Check it.", said=said, state="RUNNING")
        yield scribe


def say(scribe, numbers):
    job = scribe.journal.get(Run, "job")
    scribe.say(job, *(("text", f"\n\nline-{number}. {'filler ' * 8}") for number in numbers))


def copied(console):
    found = re.findall(rb"\x1b]52;c;([\w+/=]*)\x07", console.raw)
    return [base64.b64decode(one).decode() for one in found]


def test_folds_open_by_key_click_or_a_find(scribe, terminal):
    console = terminal("watch")
    console.wait_for("▸ grep total  → 2 lines", "It is sound.")
    console.press("+", "m")
    console.wait_for("└ cart.py:9", "It is **sound**.")
    console.click("▾ grep")
    console.wait_for_gone("cart.py:9")
    console.type("/TAX.py")
    console.wait_for(re.compile(r"▶ +tax.py:4"), "1 found")


def test_a_paused_transcript_stands_still_and_a_followed_one_moves(scribe, terminal):
    say(scribe, range(30))
    console = terminal("watch")
    console.wait_for("line-29.", "following")
    console.press("space")
    console.wait_for("paused", "space follow")
    say(scribe, range(30, 60))
    route = scribe.route("new")
    scribe.run("other", route, scribe.evidence(route))
    assert "line-30." not in console.wait_for("✓ other", "line-29.")
    console.press("space")
    console.wait_for("line-59.", "following")


def test_a_find_reaches_the_start_of_a_long_transcript(scribe, terminal):
    say(scribe, range(5000))
    console = terminal("watch")
    console.wait_for("line-4999.")
    console.type("\r/line-3\r")
    console.wait_for("▶  line-3. ", "1,111 found")
    console.press("down")
    console.wait_for("▶  line-30. ")
    console.press("up", "up")
    console.wait_for("▶  line-3999. ")


def test_copies_go_through_the_terminal(scribe, terminal):
    console = terminal("watch")
    console.wait_for("It is sound.")
    console.type("c\rccode\r")
    eventually(lambda: len(copied(console)) == 2)
    assert copied(console) == [ANSWER.replace("\x1b[2J", ""), "make check\n"]


def test_a_monitor_without_text_copies_and_finds_none(scribe, terminal):
    console = terminal("watch", "--metadata-only")
    console.wait_for("hides prompts")
    console.press("c", "up", "enter")
    (everything,) = eventually(lambda: copied(console))
    console.type("/said:sound")
    console.wait_for("does not search")
    assert "evidence" in everything and "Check it" not in everything and "It is" not in everything


def test_a_search_opens_each_hit_at_the_phrase(sandbox, terminal):
    fill_journal(sandbox.home, 1500)
    with Scribe(sandbox.home) as scribe:
        old = scribe.journal.get(Run, "run-001400")
        scribe.say(old, ("text", "\n先审"), ("text", "查一遍\n" + "More.\n" * 200))
    console = terminal("watch")
    console.wait_for("1,500 rows")
    console.press("ctrl+f", "审", "查", "enter")
    console.wait_for("▎✓ auth-scan-1400", "▶  先审查一遍", "1 found")
    console.press("escape")
    console.wait_for("1,500 rows", "▎✓ auth-scan-1400")


def test_a_filter_needs_no_letter_key(sandbox, terminal):
    write_our_work(sandbox)
    console = terminal()
    console.wait_for("auth-scan")
    console.press("f4", *["down"] * 4, "enter")
    assert "cart-rounding  atlas" not in console.wait_for("/state:failed", "▎✗ Tidy the README.")
    console.press("f10", "enter")
    console.wait_for("Reply to Tidy the README.")


def test_the_mouse_does_what_the_keys_do(sandbox, terminal):
    write_our_work(sandbox)
    console = terminal()
    console.click("└ review 2", times=2)
    assert "Children" not in console.wait_for("verdict     verified")
    console.click("esc back")
    console.click("cedar", button=2)
    console.click("Give a task")
    console.click("may edit")
    console.wait_for("● may edit", "in your files")
    console.click("in your files")
    console.wait_for("Writes in")
    console.click("esc close")
    console.wait_for_gone("Writes in")
    console.click("1 needs you")
    console.wait_for("stated by")


def test_new_work_does_not_replace_the_row_that_is_being_read(scribe, terminal):
    console = terminal("watch")
    console.wait_for("It is sound.")
    console.press("5")
    console.wait_for("/ find")
    route = scribe.route("new")
    scribe.run("newer", route, scribe.evidence(route), "Newer.", state="RUNNING", ago=0)
    console.wait_for("● Newer.", "▎● Check it.", "It is sound.")


def test_a_menu_closes_when_its_row_leaves_the_list(scribe, terminal):
    route = scribe.route("new")
    scribe.run("next", route, scribe.evidence(route), "Next.", state="RUNNING", ago=99_000)
    console = terminal()
    console.wait_for("It is sound.")
    console.type("/state:working,quiet\r:cancel")
    console.wait_for("Actions · Check it.", "Stop it")
    scribe.journal.change(
        "run.ended",
        scribe.journal.get(Run, "job"),
        replace(scribe.journal.get(Run, "job"), state="COMPLETED"),
    )
    assert "Stop it" not in console.wait_for("has changed", "Next. ·")

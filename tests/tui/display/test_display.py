import pytest

from routedeck.core.model.verdicts import Verdict
from routedeck.core.views.rows import CycleRow, ReviewRow
from routedeck.tui.display.layout import fields
from routedeck.tui.display.layout.columns import branches, lay_out
from routedeck.tui.display.tables import COLUMNS
from tests.tui.console.scene import write_harness_work


def plain(line):
    return "".join(part.text for part in line)


def drawn(paths):
    return branches([path.replace("/", "\x01") for path in paths.split()])


def test_a_tree_shows_which_branches_go_on():
    assert drawn("a a/1 a/1/x a/1/y a/2 a/2/x b") == ["", "├ ", "│ ├ ", "│ └ ", "└ ", "  └ ", ""]


def test_a_window_may_begin_inside_a_tree():
    assert drawn("a/1/y a/2 a/3") == ["│ └ ", "├ ", "└ "]


def test_a_child_never_hangs_from_a_stranger():
    assert drawn("a b/1 b/2 c c/1") == ["", "↳ ", "↳ ", "", "└ "]


@pytest.mark.parametrize("width", [44, 60, 76, 130])
def test_a_narrow_review_keeps_its_ending_and_its_dependence(width):
    cycles = [
        CycleRow(cycle=number, review="r", verdict=Verdict(declared, True), decision="REVISE")
        for number, declared in enumerate(["failed", "partial", "partial", "partial"], 1)
    ]
    names = {"id": "r", "key": "r", "place": "1", "subject": "a-subject-with-a-very-long-name"}
    row = ReviewRow(source="local", status="partial", stop="UNCONVERGED", cycles=cycles, **names)
    (line,) = map(plain, lay_out(COLUMNS["reviews"], [row], 0, width))
    assert len(line) == width
    assert "not verified" in line
    assert "not independent" in line


def test_facts_read_as_words():
    given = {
        "allowed_tools": ["read", "grep"],
        "duration_ms": 4206,
        "held_micros": 39_663,
        "safe": False,
        "nothing": None,
        "rounds": [{"number": 1, "usage": {"input": 1200}, "reason": None}, {"number": 2}],
    }
    assert [plain([*one.lead, *one.body]) for one in fields.table(given)] == [
        "allowed tools  read, grep",
        "duration       4.2 s",
        "held           $0.04",
        "safe           no",
        "rounds         number 1 · usage (input 1,200)",
        "               number 2",
    ]


def test_show_prints_to_dos_and_batch_items_as_lists(sandbox):
    write_harness_work(sandbox)
    session, batch = (sandbox.run("show", name).out for name in ("session-1", "sweep"))
    assert [line[12] for line in session.splitlines()[2:5]] == ["✓", "●", "○"]
    assert "items       left · completed\n            right · failed" in batch
    assert not set('{}"') & set(session + batch)

"""Streamed Markdown and folded tool calls, as lines."""

from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.core.views.rows import TranscriptEntry
from routedeck.tui.display.layout.blocks import lines_of
from routedeck.tui.display.layout.highlight import marked, pattern_for
from routedeck.tui.display.layout.text import Span, paragraphs
from routedeck.tui.display.transcript.blocks import TranscriptBlocks

_PARTS = ["\n", "\n\n", " ", "    ", "word", "审查", "7", "*", "**", "_", "`", "```", "~~~", "py"]
_PARTS += ["- ", "1. ", "> ", "# ", "|", "|-|", "---", "[a](b)", "<i>", "&#27;", "\\", "\x1b[2J"]
MARKDOWN = st.lists(st.sampled_from(_PARTS), max_size=40).map("".join)


def lines(*entries, width=40, **style):
    conversation = TranscriptBlocks("/srv/shop")
    conversation.restyle(**{"unfolded": False, "as_written": False} | style)
    for entry in entries:
        conversation.add(
            [TranscriptEntry("text", entry) if isinstance(entry, str) else TranscriptEntry(*entry)]
        )
    return [list(line) for block in conversation.blocks for line in lines_of(block, width)]


def shown(*entries, **options):
    return ["".join(part.text for part in line).rstrip() for line in lines(*entries, **options)]


def test_blocks_and_marks():
    text = "# Plan\n\nUse **all** of `a|b`.\n\n3. one\n   * in\n\n| k | v |\n|-|-|\n| x | 审 |"
    assert shown(text) == [
        *("  Plan", "", "  Use all of a|b.", "", "  3. one", "     • in", ""),
        *("  k  │ v", "  ───┼───", "  x  │ 审"),
    ]
    toned = {part for line in lines(text) for part in line}
    assert {Span("Plan", "heading"), Span("all", "strong"), Span("a|b", "info")} <= toned
    assert "  Use **all** of `a|b`." in shown(text, as_written=True)


@pytest.mark.parametrize(
    "text",
    [
        "__init__.py",
        "2*3*4",
        "src/**/a/**/b",
        r"C:\_x\*",
        "[x](http://y) <b>&amp;",
        "+ added",
        "rm -rf */build/* *old*",
        "**/dist/**",
        "count(*) and count(*)",
        ">= 3.11",
        ">>> 1",
    ],
)
def test_what_only_looks_like_markup_stays(text):
    assert shown(text) == [f"  {text}"]


def test_code_and_diffs_are_toned():
    code = lines("```python\nreturn 'a'  # so\n\n**x**\n```\n```diff\n-old\n+new")
    toned = {part for line in code for part in line}
    assert {Span("return", "info"), Span("'a'", "ok"), Span("# so", "dim")} <= toned
    assert {Span("old", "bad"), Span("new", "ok")} <= toned
    assert "  │ **x**" in shown("```python\nreturn\n\n**x**")


def test_a_long_block_of_code_stays_code_in_small_stretches():
    conversation = TranscriptBlocks()
    conversation.add([TranscriptEntry("text", "```\n" + "**x**\n" * 9000)])
    assert max(len(block.text) for block in conversation.blocks) < 9000
    assert shown("```\n" + "**x**\n" * 9000) == ["  │ **x**"] * 9000


@pytest.mark.parametrize("mark", ["*", "*a ", "> ", "- ", "`", "|-", "[", "1. "])
def test_a_flood_of_marks_is_still_shown(mark):
    assert any("end" in line for line in shown(mark * 2500 + "end" + mark[::-1] * 200))


@given(MARKDOWN, st.integers(12, 60))
def test_no_word_is_lost_and_nothing_acts_on_the_terminal(text, width):
    drawn = shown(text, width=width)
    assert not Counter(filter(str.isalnum, terminal_safe(text))) - Counter("".join(drawn))
    assert all(line.isprintable() and cell_len(line) <= width for line in drawn)


@given(MARKDOWN, st.lists(st.integers(0, 100), max_size=5))
def test_where_the_stream_was_cut_makes_no_difference(text, cuts):
    ends = [0, *sorted(cuts), len(text) + 100]
    assert lines(*(text[a:b] for a, b in pairwise(ends))) == lines(text)


def test_calls_fold_to_a_line_with_what_came_of_them():
    calls = [("tool", "grep x"), ("result", "a\nb"), ("tool", "read y"), ("error", "No such.\nz")]
    assert shown(*calls) == ["▸ grep x  → 2 lines", "▸ read y  ✗ No such."]
    assert shown(*calls, unfolded=True)[:3] == ["▾ grep x", "  └ a", "    b"]


def test_a_result_is_not_given_to_one_of_several_calls():
    calls = [("tool", "read a"), ("tool", "read b"), ("result", "of a"), ("result", "of b")]
    assert shown(*calls) == ["▸ read a", "▸ read b", "▸ result  → of a", "▸ result  → of b"]


def test_a_phrase_is_found_across_a_wrap():
    wrapped = lines("审查认证流程 and more Words", width=8)
    toned, beginnings = marked(wrapped, pattern_for("认证"))
    assert [part.text.strip() for line in toned for part in line if part.tone == "found"] == [
        "认",
        "证",
    ]
    assert beginnings == [0]
    assert len(marked(wrapped, pattern_for("more words"))[1]) == 1


def test_a_short_edit_shows_its_diff_and_a_long_one_its_size():
    diff = "--- a.py\n+++ a.py\n@@ -1 +1 @@\n-old\n+new\n"
    assert shown(("tool", "edit a.py"), ("result", diff)) == [
        *("▸ edit a.py  +1 -1", "  @@ -1 +1 @@", "  -old", "  +new")
    ]
    assert shown(("tool", "edit a.py"), ("result", diff + "+more\n" * 20)) == [
        "▸ edit a.py  +21 -1"
    ]


def test_an_approval_does_not_part_a_call_from_its_result():
    entries = [("tool", "write /srv/shop/a.py"), ("note", "It was allowed."), ("result", "Done.")]
    assert shown(*entries) == ["▸ write a.py  → Done.", "· It was allowed."]


def test_a_last_note_that_the_ending_repeats_shows_once():
    limit = "No more. a is limited until 12:00."
    (conversation := TranscriptBlocks()).add([TranscriptEntry("note", limit)])
    assert conversation.followed_by(ending := paragraphs(f"{limit} It continues then.")) == ending
    assert len(conversation.followed_by(paragraphs("It was cancelled."))) == 2

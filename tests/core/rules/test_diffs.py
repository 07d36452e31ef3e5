"""What the operator is shown of a proposed edit."""

import difflib
import re

from hypothesis import given
from hypothesis import strategies as st

from routedeck.bridges.common.unified_diff import unified

files = st.lists(st.sampled_from([*"aaabbcdefgh", ""]), max_size=40).map("\n".join)


def patched(before, diff):
    old, new, at = before.splitlines(keepends=True), [], 0
    for line in diff.replace("\n\\ No newline at end of file\n", "\0").splitlines(True)[2:]:
        for part in filter(None, line.split("\0")):
            if hunk := re.match(r"@@ -(\d+)(,0)?", part):
                start = int(hunk[1]) - (not hunk[2])
                new, at = new + old[at:start], start
                continue
            if part[0] in " -":
                assert old[at] == part[1:]
                at += 1
            if part[0] in " +":
                new.append(part[1:])
    return "".join(new + old[at:])


@given(files, files)
def test_the_diff_turns_the_one_into_the_other(before, after):
    assert patched(before, unified("f", before, after)) == after


def test_a_plain_edit_reads_as_from_difflib():
    old = [f"line {number}\n" for number in range(30)]
    new = ["top\n", *old[:5], *old[6:20], "changed\n", *old[21:]]
    expected = "".join(difflib.unified_diff(old, new, "f", "f"))
    assert unified("f", "".join(old), "".join(new)) == expected


def test_scattered_edits_in_a_long_file_show_only_themselves():
    """With quadratic matching, each of these would outlast the test's time limit."""
    for line in ("row {}\n", "the same\n"):
        old = [line.format(number) for number in range(60_000)]
        new = [one if at % 3 else f"edit {at}\n" for at, one in enumerate(old)]
        signs = [one[0] for one in unified("f", "".join(old), "".join(new)).splitlines()[2:]]
        assert signs.count("+") == signs.count("-") == 20_000

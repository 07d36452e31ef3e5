"""Diffs that real git makes, as the diff screen lays them out."""

import random

import pytest
from rich.cells import cell_len

from routedeck.core.changes.diffs.user_changes import working_tree_change
from routedeck.core.model.patches import FilePatch, parse_patch
from routedeck.core.rules.line_comments import LineComment, comments_prompt, followed
from routedeck.tui.display.diff.file_view import FileView
from tests.kit.git import git

PIECES = [
    "x",
    "total",
    " ",
    "\t",
    "語",
    "é",
    "🙂",
    "\x1b[2J",
    "\f",
    "\r",
    "--",
    "++",
    "@@",
    '"""',
    "[",
]
NAMES = ["a.py", "b c.js", 'd"\t.md', "é/語.rs", "b/x b/y.c"]


def drawn(file, width=60, *, side_by_side=False):
    view = FileView(file, (), side_by_side=side_by_side)
    return [line for index in range(len(view.rows)) for line in view.draw(index, width)]


def patch_of(*lines, name="a.py"):
    return FilePatch(name, "\n".join(["\n@@ -5 +5 @@", *lines]))


def test_numbers_match_the_files_and_every_line_fills_its_width(sandbox):
    chance = random.Random(2)

    def line():
        return "".join(chance.choices(PIECES, k=chance.choice([0, 3, 8, 90])))

    def write(contents):
        for name, lines in contents.items():
            (sandbox.project / name).parent.mkdir(parents=True, exist_ok=True)
            (sandbox.project / name).write_bytes("\n".join(lines).encode())

    write(old := {name: [line() for _ in range(40)] for name in NAMES})
    git(sandbox, "init", "-q")
    git(sandbox, "add", ".")
    git(sandbox, "commit", "-qm", "Start")
    new = {name: [] for name in NAMES}
    for name in NAMES:
        for text in old[name]:
            new[name] += chance.choice([[text]] * 9 + [[], [text + "x"], [line(), text]])
    write(new)

    files = parse_patch(working_tree_change(sandbox.project, sandbox.env).diff).files
    assert sorted(file.name for file in files) == sorted(NAMES)
    for file in files:
        for one in file.lines:
            assert one.sign not in " -" or old[file.name][one.old - 1] == one.text
            assert one.sign not in " +" or new[file.name][one.new - 1] == one.text
        for width, two in ((31, False), (54, False), (61, True), (150, True)):
            texts = [
                "".join(part.text for part in one) for one in drawn(file, width, side_by_side=two)
            ]
            assert {cell_len(text) for text in texts} == {width}
            assert all(text.isprintable() for text in texts)


@pytest.mark.parametrize(
    ("lines", "marked"),
    [
        (["-total = a + b", "+# why", "+total = a * b"], ["+", "*"]),
        (["-one thing", "+quite another"], []),
        (["-same\r", "+same"], ["\\r"]),
        (["-a = 1\r", "+a = 2\r"], ["1", "2"]),
        (["-\tgo()", "+    go()"], ["    ", "    "]),
    ],
)
def test_changed_words(lines, marked):
    parts = [part for line in drawn(patch_of(*lines)) for part in line]
    assert [part.text for part in parts if part.shade.endswith("_word")] == marked


@pytest.mark.parametrize("start", [[], ["     of a docstring.", '     """']])
def test_syntax_colour_even_if_the_hunk_begins_in_a_docstring(start):
    tones = {part.text: part.tone for part in drawn(patch_of(*start, "+    return 12"))[-1]}
    assert (tones["return"], tones["12"]) == ("info", "warn")


def test_a_comment_follows_its_line_and_never_quotes_a_mask():
    moved = followed(LineComment("a.py", 5, "Why?", "b = 2"), patch_of("+a = 1", "+b = 2"))
    masked = LineComment("a.py", 9, "Not here.", "key = '[REDACTED:key]'")
    assert comments_prompt([masked, moved]).endswith("a.py:6\n> b = 2\nWhy?\n\na.py:9\nNot here.")

"""The tools of the `api` backend, against git and against plainer ways to do the same."""

import asyncio
import json
import re
import tempfile
from pathlib import Path
from types import SimpleNamespace

from hypothesis import example, given
from hypothesis import strategies as st
from pydantic_ai.messages import ToolCallPart

from routedeck.bridges.tools.tool import MAX_OUTPUT
from routedeck.bridges.tools.toolbox import Toolbox
from routedeck.core.engine.sessions.activity import SessionActivity
from routedeck.core.model.backend import SessionSpec
from tests.core.changes.repos import Repo, on_disk, write
from tests.fuzz.strategies import COSTLY, junk, mistyped, mutated, strung

CALLS = {
    "read": {"path": "a", "offset": 1, "limit": 5, "column": 1},
    "glob": {"pattern": "*", "path": ".", "limit": 5},
    "grep": {"pattern": "x", "path": ".", "glob": "*", "ignore_case": True},
    "write": {"path": "d/b", "content": "x"},
    "edit": {"path": "a", "old": "x", "new": "y", "replace_all": True},
    "shell": {"command": "true", "timeout": 1},
}
VALUES = junk(
    *(None, "\ud83d", float("nan"), 10**400, "a/" * 3000, "[z-a]", "{a,", "\\"),
    *("../outside", "link", "link/outside", "loop", "loop/../link/outside", "a/b"),
)
NAMES = ["a", "b.py", "d/a", "d/b.py", "d/e/a", "d/e/c.txt", "x y", "[a]", "审查认证流程"]
PATTERN_PARTS = ["a", "b", "d", "e", ".py", "*", "?", "/", "**/", "[a-c]", "[!a]"]


async def edits_only(proposal):
    return proposal.kind == "edit"


def call(folder, tool, arguments):
    spec = SessionSpec(cwd=Path(folder), env={}, permission="edit")
    toolbox = Toolbox(spec, SimpleNamespace(approve=edits_only, activity=SessionActivity(set)))
    return asyncio.run(toolbox.run(ToolCallPart(tool, arguments), lambda update: None))


def arguments_of(tool):
    wrong = mutated(CALLS[tool], VALUES)
    return (
        wrong | wrong.map(json.dumps) | mistyped(json.dumps(CALLS[tool]), [*'{}[",\\', "[" * 9999])
    )


@given(st.one_of([st.tuples(st.just(tool), arguments_of(tool)) for tool in CALLS]))
def test_any_call_gets_a_bounded_answer_and_stays_in_the_folder(tool_and_arguments):
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch)
        write(base, {"outside": "x hidden", "work/a": "x\n"})
        (base / "work/link").symlink_to(base)
        (base / "work/loop").symlink_to("loop")
        answer = call(base / "work", *tool_and_arguments).content
        outside = {name: one[1] for name, one in on_disk(base).items() if name[:5] != "work/"}
    assert outside == {"outside": b"x hidden"}
    assert "hidden" not in answer
    assert 0 < len(answer.encode()) <= 2 * MAX_OUTPUT


def listed(folder, pattern):
    result = call(folder, "glob", {"pattern": pattern})
    return sorted(set(result.content.split("\n")) - {"[No files match.]"})


@COSTLY
@given(
    st.lists(strung([*PATTERN_PARTS, *"!\\# []", "**", "[z-a]", "[[:lower:]]"], 4), max_size=4),
    st.booleans(),
)
@example(["bin\\", "!", "*.py"], False)
@example(["d/**/"], False)
@example(["d[!a]a"], False)
@example(["d/**", "!d/**/", "!*.py"], False)
@example(["d/*", "!d/a"], False)
@example(["*", "!*/", "!*.py"], False)
@example(["*.py", "!d"], False)
@example(["\ufeff*.py"], False)
def test_a_search_leaves_out_what_git_ignores(rules, nested):
    # git documents stars in a row after a name as one star, yet lets them cross folders.
    rules = [re.sub(r"(?<=[^/*!])\*+", "*", rule) for rule in rules]
    with tempfile.TemporaryDirectory() as base:
        repo = Repo(base)
        ignoring = {"d/.gitignore" if nested else ".gitignore": "\n".join(rules)}
        write(repo.root, dict.fromkeys(NAMES, "") | ignoring)
        seen = repo.git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]
        assert listed(repo.root, "*") == sorted(seen)


@given(
    st.lists(st.sampled_from(["d", "e", "*", "**"]), max_size=2),
    strung(PATTERN_PARTS[:7] + PATTERN_PARTS[9:], 3),
)
def test_a_glob_finds_what_pathlib_finds(folders, name):
    name = re.sub(r"\*+", "*", name) or "*"
    with tempfile.TemporaryDirectory() as scratch:
        write(folder := Path(scratch), dict.fromkeys(NAMES, ""))
        found = folder.glob("/".join([*(folders or ["**"]), name]))
        expected = {str(path.relative_to(folder)) for path in found if path.is_file()}
        assert listed(folder, "/".join([*folders, name])) == sorted(expected)


@given(st.sampled_from(["[id]", "[post-id]", "[...slug]", "[[...slug]]", "(shop)", "a+b$"]))
def test_a_file_is_found_by_its_own_name(name):
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch), {f"app/{name}/page.tsx": ""})
        assert listed(scratch, f"app/{name}/*.tsx") == [f"app/{name}/page.tsx"]


@given(
    strung(["a", "b", " ", "审", "\n", "\r\n", "\x0c"]),
    strung(["a", "b+", ".", "^", "$", "[^a]", r"\A", " ?", "|"], 4).filter(bool),
    st.integers(1, 4),
)
def test_pages_of_read_and_grep_hold_each_line_once(text, pattern, limit):
    def pages(tool, **arguments):
        found, offset = [], 1
        while offset:
            asked = arguments | {"path": "f", "limit": limit, "offset": offset}
            lines = call(scratch, tool, asked).content.split("\n")
            offset = (more := re.search(r"offset=(\d+)", lines[-1])) and int(more[1])
            found += (line for line in lines if not line.startswith("["))
        return found

    lines = re.findall(r"([^\n]*)\n|([^\n]+)", text.replace("\r\n", "\n"))
    numbered = list(enumerate(map("".join, lines), 1))
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch), {"f": text})
        assert pages("read") == [f"{number}\t{line}" for number, line in numbered]
        hits = [f"f:{number}:{line}" for number, line in numbered if re.search(pattern, line)]
        assert pages("grep", pattern=pattern) == hits


@given(strung(["a", "b", "\n", "\r\n"]), strung(["a", "b", "\n"], 4).filter(bool))
def test_an_edit_that_changes_only_letters_keeps_every_line_ending(text, old):
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch), {"f": text})
        call(scratch, "edit", {"path": "f", "old": old, "new": old.upper(), "replace_all": True})
        edited = Path(scratch, "f").read_bytes().decode()
    assert edited.lower() == text
    assert edited.replace("\r", "") == text.replace("\r", "").replace(old, old.upper())

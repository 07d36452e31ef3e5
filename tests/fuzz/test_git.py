"""Diffs, and what is read from git, against git itself."""

import contextlib
import os
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routedeck.bridges.common.unified_diff import unified
from routedeck.core.base.errors import BadInput
from routedeck.core.changes.diffs.user_changes import range_change, working_tree_change
from routedeck.core.changes.files.scan import stat_key
from routedeck.core.changes.git.repository import Repository
from tests.core.changes.repos import LINES, Repo, edited, write
from tests.fuzz.strategies import COSTLY, strung

NAMES = ["a", "d/e", "-x", "1\t2\tz", 'q"\\ \n', "翻译", "a => b", "  size: 1\tflags: 0\n"]
CONTENTS = ["", "x", "x\r\n", "\0", LINES, edited(3), edited(3, 17)]
FILES = st.dictionaries(st.sampled_from(NAMES), st.sampled_from(CONTENTS), max_size=4)
TEXTS = strung(["a\n", "b\n", "c\n", "\n", "d", "\r\n", "\x0c", "--- a\n", "\\ x\n", "@@\n"], 30)


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("fuzz"))
    for name in "ab":
        repo.commit({name: name}, f"Add {name}")
    return repo


@given(TEXTS, TEXTS)
def test_git_applies_a_proposed_diff(repo, before, after):
    write(repo.root, {"f": before})
    if before != after:
        repo.git("apply", "-p0", "--whitespace=nowarn", feed=unified("f", before, after).encode())
    assert repo.read("f") == after


@given(strung(["f", "\n", "\r", "+x", "@@"]))
def test_a_name_adds_no_line_to_a_diff(name):
    assert unified(name, "a\n", "b\n").splitlines()[2:] == ["@@ -1 +1 @@", "-a", "+b"]


@COSTLY
@given(FILES, FILES)
def test_a_turn_the_working_tree_and_the_commit_all_agree_with_git(before, after):
    with tempfile.TemporaryDirectory() as base:
        repo = Repo(base)
        repo.commit(before)
        index = {row.name: row.seen for row in Repository(repo.root, repo.env).index}
        assert index == {name.encode(): stat_key(os.lstat(repo.root / name))[1:] for name in before}

        repo.turn(dict.fromkeys(before) | after)
        turn, uncommitted = repo.work.change(), working_tree_change(repo.root, repo.env)
        patch = repo.work.patch()
        repo.commit({})
        committed = range_change(repo.root, "HEAD", repo.env)

        changed = sorted(name for name in before | after if before.get(name) != after.get(name))
        assert repo.names(turn) == repo.names(uncommitted) == repo.names(committed) == changed
        rows = [row.split("\t") for row in repo.git("show", "--numstat", "--format=").splitlines()]
        counts = [sum(int(row[side]) for row in rows if row[0] != "-") for side in (0, 1)]
        assert [turn.added, turn.removed] == [committed.added, committed.removed] == counts
        repo.git("apply", "--index", "--reverse", "--allow-empty", feed=patch)
        repo.git("diff", "--exit-code", "HEAD^")


@COSTLY
@given(strung(["HEAD", "main", "..", ".", "^", "~", "@", "{", "1}", ":", "/", "a", "-", "\0"], 4))
def test_any_revision_is_a_commit_of_the_repository_or_bad_input(repo, revisions):
    with contextlib.suppress(BadInput):
        assert set(range_change(repo.root, revisions, repo.env).log) <= {"Add a", "Add b"}

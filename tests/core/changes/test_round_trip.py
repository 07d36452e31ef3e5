"""Whatever a turn does to whatever was there, undo brings back every byte."""

import os
import shutil
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routedeck.core.changes.diffs.user_changes import range_change, working_tree_change
from tests.core.changes.repos import LINES, Repo, edited, on_disk, write

NAMES = ["a", "a/b", "a/b/c", "d/e", "-x", ":(top)*", 'q"\\ \t\n', "翻译.md", "git~1", "w.crlf"]
CONTENTS = [b"", b"x", b"1\n2\n", b"1\r\n2\r\n", b"1\r\n2\n\r", b"\0\xff", b"$Id: 1 $\n"]
FILES = st.lists(
    st.tuples(
        st.sampled_from(NAMES),
        st.sampled_from([0o644, 0o755, 0o600, "gone", "./d/", "nowhere"]),
        st.sampled_from(CONTENTS),
    ),
    max_size=6,
)


def arrange(root, files):
    for name, kind, content in files:
        path = root / name
        for part in [*reversed(path.parents), path]:
            if part.is_symlink() or part.is_file():
                part.unlink()
        shutil.rmtree(path, ignore_errors=True)
        if isinstance(kind, int):
            write(root, {name: content})
            path.chmod(kind)
            os.utime(path, (1e9, 1e9))
        elif kind != "gone":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(kind)


@settings(max_examples=max(20, settings().max_examples // 10))
@given(FILES, FILES, st.lists(FILES, min_size=1, max_size=2), st.booleans(), st.booleans())
def test_undo_restores_every_byte(committed, uncommitted, turns, autocrlf, isolated):
    with tempfile.TemporaryDirectory() as base:
        repo = Repo(base)
        repo.git("config", "core.autocrlf", str(autocrlf))
        repo.git("config", "core.protectNTFS", "false")
        arrange(repo.root, committed)
        repo.commit({".gitattributes": "*.crlf text eol=crlf ident\n"})
        arrange(repo.root, uncommitted)
        before, git_before = on_disk(repo.root), on_disk(repo.root / ".git", times=True)

        place = repo.work.make_worktree(repo.root) if isolated else repo.root
        assert on_disk(place) == before
        for files in turns:
            repo.work.begin(place)
            arrange(place, files)
            repo.work.end()
        after = on_disk(place)
        differing = {name for name in before | after if before.get(name) != after.get(name)}
        assert set(repo.names(repo.work.change())) == differing
        if isolated:
            assert on_disk(repo.root) == before
            assert repo.work.apply().kept == []
            assert on_disk(repo.root) == after
        if differing:
            repo.work.undo()
        assert on_disk(repo.root) == before
        assert on_disk(repo.root / ".git", times=True) == git_before


def test_the_patch_reproduces_the_change(repo):
    repo.work.begin(repo.root)
    arrange(repo.root, [("run", 0o755, b"1\r\n"), ("bin", 0o644, b"\0\xff"), ("l", "a.txt", b"")])
    write(repo.root, {"a.txt": edited(4), "src/b.txt": None, 'o"\n': b"caf\xe9"})
    repo.work.end()
    after = on_disk(repo.root)
    repo.work.undo()
    repo.git("apply", feed=repo.work.patch())
    assert on_disk(repo.root) == after


def test_a_filtered_file_comes_back_as_it_was_on_the_disk(repo):
    repo.git("config", "filter.upper.clean", "tr a-z A-Z")
    repo.commit({".gitattributes": "*.up filter=upper\n", "f.up": "lower\n"})
    repo.turn({"f.up": "other\n"})
    repo.work.undo()
    assert repo.read("f.up") == "lower\n"


def test_undo_removes_the_turns_folders_and_keeps_the_users(repo):
    (repo.root / "empty/inner").mkdir(parents=True)
    repo.turn({"empty/inner/f": "", "made/deep/f": ""})
    repo.turn({"made/g": ""})
    repo.work.undo()
    assert (repo.root / "empty/inner").is_dir() and not (repo.root / "made").exists()


@pytest.mark.parametrize("isolated", [False, True])
def test_no_program_of_the_repository_runs(repo, isolated):
    repo.commit({".gitattributes": "* filter=spy diff=spy merge=spy\n", "a.txt": LINES})
    spy = repo.base / "spy"
    spy.write_text(f"#!/bin/sh\necho $0 $* >> {repo.base}/ran\n")
    spy.chmod(0o755)
    for hook in ("post-index-change", "reference-transaction", "post-checkout"):
        shutil.copy(spy, repo.root / ".git/hooks" / hook)
    keys = "core.fsmonitor diff.external diff.spy.textconv filter.spy.clean merge.spy.driver"
    for key in (*keys.split(), "filter.spy.process"):
        repo.git("config", "--global", key, spy)
    repo.git("config", "filter.spy.required", "true")
    git_before = on_disk(repo.root / ".git", times=True)

    repo.turn({"a.txt": edited(1)}, repo.work.make_worktree(repo.root) if isolated else None)
    if isolated:
        repo.work.apply()
    assert "+edit 1" in repo.work.change().diff
    assert "+edit 1" in working_tree_change(repo.root, repo.env).diff
    assert "filter=spy" in range_change(repo.root, "HEAD", repo.env).diff
    repo.work.undo()
    assert not (repo.base / "ran").exists()
    assert on_disk(repo.root / ".git", times=True) == git_before

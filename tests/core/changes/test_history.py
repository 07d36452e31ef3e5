import os

import pytest

from routedeck.core.base.errors import BadInput
from routedeck.core.changes.diffs.user_changes import range_change, working_tree_change
from tests.core.changes.repos import LINES, Repo, edited, write


def test_the_working_tree_against_head(repo):
    assert working_tree_change(repo.root, repo.env).files == ()
    repo.git("config", "core.autocrlf", "true")
    crlf = edited(3).replace("\n", "\r\n")
    write(repo.root, {"a.txt": crlf, "src/b.txt": "b\n", "s": "s\n", "u": "u\n", "x.log": ""})
    repo.git("add", "s")
    change = working_tree_change(repo.root / "src", repo.env)
    assert (repo.names(change), change.added, change.removed) == (["a.txt", "s", "u"], 3, 1)
    assert "+edit 3" in change.diff and "+u" in change.diff


def test_the_working_tree_of_an_unborn_branch_with_a_repository_inside(tmp_path):
    repo = Repo(tmp_path)
    Repo(tmp_path, "repo/inner").commit({"i": "1\n"})
    write(repo.root, {"s": "s\n", "inner/i": "2\n"})
    repo.git("add", "s")
    change = working_tree_change(repo.root, repo.env)
    assert repo.names(change) == ["inner/i", "s"] and "+++ b/inner/i" in change.diff


@pytest.mark.parametrize(
    ("revisions", "files", "log"),
    [
        ("HEAD", ["m"], ("On main",)),
        ("topic~2", [".gitignore", "a.txt", "src/b.txt"], ("Add files",)),
        ("main..topic", ["a.txt", "moved", "t"], ("One", "Two")),
        ("main...topic", ["a.txt", "moved", "t"], ("One", "Two")),
        ("topic..", ["m"], ("On main",)),
        (":/One", ["t"], ("One",)),
        ("v1", ["m"], ("On main",)),
        ("HEAD..HEAD", [], ()),
    ],
)
def test_commits_as_people_type_them(repo, revisions, files, log):
    repo.git("switch", "-c", "topic")
    repo.commit({"t": "t\n"}, "One")
    repo.commit({"a.txt": None, "moved": LINES}, "Two")
    repo.git("switch", "main")
    repo.commit({"m": "m\n"}, "On main")
    repo.git("tag", "-a", "v1", "-m", "Tag")
    change = range_change(repo.root / "src", revisions, repo.env)
    assert (repo.names(change), change.log) == (files, log)


@pytest.mark.parametrize(
    "text",
    ["", "none", "--all", "HEAD..--output=x", "HEAD:a.txt", "^HEAD", "HEAD~9", "a\0", "@{u}"],
)
def test_text_that_names_no_commit(repo, text):
    with pytest.raises(BadInput, match="names no commit"):
        range_change(repo.root, text, repo.env)


def test_the_oldest_commit_of_a_shallow_clone_is_not_shown_as_everything(repo):
    repo.commit({"n": "n\n"})
    repo.git("clone", "--depth=1", repo.root.as_uri(), repo.base / "shallow")
    with pytest.raises(BadInput, match="shallow"):
        range_change(repo.base / "shallow", "HEAD", repo.env)


def test_a_file_with_only_a_new_date_is_no_change(repo):
    repo.commit({"same.bin": b"\0a", "edited.bin": b"\0a", "staged.bin": b"\0a"})
    write(repo.root, {"staged.bin": b"\0b"})
    repo.git("add", "staged.bin")
    write(repo.root, {"same.bin": b"\0a", "edited.bin": b"\0b", "src/b.txt": "b\n"})
    os.utime(repo.root / "staged.bin", (1e9, 1e9))
    assert repo.names(working_tree_change(repo.root, repo.env)) == ["edited.bin", "staged.bin"]

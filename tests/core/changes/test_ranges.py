"""Ranges in clones that lack history or lag behind, and the fixes that refusals give."""

import re
import shlex

import pytest

from routedeck.core.base.errors import BadInput
from routedeck.core.changes.diffs.user_changes import range_change


@pytest.fixture
def clone(repo):
    """Clones `topic`, which left `main` two commits ago. `main` has moved on."""
    repo.commit({"base": "1\n"})
    repo.git("switch", "-c", "topic")
    repo.commit({"one": "1\n", "a.txt": "1\n"}, "One")
    repo.commit({"two": "2\n"}, "Two")
    repo.git("switch", "main")
    repo.commit({"theirs": "3\n"}, "Theirs")
    repo.git("config", "uploadpack.allowFilter", "true")

    def make(*options):
        repo.git("clone", "-b", "topic", *options, repo.root.as_uri(), repo.base / "ci")
        return repo.base / "ci"

    return make


@pytest.mark.parametrize(
    ("options", "revisions"),
    [
        ((), "main..HEAD"),
        (("--depth=1",), "main..HEAD"),
        (("--depth=1",), "origin/main...HEAD"),
        (("--depth=1",), "HEAD~2..HEAD"),
        (("--depth=1", "--no-single-branch"), "origin/main..HEAD"),
        (("--single-branch",), "main.."),
        (("--filter=blob:none",), "origin/main..HEAD"),
    ],
)
def test_a_ci_checkout_is_refused_with_a_fix_that_works(repo, clone, options, revisions):
    folder = clone(*options)
    with pytest.raises(BadInput) as refusal:
        range_change(folder, revisions, repo.env)
    if command := re.search(r"`git (.*?)`", refusal.value.hint):
        repo.git(*shlex.split(command[1]), cwd=folder)
    if spelled := re.search(r"--commits (\S+)", refusal.value.hint):
        revisions = spelled[1]
    change = range_change(folder, revisions, repo.env)
    assert [file.name for file in change.file_diffs] == ["a.txt", "one", "two"]
    assert (change.commits, change.commit) == (2, repo.git("rev-parse", "topic").strip())


def test_a_shallow_clone_that_holds_the_range_serves(repo, clone):
    folder = clone("--depth=3", "--no-single-branch")
    assert range_change(folder, "origin/main..HEAD", repo.env).log == ("One", "Two")


def test_sides_with_nothing_in_common_are_refused(repo):
    repo.git("switch", "--orphan", "pages")
    repo.commit({"index.html": "1\n"})
    with pytest.raises(BadInput, match="no commit in common"):
        range_change(repo.root, "main..pages", repo.env)


def test_a_base_behind_its_upstream_is_pointed_out(repo, clone):
    folder = clone()
    repo.git("branch", "main", "origin/main", cwd=folder)
    assert range_change(folder, "main..HEAD", repo.env).warning is None
    repo.commit({"later": "4\n"})
    repo.git("pull", "--rebase", "origin", "main", cwd=folder)
    assert range_change(folder, "main..HEAD", repo.env).warning == (
        "main is 1 commit behind origin/main. "
        "This range holds 1 of them; origin/main..HEAD holds none."
    )


@pytest.mark.parametrize("revisions", ["HEAD", "HEAD~1..", "main..HEAD", "main..{tip}", "{tip}"])
def test_the_growing_range_covers_later_commits(repo, revisions):
    repo.git("switch", "-c", "topic")
    repo.commit({"one": "1\n"}, "One")
    typed = revisions.format(tip=repo.git("rev-parse", "HEAD").strip())
    growing = range_change(repo.root, typed, repo.env).growing_range
    repo.commit({"fix": "2\n"}, "Fix")
    assert range_change(repo.root, growing, repo.env).log == ("One", "Fix")

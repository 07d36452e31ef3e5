"""The index as a snapshot, and the base of a branch."""

import os
import subprocess

import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.changes.capture import capture_staged, range_of_branch
from routedeck.core.changes.checkout import Checkout


class Project:
    def __init__(self, folder):
        self.root, self.work = folder / "project", folder / "home/changes/work"
        self.root.mkdir()
        (folder / ".gitconfig").write_text("[user]\nname = T\nemail = t@t\n")
        self.env = {"PATH": os.defpath, "HOME": str(folder)}
        self.sh("git init -qb main")

    def sh(self, script, folder=None):
        argv = ["sh", "-ec", script]
        return subprocess.check_output(argv, cwd=folder or self.root, env=self.env, text=True)

    def staged(self, dependencies=False):
        change = capture_staged(self.work, self.root, None, self.env)
        self.sh("echo later > later")
        checkout = Checkout(self.work, self.env)
        checkout.prepare(dependencies=dependencies)
        return change, checkout.root


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def files_in(folder):
    paths = (path for path in folder.rglob("*") if ".git" not in path.parts and path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


@pytest.mark.parametrize("dependencies", [False, True])
@pytest.mark.parametrize("setting", ["true", "git update-index --split-index"])
def test_the_snapshot_is_the_index_and_the_repository_is_untouched(project, setting, dependencies):
    project.sh(
        "mkdir old folder; for f in half unstaged cached gone old/moved folder/a file; do"
        " echo $f > $f; done; git add .; git commit -qm first;"
        "echo staged > half; git add half; echo working > half; echo working > unstaged;"
        "git rm -q --cached cached; git mv old/moved moved; rm gone;"
        "git rm -qr folder file; echo now a file > folder; mkdir file; echo b > file/b;"
        "echo new > new; chmod +x new; git add folder file new; rm new;"
        f"echo x > untracked; echo x > intended; git add -N intended; {setting}"
    )
    stamps = "find .git -type f ! -name 'sharedindex.*' -printf '%p %s %T@\\n'"
    before = project.sh(stamps)
    change, copy = project.staged(dependencies)
    assert project.sh(stamps) == before
    assert "+staged" in change.diff and "working" not in change.diff
    assert "intended" not in change.diff
    project.sh("git rm -q --cached intended; git checkout-index -a --prefix=../expected/")
    assert files_in(copy) == files_in(project.root.parent / "expected")
    assert os.access(copy / "new", os.X_OK) and not (copy / "old").exists()
    assert project.sh("git diff --cached", copy) == project.sh("git diff --cached")


def test_the_index_before_the_first_commit(project):
    project.sh("echo staged > a; git add a; echo working > a")
    change, copy = project.staged()
    assert "+staged" in change.diff and files_in(copy) == {"a": "staged\n"}


def test_an_index_with_conflicts_is_refused(project):
    project.sh(
        "echo 1 > a; git add a; git commit -qm 1; echo 2 > a; git stash -q; echo 3 > a;"
        "git commit -qam 3; git stash pop || true"
    )
    with pytest.raises(Problem, match="conflicts"):
        project.staged()


def test_the_default_base(project):
    project.sh("git switch -qc work; git commit -q --allow-empty -m first")
    with pytest.raises(Problem, match="base is not known"):
        range_of_branch(project.root, "", project.env)
    for script, base in (
        ("git branch master", "master"),
        ("git branch main", "main"),
        ("git remote add origin x; git update-ref refs/remotes/origin/main HEAD", "origin/main"),
        ("git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/trunk", "origin/main"),
        ("git update-ref refs/remotes/origin/trunk HEAD", "origin/trunk"),
    ):
        project.sh(script)
        assert range_of_branch(project.root, "", project.env) == f"{base}..HEAD"
    with pytest.raises(Problem) as refused:
        range_of_branch(project.root, "trunk", project.env)
    assert refused.value.hint.endswith("--branch origin/trunk")

"""What a worktree or a checkout holds, and what a spare copy keeps of its last run."""

import shutil
import subprocess

import pytest

from routedeck.core.changes.checkout import Checkout
from routedeck.core.changes.prune import remove_work
from routedeck.core.changes.tracker import ChangeTracker
from tests.core.changes.repos import LINES, edited, on_disk, write


def workspace(repo, name):
    return ChangeTracker(repo.store.with_name(name), repo.env)


def everything_in(folder):
    """All bytes below a folder, with git's objects unpacked."""
    found = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    for store in folder.rglob("objects.git"):
        command = ["git", "--git-dir", store, "cat-file", "--batch-all-objects", "--batch"]
        found.append(subprocess.run(command, capture_output=True, check=True).stdout)
    return b"".join([*found, *map(bytes, folder.rglob("*"))])


def test_key_files_are_copied_only_when_listed(repo):
    repo.commit({".gitignore": ".env*\nbuild/\n", ".worktreeinclude": ".env.test\n"})
    write(repo.root, {".env": "A=1\n", ".env.test": "A=2\n", "build/version.py": "v = 1\n"})
    place = repo.work.make_worktree(repo.root)
    assert on_disk(place).keys() == on_disk(repo.root).keys() - {".env"}


def test_a_reused_copy_holds_nothing_of_its_last_run(repo):
    write(repo.root, {"build/kept.txt": "mine\n", "node_modules/dep/index.js": "1\n"})
    repo.commit({".gitignore": "build/\nnode_modules/\n"})
    first = repo.work.make_worktree(repo.root)
    inode = (first / "src/b.txt").stat().st_ino
    repo.work.begin(first)
    write(first, {"a.txt": edited(1), "new/x": "x", "build/kept.txt": "theirs\n"})
    write(first, {"node_modules/dep/index.js": "2\n", "node_modules/added/index.js": "3\n"})
    repo.git("commit", "-am", "The child's", cwd=first)
    repo.work.end()
    repo.work.discard()
    write(repo.root, {"later.txt": "mine\n"})

    second = workspace(repo, "second").make_worktree(repo.root)
    assert (second / "src/b.txt").stat().st_ino == inode
    assert on_disk(second) == on_disk(repo.root) and not (second / "new").exists()
    assert repo.git("log", "--all", "--format=%s", cwd=second) == repo.git("log", "--format=%s")


def test_forgetting_removes_what_only_that_work_held(repo):
    write(repo.root, {"shared.txt": "held by both\n"})
    other = workspace(repo, "other")
    other.begin(repo.root)
    write(repo.root, {"shared.txt": "changed by the other\n"})
    other.end()
    place = repo.work.make_worktree(repo.root)
    repo.turn({"unique-name.txt": "unique content\n"}, place)
    repo.work.discard()
    home = repo.store.parent
    assert b"unique content" in everything_in(home)

    remove_work(home, ["work"])
    assert b"unique" not in everything_in(home)
    other.undo()
    assert repo.read("shared.txt") == "held by both\n"
    remove_work(home, ["other"])
    assert [path.name for path in home.rglob("*") if path.is_file()] == ["lock"]


def test_a_checkout_holds_the_snapshot_whatever_happened_since(repo):
    write(repo.root, {"draft.txt": "uncommitted\n"})
    repo.turn({"a.txt": edited(3), "new.txt": "new\n", "src/b.txt": None})
    snapshot = on_disk(repo.root)
    repo.git("stash", "--include-untracked")
    repo.git("switch", "-c", "other")
    repo.commit({"a.txt": edited(9), "elsewhere.txt": "x\n"})
    before = on_disk(repo.root)

    checkout = Checkout(repo.store, repo.env)
    checkout.prepare(dependencies=True)
    assert on_disk(checkout.root) == snapshot
    write(checkout.root, {"a.txt": "formatted\n", "report.xml": "<ok/>"})
    assert checkout.after_checks()[0] == ["a.txt"]
    checkout.prepare(dependencies=True)
    assert on_disk(checkout.root) == snapshot
    checkout.release()
    assert not checkout.root.exists() and on_disk(repo.root) == before


def test_a_checkout_of_a_commit_has_no_uncommitted_file(repo):
    commit = repo.git("rev-parse", "HEAD").strip()
    repo.commit({"a.txt": "rewritten\n", "later.txt": "x\n"})
    write(repo.root, {"draft.txt": "x\n", "src/b.txt": "edited\n", "build/version.py": "1\n"})
    repo.work.capture(repo.root, commit)
    checkout = Checkout(repo.store, repo.env)
    checkout.prepare(dependencies=True)
    files = {name: content for name, (_, content, _) in on_disk(checkout.root).items()}
    assert files.keys() == {".gitignore", "a.txt", "src/b.txt", "build/version.py"}
    assert (files["a.txt"], files["src/b.txt"]) == (LINES.encode(), b"b\n")


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
def test_git_filters_work_in_a_worktree(repo):
    repo.git("crypt", "init")
    attributes = "*.secret filter=git-crypt diff=git-crypt\n"
    repo.commit({".gitattributes": attributes, "a.secret": LINES})
    place = repo.work.make_worktree(repo.root)
    (place / "a.secret").touch()
    assert repo.git("status", "--porcelain", cwd=place) == ""
    write(place, {"a.secret": edited(2)})
    assert "-line 2\n+edit 2\n" in repo.git("diff", cwd=place)

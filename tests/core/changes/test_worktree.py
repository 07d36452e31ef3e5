import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.changes.checkout import Checkout
from routedeck.core.changes.git.object_store import FILE_LIMIT
from routedeck.core.changes.snapshots.file_digests import changed_since, stamp
from tests.core.changes.repos import LINES, edited, on_disk, write

KILLED_AT_SECOND_FILE = """
import os, pathlib, sys
from routedeck.core.changes.tracker import ChangeTracker
def kill(event, args):
    if event == "os.rename" and str(args[1]).endswith("repo/src/b.txt"):
        os.kill(os.getpid(), 9)
sys.addaudithook(kill)
ChangeTracker(pathlib.Path(sys.argv[1])).apply()
"""


def test_git_works_in_the_worktree_and_the_users_repository_gains_nothing(repo):
    write(repo.root, {"a.txt": edited(1), "staged": "s\n", "loose": "l\n", ".env": "secret"})
    repo.git("add", "staged")
    status, git_before = repo.git("status", "-sb"), on_disk(repo.root / ".git")
    place = repo.work.make_worktree(repo.root / "src")
    assert place == repo.work.worktree / "src" == repo.work.make_worktree(repo.root / "src")
    assert repo.git("status", "-sb", cwd=place.parent) == status
    assert not (place.parent / ".env").exists()

    repo.work.begin(place)
    write(place, {"b.txt": "child\n"})
    repo.git("commit", "-am", "By the child", cwd=place)
    repo.work.end()
    assert repo.names(repo.work.change()) == ["src/b.txt"]
    repo.work.discard()
    assert (repo.work.worktree, repo.work.fate) == (None, "discarded")
    assert "+child" in repo.work.change().diff
    assert "By the child" in repo.git("log", cwd=repo.store / "commits")
    assert on_disk(repo.root / ".git") == git_before


def test_apply_merges_and_keeps_the_verdict_fresh(repo):
    place = repo.work.make_worktree(repo.root)
    repo.turn({"a.txt": edited(2)}, place)
    early = Checkout(repo.store, repo.env).stamp()
    repo.turn({"a.txt": edited(2, 5), "src/b.txt": None}, place)
    verified = Checkout(repo.store, repo.env).stamp()
    write(repo.root, {"a.txt": edited(18)})
    assert repo.work.changed_since(verified) == []
    assert repo.work.apply().kept == []
    with pytest.raises(Refusal, match="in your files already"):
        repo.work.apply()
    assert (repo.read("a.txt"), repo.work.worktree) == (edited(2, 5, 18), None)
    assert repo.work.changed_since(verified) == []
    assert repo.work.changed_since(early) == [str(repo.root / "a.txt")]

    repo.turn({"a.txt": edited(2, 5, 10, 18)})
    assert repo.work.changed_since(verified) == [str(repo.root / "a.txt")]
    repo.work.undo()
    assert (repo.read("a.txt"), repo.read("src/b.txt")) == (edited(18), "b\n")
    with pytest.raises(Refusal, match="None of this"):
        repo.work.undo()


@pytest.mark.parametrize(
    ("mine", "named"),
    [
        ({"a.txt": "mine\n"}, "a.txt"),
        ({"a.txt": None}, "a.txt"),
        ({"src/b.txt": "mine\n"}, "src/b.txt"),
        ({"new/f": "mine\n"}, "new/f"),
        ({"new": "mine\n"}, "new/f"),
        ({"new/f/x.log": "mine\n"}, "new/f"),
    ],
)
def test_a_conflict_changes_nothing_on_either_side(repo, mine, named):
    place = repo.work.make_worktree(repo.root)
    repo.turn({"a.txt": edited(2), "src/b.txt": None, "new/f": "f\n"}, place)
    write(repo.root, mine)
    before = on_disk(repo.root, times=True), on_disk(place, times=True)
    with pytest.raises(Refusal) as refused:
        repo.work.apply()
    assert refused.value.details == {"files": [str(repo.root / named)]}
    assert (on_disk(repo.root, times=True), on_disk(place, times=True)) == before


def test_nothing_is_written_through_a_link(repo):
    repo.turn({"out/f": "f\n"}, repo.work.make_worktree(repo.root))
    (repo.root / "out").symlink_to(repo.base)
    with pytest.raises(Refusal, match="out/f"):
        repo.work.apply()
    assert not (repo.base / "f").exists()


def test_undo_leaves_what_the_user_had_done_too(repo):
    repo.turn({"a.txt": edited(2), "n": "n\n"}, repo.work.make_worktree(repo.root))
    write(repo.root, {"a.txt": edited(2)})
    repo.work.apply()
    repo.work.undo()
    assert repo.read("a.txt") == edited(2) and not (repo.root / "n").exists()


def test_edits_by_hand_in_a_worktree_are_part_of_its_change(repo):
    place = repo.work.make_worktree(repo.root)
    write(place, {"a.txt": edited(1)})
    repo.turn({"a.txt": edited(1, 9)}, place)
    assert not repo.work.has_drifted()
    write(place, {"by-hand": "x"})
    assert repo.work.has_drifted()
    with pytest.raises(Refusal, match=r"in by-hand\."):
        repo.work.discard()
    repo.work.apply()
    assert (repo.read("a.txt"), repo.read("by-hand")) == (edited(1, 9), "x")
    assert repo.names(repo.work.change()) == ["a.txt", "by-hand"]
    with pytest.raises(Refusal, match="continues in"):
        repo.work.begin(place)


def test_apply_brings_back_what_was_discarded(repo):
    place = repo.work.make_worktree(repo.root)
    huge = b"\1" * (FILE_LIMIT + 1)
    repo.turn({"a.txt": edited(2), "huge.bin": huge, "made.log": "log"}, place)
    write(place, {"by-hand": "x"})
    assert repo.work.discard(force=True).kept == [str(repo.store / "kept/made.log")]
    repo.work.apply()
    assert [repo.read(name) for name in ("a.txt", "by-hand", "made.log")] == [edited(2), "x", "log"]
    assert (repo.root / "huge.bin").read_bytes() == huge


def test_a_worktree_that_was_deleted_by_hand_can_still_be_applied(repo):
    place = repo.work.make_worktree(repo.root)
    repo.turn({"n": "n\n"}, place)
    repo.work.begin(place)
    shutil.rmtree(place)
    repo.work.apply()
    assert (repo.read("n"), repo.read("a.txt")) == ("n\n", LINES)


def test_large_files_are_applied_and_undone(repo):
    old, new = b"\0" * (FILE_LIMIT + 1), b"\1" * (FILE_LIMIT + 1)
    repo.commit({"tracked.bin": old})
    repo.turn({"tracked.bin": new, "new.bin": new}, repo.work.make_worktree(repo.root))
    repo.work.apply()
    assert {(repo.root / name).read_bytes() for name in ("tracked.bin", "new.bin")} == {new}
    repo.work.undo()
    assert [path.read_bytes() == old for path in repo.root.glob("*.bin")] == [True]


def test_an_apply_that_is_killed_is_rolled_back(repo):
    before = on_disk(repo.root)
    repo.turn({"a.txt": edited(2), "src/b.txt": "new\n"}, repo.work.make_worktree(repo.root))
    command = [sys.executable, "-c", KILLED_AT_SECOND_FILE, repo.store]
    assert subprocess.run(command, env={}).returncode == -signal.SIGKILL
    assert repo.read("a.txt") == edited(2)
    repo.work.end()
    assert on_disk(repo.root) == before
    repo.work.apply()
    assert (repo.read("a.txt"), repo.read("src/b.txt")) == (edited(2), "new\n")


def test_a_write_that_fails_changes_nothing(repo, monkeypatch):
    before = on_disk(repo.root)
    repo.turn({"a.txt": edited(2), "src/b.txt": "new\n"}, repo.work.make_worktree(repo.root))
    replace = Path.replace

    def failing(draft, path):
        if path.name == "b.txt":
            raise PermissionError(13, "Permission denied")
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(Problem, match=r"Permission denied\. Nothing was changed"):
        repo.work.apply()
    assert on_disk(repo.root) == before


def test_a_stamp_follows_content_and_survives_json(tmp_path):
    names = ["same", "edited", "mode", "gone", "new", os.fsdecode(b"caf\xe9")]
    write(tmp_path, {name: "1" for name in names if name != "new"})
    taken = stamp(tmp_path / name for name in names)
    taken = json.loads(json.dumps(taken, ensure_ascii=False).encode())
    assert changed_since(taken) == []
    write(tmp_path, {"same": "1", "edited": "2", "gone": None, "new": "", names[-1]: "2"})
    (tmp_path / "mode").chmod(0o755)
    assert changed_since(taken) == list(taken)[1:]
